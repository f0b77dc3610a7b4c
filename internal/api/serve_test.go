package api

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/pki"
)

type echo struct {
	Caller, Body string
	Forwarded    bool
}

// serveEcho serves the routes under mutual TLS, and returns a way to call them in any role.
func serveEcho(t *testing.T, routes ...Route) func(model.Role) *Peer {
	authority, err := pki.NewAuthority("test")
	if err != nil {
		t.Fatal(err)
	}
	issue := func(role model.Role) *pki.Credentials {
		creds, err := authority.Credentials(model.Identity{Role: role, Name: "x"})
		if err != nil {
			t.Fatal(err)
		}
		return creds
	}
	mux := http.NewServeMux()
	for _, route := range routes {
		Handle(mux, route, func(_ context.Context, r Request[string]) (echo, error) {
			return echo{r.Caller.String(), r.Body, r.Forwarded}, nil
		})
	}
	server, creds := httptest.NewUnstartedServer(mux), issue(model.RoleServer)
	server.TLS = creds.ServerTLS("http/1.1")
	server.StartTLS()
	t.Cleanup(server.Close)
	return func(role model.Role) *Peer {
		peer := NewPeer(issue(role), creds.Identity(), model.Address(server.Listener.Addr().String()), nil)
		t.Cleanup(peer.Close)
		return peer
	}
}

func TestForwardedCallerIsBelievedOnlyFromAServer(t *testing.T) {
	as := serveEcho(t, RoutePause)
	for _, c := range []struct {
		sender, claimed model.Role
		want            echo
	}{
		{model.RoleServer, model.RoleAdmin, echo{"admin:ana", "hello", true}},
		{model.RoleServer, model.RoleViewer, echo{}},
		{model.RoleAgent, model.RoleAdmin, echo{}},
		{model.RoleViewer, model.RoleAdmin, echo{}},
		{model.RoleOperator, model.RoleAdmin, echo{"operator:x", "hello", false}},
	} {
		got, err := Forward[echo](t.Context(), as(c.sender), Request[string]{
			HTTP: httptest.NewRequest(http.MethodPost, RoutePause.Path, nil), Caller: model.Identity{Role: c.claimed, Name: "ana"},
			Raw: []byte(`"hello"`),
		})
		if got != c.want || (c.want == echo{} && model.CodeOf(err) != model.CodeForbidden) {
			t.Errorf("%s for %s: got %+v, %v", c.sender, c.claimed, got, err)
		}
	}
}

func TestBodyIsCheckedBeforeTheHandlerRuns(t *testing.T) {
	// The handler is called directly: on a socket, an early refusal races with the rest of the upload.
	peer := serveEcho(t, RouteStatus)(model.RoleViewer)
	response, err := peer.send(t.Context(), http.MethodGet, RouteStatus.Path, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	mux := http.NewServeMux()
	Handle(mux, RouteRevoke, func(context.Context, Request[string]) (Empty, error) { return Empty{}, nil })
	sized := func(n int) io.Reader { return strings.NewReader(`"` + strings.Repeat("x", n-2) + `"`) }
	for name, c := range map[string]struct {
		body  io.Reader
		plain bool
		want  int
	}{
		"at the limit":           {body: sized(MaxRequest), want: http.StatusOK},
		"over the limit":         {body: sized(MaxRequest + 1), want: http.StatusRequestEntityTooLarge},
		"over it with no length": {body: io.MultiReader(sized(MaxRequest + 1)), want: http.StatusRequestEntityTooLarge},
		"not JSON":               {body: strings.NewReader("{"), want: http.StatusBadRequest},
		"nested too deep": {body: strings.NewReader(strings.Repeat("[", 10_001) + strings.Repeat("]", 10_001)),
			want: http.StatusBadRequest},
		"no certificate": {plain: true, want: http.StatusForbidden},
	} {
		request, reply := httptest.NewRequest(http.MethodPost, RouteRevoke.Path, c.body), httptest.NewRecorder()
		if !c.plain {
			request.TLS = response.TLS // whose peer is a server
		}
		if mux.ServeHTTP(reply, request); reply.Code != c.want {
			t.Errorf("%s: got %d %s", name, reply.Code, reply.Body)
		}
	}
}

func TestScreenSeesTheForwardedCallerAndKey(t *testing.T) {
	authority, err := pki.NewAuthority("test")
	if err != nil {
		t.Fatal(err)
	}
	creds, err := authority.Credentials(model.Identity{Role: model.RoleServer, Name: "s1"})
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewUnstartedServer(Screen(http.NotFoundHandler(), func(_ context.Context, who model.Identity, key model.KeyID) error {
		return model.Errorf(model.CodeForbidden, "%s with %s", who, key)
	}))
	server.TLS = creds.ServerTLS("http/1.1")
	server.StartTLS()
	defer server.Close()
	peer := NewPeer(creds, creds.Identity(), model.Address(server.Listener.Addr().String()), nil)
	defer peer.Close()
	_, err = Forward[Empty](t.Context(), peer, Request[Empty]{
		HTTP: httptest.NewRequest(http.MethodPost, RoutePause.Path, nil), Caller: model.Identity{Role: model.RoleOperator, Name: "ops"},
		Key: "abc",
	})
	if err == nil || err.Error() != "operator:ops with abc" {
		t.Errorf("got %v", err)
	}
}
