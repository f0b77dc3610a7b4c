package api

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"math"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/pki"
)

func TestOnlyAMemberMaySendAnUnknownField(t *testing.T) {
	for role, want := range map[model.Role]bool{model.RoleAdmin: false, model.RoleOperator: false, model.RoleServer: true,
		model.RoleAgent: true} {
		if err := decode([]byte(`{"dry-run":true}`), role, new(model.FailoverRequest)); (err == nil) != want {
			t.Errorf("%s: got %v", role, err)
		}
	}
}

func TestTroubleInARequestIsAnErrorOfBoundedSize(t *testing.T) {
	authority, err := pki.NewAuthority("test")
	if err != nil {
		t.Fatal(err)
	}
	creds, err := authority.Credentials(model.Identity{Role: model.RoleServer, Name: "s1"})
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	mux, ended := http.NewServeMux(), make(chan error, 1)
	Handle(mux, RouteRevoke, func(_ context.Context, r Request[string]) (float64, error) {
		switch r.Body {
		case "panic":
			panic("on purpose")
		case "NaN":
			return math.NaN(), nil
		}
		return 0, model.Errorf(model.CodeNotFound, "there is no %s", r.Body)
	})
	go func() { ended <- Serve(t.Context(), tls.NewListener(listener, creds.ServerTLS()), mux) }()
	t.Cleanup(func() { <-ended })
	peer := NewPeer(creds, creds.Identity(), model.Address(listener.Addr().String()), nil)
	defer peer.Close()
	for body, want := range map[string]string{
		"panic": "met a bug in failoverd, whose log has the details: on purpose", "NaN": "unsupported value",
		strings.Repeat("x", 1<<20): "xxx...",
	} {
		_, err := Call[float64](t.Context(), peer, RouteRevoke, body)
		if err == nil || model.CodeOf(err) == model.CodeUnavailable || !strings.Contains(err.Error(), want) ||
			len(err.Error()) > MaxMessage+len("...") {
			t.Errorf("%.10s: got %.200v", body, err)
		}
	}
	response, err := peer.send(t.Context(), http.MethodPost, RouteRevoke.Path, http.Header{"Padding": {strings.Repeat("x", 24<<10)}}, nil)
	if err != nil || response.StatusCode != http.StatusRequestHeaderFieldsTooLarge {
		t.Fatalf("a long header gave %v, %v", response, err)
	}
	_ = response.Body.Close()
}

// FuzzBody requires that what a route accepts means the same once a server has stored it or passed it on.
func FuzzBody(f *testing.F) {
	f.Add([]byte(`{"to":"b","override":["rpo"],"reason":"r","dry_run":true,"if_epoch":3}`))
	f.Add([]byte(`{"to":"b","at":"2030-01-01T00:00:00.5+01:00"}`))
	f.Add([]byte(`{"file_name":"f","file":"YTogYg==","if_version":1}`))
	f.Add([]byte(`{"position":{"timeline":1,"lsn":"0/1"},"lineage":[{"lsn":"F/0"}],"seized":{"length_seconds":5.5},"votes":{"a":{"databases":{"n":"up"}}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		survives[model.FailoverRequest](t, model.RoleOperator, data)
		survives[SwitchoverRequest](t, model.RoleOperator, data)
		survives[ApplyRequest](t, model.RoleAdmin, data)
		survives[model.Report](t, model.RoleAgent, data)
		survives[Observation](t, model.RoleServer, data)
	})
}

func survives[In any](t *testing.T, from model.Role, data []byte) {
	var first, second In
	if decode(data, from, &first) != nil {
		return
	}
	// What cannot be encoded is passed on to nobody.
	once, err := json.Marshal(first)
	if err != nil {
		return
	}
	err = decode(once, from, &second)
	if twice, _ := json.Marshal(second); err != nil || string(twice) != string(once) {
		t.Errorf("a %T goes from %s to %s: %v", first, once, twice, err)
	}
}
