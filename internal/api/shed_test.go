package api

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/pki"
)

// shedding is a handler behind [Shed]. It replies with ?size bytes after ?wait.
type shedding struct {
	http.Handler
	callers map[model.Role]*tls.ConnectionState
}

func newShedding(t *testing.T) shedding {
	authority, err := pki.NewAuthority("test")
	if err != nil {
		t.Fatal(err)
	}
	root, _ := pem.Decode(authority.KeyPair().Cert)
	ca, err := x509.ParseCertificate(root.Bytes)
	if err != nil {
		t.Fatal(err)
	}
	s := shedding{callers: map[model.Role]*tls.ConnectionState{}}
	for _, role := range []model.Role{model.RoleViewer, model.RoleOperator, model.RoleAdmin, model.RoleServer, model.RoleAgent} {
		creds, err := authority.Credentials(model.Identity{Role: role, Name: "x"})
		if err != nil {
			t.Fatal(err)
		}
		cert, _ := creds.ServerTLS().GetCertificate(nil)
		s.callers[role] = &tls.ConnectionState{VerifiedChains: [][]*x509.Certificate{{cert.Leaf, ca}}}
	}
	s.Handler = Shed(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.Atoi(r.URL.Query().Get("size"))
		wait, _ := time.ParseDuration(r.URL.Query().Get("wait"))
		time.Sleep(wait)
		Reply(w, strings.Repeat("x", size), nil)
	}))
	return s
}

type shedCall struct {
	role  model.Role
	route Route
}

var shedCalls = map[string]shedCall{
	"report":  {model.RoleOperator, RouteEvidence},
	"view":    {model.RoleViewer, RouteStatus},
	"read":    {model.RoleOperator, RouteStatus},
	"command": {model.RoleOperator, RouteFailover.With("orders")},
	"admin":   {model.RoleAdmin, RouteApply},
	"ping":    {model.RoleViewer, RoutePing},
	"agent":   {model.RoleAgent, RouteReport},
	"server":  {model.RoleServer, RouteRevoke},
	// A viewer's commands are forbidden, and must not use up the operators' budget.
	"forbidden": {model.RoleViewer, RouteFailover.With("orders")},
}

func (s shedding) call(kind, query string) *httptest.ResponseRecorder {
	call := shedCalls[kind]
	request, reply := httptest.NewRequest(call.route.Method, call.route.Path+"?"+query, nil), httptest.NewRecorder()
	request.TLS = s.callers[call.role]
	s.ServeHTTP(reply, request)
	return reply
}

func TestLoadIsShedLeastImportantFirst(t *testing.T) {
	for flood, want := range map[string]string{
		"report": "report", "view": "report view", "forbidden": "report view", "ping": "report view",
		"read": "report view read", "command": "report view read command",
		"admin": "report view read command admin", "agent": "", "server": "",
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newShedding(t)
			var callers sync.WaitGroup
			for range credit/requestCost + 1 {
				callers.Go(func() { s.call(flood, "") })
				synctest.Wait()
			}
			var replies [8]*httptest.ResponseRecorder
			kinds := strings.Fields("report view read command admin ping agent server")
			for i, kind := range kinds {
				callers.Go(func() { replies[i] = s.call(kind, "") })
			}
			callers.Wait()
			var refused []string
			for i, reply := range replies {
				if reply.Code == http.StatusOK {
					continue
				}
				refused = append(refused, kinds[i])
				seconds, err := strconv.Atoi(reply.Header().Get("Retry-After"))
				if reply.Code != http.StatusServiceUnavailable || err != nil {
					t.Fatalf("a %s got %d and %v", kinds[i], reply.Code, reply.Header())
				}
				time.Sleep(time.Duration(seconds) * time.Second)
				if again := s.call(kinds[i], ""); again.Code != http.StatusOK {
					t.Errorf("a %s that waited as it was told got %s", kinds[i], again.Body)
				}
			}
			if got := strings.Join(refused, " "); got != want {
				t.Errorf("a flood of %ss sheds %q, want %q", flood, got, want)
			}
		})
	}
}

func TestLargeReplyCostsMoreAndWaitingNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShedding(t)
		s.call("view", "wait=1m")
		if reply := s.call("view", "size=14000000"); reply.Code != http.StatusOK {
			t.Errorf("after a slow request: %s", reply.Body)
		}
		if reply := s.call("view", ""); reply.Header().Get("Retry-After") != "2" {
			t.Errorf("after 14 MB: %d and %v", reply.Code, reply.Header())
		}
	})
}

func TestRequestsUnderWayAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShedding(t)
		var callers sync.WaitGroup
		for range classes[viewing].atOnce {
			callers.Go(func() { s.call("view", "wait=1m") })
		}
		synctest.Wait()
		if view, read := s.call("view", ""), s.call("read", ""); view.Code != http.StatusServiceUnavailable || read.Code != http.StatusOK {
			t.Errorf("one more viewer got %d, and an operator %d", view.Code, read.Code)
		}
		callers.Wait()
		if view := s.call("view", ""); view.Code != http.StatusOK {
			t.Errorf("once they have ended: %s", view.Body)
		}
	})
}

// RoundTrip calls the handler as a viewer.
func (s shedding) RoundTrip(r *http.Request) (*http.Response, error) {
	reply, r := httptest.NewRecorder(), r.Clone(r.Context())
	r.TLS = s.callers[model.RoleViewer]
	s.ServeHTTP(reply, r)
	return reply.Result(), nil
}

func TestClientWaitsAsLongAsItIsTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, calls := newShedding(t), 0
		mux := http.NewServeMux()
		Handle(mux, RoutePing, func(context.Context, Request[Empty]) (Ping, error) { return Ping{Current: true}, nil })
		Handle(mux, RouteStatus, func(context.Context, Request[Empty]) (Status, error) {
			if calls++; calls == 1 {
				return Status{}, &model.Error{Code: model.CodeUnavailable, RetryAfter: 3}
			}
			return Status{}, nil
		})
		s.Handler = mux
		began, client := time.Now(), &Client{peers: []*Peer{NewPeerOver(s, Endpoint{"s1", "s1:1"})}}
		if _, err := client.Status(t.Context()); err != nil || time.Since(began) != 3*time.Second {
			t.Errorf("got %v after %s", err, time.Since(began))
		}
	})
}
