package agent

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/agent/leaseholder"
	"github.com/failoverd/failoverd/internal/agent/logins"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
)

func TestOnlyTheServicesOwnProxiesAreServed(t *testing.T) {
	p, mux := &process{assignments: leaseholder.NewAssignments(nil)}, http.NewServeMux()
	p.assignments.Set(model.Assignment{Service: "orders", Proxies: []model.MemberName{"px"}})
	handleProxy(p, mux, api.RouteNodeRoute, func(_ context.Context, from logins.Proxy, _ api.Empty) (string, error) {
		return "served at " + from.Address.String(), nil
	})
	for caller, want := range map[string]string{
		"proxy:px": "served at 192.0.2.7", "proxy:other": "not a proxy of orders", "agent:px": "may not", "server:s1": "not a proxy of orders",
	} {
		request, reply := httptest.NewRequestWithContext(t.Context(), http.MethodGet, api.RouteNodeRoute.Path, nil), httptest.NewRecorder()
		request.RemoteAddr = "192.0.2.7:4000"
		request.TLS = &tls.ConnectionState{VerifiedChains: [][]*x509.Certificate{{{Subject: pkix.Name{CommonName: caller}}}}}
		// Only a server is believed that it forwards for another.
		request.Header.Set(api.CallerHeader, "px")
		request.Header.Set(api.CallerHeader+"-Role", string(model.RoleProxy))
		if mux.ServeHTTP(reply, request); !strings.Contains(reply.Body.String(), want) {
			t.Errorf("%s gets %s, want %q", caller, reply.Body, want)
		}
	}
}
