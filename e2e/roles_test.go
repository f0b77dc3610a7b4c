//go:build e2e

package e2e

import (
	"cmp"
	"crypto/tls"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

const (
	readerRoles   = "viewer operator admin"
	operatorRoles = "operator admin"
	memberRoles   = "server agent"
)

// serverRoutes and agentRoutes say who may call what. They repeat internal/api on
// purpose, so that a role is never widened by one edit.
var serverRoutes = map[string]string{
	"GET /v1/ping": readerRoles + " " + memberRoles,

	"GET /v1/overview": readerRoles,
	"GET /v1/status":   readerRoles, "GET /v1/events": readerRoles, "GET /v1/runs": readerRoles, "GET /v1/runs/{id}": readerRoles,
	"GET /v1/runbooks": readerRoles, "GET /v1/drills": readerRoles, "GET /v1/readiness": readerRoles, "GET /v1/report": readerRoles,
	"GET /v1/jobs": readerRoles, "GET /v1/jobs/{id}": readerRoles,
	"GET /v1/services/{service}/backups":            readerRoles,
	"GET /v1/services/{service}/backup-plan":        readerRoles,
	"GET /v1/services/{service}/lost":               readerRoles,
	"POST /v1/services/{service}/lost/transactions": readerRoles,

	"POST /v1/pause": operatorRoles, "POST /v1/runs/{id}/retry": operatorRoles, "POST /v1/runs/{id}/approve": operatorRoles,
	"POST /v1/runs/{id}/abort": operatorRoles, "POST /v1/jobs/{id}/cancel": operatorRoles, "POST /v1/drills/{drill}/runs": operatorRoles,
	"POST /v1/regions/{region}/evacuate":       operatorRoles,
	"POST /v1/notifications/{channel}/test":    operatorRoles,
	"POST /v1/services/{service}/failover":     operatorRoles,
	"POST /v1/services/{service}/switchover":   operatorRoles,
	"DELETE /v1/services/{service}/switchover": operatorRoles,
	"POST /v1/services/{service}/restart":      operatorRoles,
	"POST /v1/services/{service}/flush":        operatorRoles,
	"POST /v1/services/{service}/jobs":         operatorRoles,
	"POST /v1/services/{service}/lost/rows":    operatorRoles,

	"POST /v1/topology": "admin", "GET /v1/state": "admin", "GET /v1/credentials": "admin", "POST /v1/credentials": "admin",
	"POST /v1/credentials/{name}/revoke":  "admin",
	"POST /v1/services/{service}/replace": "admin",
	"POST /v1/services/{service}/adopt":   "admin",
	"POST /v1/services/{service}/release": "admin",

	"POST /v1/services/{service}/remove-kept": "admin",

	"POST /v1/services/{service}/lost/checked-rows": operatorRoles, "GET /v1/logs/{member}": operatorRoles,
	"GET /v1/topology": "admin", "POST /v1/services/{service}/initdb": "admin",

	"POST /v1/member/admit": memberRoles, "POST /v1/member/renew": memberRoles + " proxy",
	"GET /v1/member/assignment": "agent", "POST /v1/member/report": "agent", "GET /v1/member/verifier": "agent",
	"POST /v1/member/observation": "server", "POST /v1/member/watch": "server", "POST /v1/member/facts": "server",
	"POST /v1/member/workload": "server", "POST /v1/member/revoke": "server", "POST /v1/member/fault": "server",

	"POST /v1/proxy/orders": "proxy", "POST /v1/proxy/report": "proxy", "POST /v1/proxy/answer": "proxy",
	"GET /v1/services/{service}/sessions": operatorRoles,
}

var agentRoutes = map[string]string{
	"GET /v1/node/report": memberRoles, "GET /v1/node/assignment": memberRoles, "POST /v1/node/flush": memberRoles,
	"POST /v1/node/seize": "agent", "GET /v1/member/verifier": "agent", "POST /v1/node/trial-flush": "agent", "POST /v1/node/commit-cost": "server",
	"POST /v1/node/wal": "agent", "POST /v1/node/keys": "server", "GET /v1/node/logs": "server",
	// It is for an agent, but only while the database is released.
	"GET /v1/node/password": "",

	"POST /v1/member/revoke": "server", "POST /v1/member/fault": "server", "POST /v1/node/surrender": "server",
	"POST /v1/node/checkpoint": "server", "POST /v1/node/restart": "server", "POST /v1/node/parameters": "server",
	"POST /v1/node/sql": "server", "POST /v1/node/facts": "server", "POST /v1/node/backups": "server", "POST /v1/node/job": "server",
	"POST /v1/node/restore-check": "server",
	"POST /v1/node/remove-kept":   "server", "POST /v1/node/trial": "server",
	"POST /v1/node/documents": "server", "POST /v1/node/record": "server",
	"POST /v1/node/survey": "server", "POST /v1/node/lost": "server", "POST /v1/node/lost/transactions": "server", "POST /v1/node/lost/rows": "server",

	"GET /v1/node/route": "proxy", "GET /v1/node/certificate": "proxy", "POST /v1/node/login": "proxy",
	"GET /v1/node/position": "proxy", "POST /v1/node/commit": "proxy", "POST /v1/node/durable": "proxy", "POST /v1/node/setting-names": "proxy",
}

// declaredRoutes reads the source, since nothing lists the routes of a ServeMux.
func declaredRoutes(t testing.TB) (routes []string) {
	files, _ := filepath.Glob("../internal/*/*.go")
	deeper, _ := filepath.Glob("../internal/[a-s]*/*/*.go")
	files = append(files, deeper...)
	for _, file := range slices.DeleteFunc(files, func(file string) bool { return strings.HasSuffix(file, "_test.go") }) {
		source, err := os.ReadFile(file)
		must.Do(t, err)
		for _, match := range regexp.MustCompile(`(?:\bRoute\{(?:Method: )?(\S+), (?:Path: )?|\.Handle(?:Func)?\()"([^"]*/v\d[^"]*)"`).FindAllStringSubmatch(string(source), -1) {
			routes = append(routes, strings.TrimSpace(strings.Trim(match[1], `"`)+" "+match[2]))
		}
	}
	return routes
}

func TestEveryRouteHasItsRoles(t *testing.T) {
	declared := declaredRoutes(t)
	for _, route := range declared {
		_, onServer := serverRoutes[route]
		if _, onAgent := agentRoutes[route]; !onServer && !onAgent {
			t.Errorf("add %q to serverRoutes or agentRoutes", route)
		}
	}
	for _, table := range []map[string]string{serverRoutes, agentRoutes} {
		for route := range table {
			if !slices.Contains(declared, route) {
				t.Errorf("the source declares no route %q", route)
			}
		}
	}
}

// routeCaller sends requests to one listener. Its body is no JSON, so a route that admits it still changes nothing.
type routeCaller struct {
	cluster
	http   *http.Client
	origin string
	header http.Header
}

// calling returns a caller of a member with the certificate of a directory, or with none.
func (c cluster) calling(to lab.Member, as model.MemberName) routeCaller {
	dir, err := nodedir.Open(c.NodeDir(cmp.Or(as, "viewer")))
	must.Do(c.t, err)
	role, port := model.RoleServer, uint16(lab.ServerPort)
	if to.Kind == lab.Agent {
		role, port = model.RoleAgent, lab.AgentPort
	}
	settings := dir.Credentials.ClientTLS(model.Identity{Role: role, Name: to.Name})
	if as == "" {
		settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return new(tls.Certificate), nil }
	}
	transport := &http.Transport{DialContext: c.Dialer(lab.Outside), TLSClientConfig: settings}
	c.t.Cleanup(transport.CloseIdleConnections)
	return routeCaller{c, &http.Client{Transport: transport, Timeout: patience}, "https://" + c.Address(to, port).String(), http.Header{}}
}

// try returns the status and the body of the reply, or zero and why there is none.
func (c routeCaller) try(route string) (int, string) {
	method, path, _ := strings.Cut(route, " ")
	path = regexp.MustCompile(`\{\w+\}`).ReplaceAllString(strings.Replace(path, "{service}", string(lab.Service), 1), "1")
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.origin+path, strings.NewReader("{"))
	must.Do(c.t, err)
	request.Header = c.header
	response, err := c.http.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

// unrouted is the body with which a ServeMux answers for a route that it lacks.
const unrouted = "404 page not found\n"

func tryEveryRouteInEveryRole(c cluster) {
	callers := map[string]model.MemberName{"viewer": "viewer", "operator": "operator", "admin": "admin", "server": lab.S2.Name, "agent": lab.DB2.Name}
	for member, table := range map[lab.Member]map[string]string{lab.S1: serverRoutes, lab.DB1: agentRoutes} {
		for role, name := range callers {
			caller := c.calling(member, name)
			// Only a server may speak for somebody else, so for the others this changes nothing.
			if role != "server" {
				caller.header = http.Header{api.CallerHeader: {"s1"}, api.CallerHeader + "-Role": {map[lab.Member]string{lab.S1: "admin", lab.DB1: "server"}[member]}}
			}
			for _, route := range declaredRoutes(c.t) {
				roles, served := table[route]
				status, body := caller.try(route)
				allowed := slices.Contains(strings.Fields(roles), role)
				if status == 0 || served == (body == unrouted) || served && allowed == (status == http.StatusForbidden) {
					c.t.Errorf("%s on %s as %s: got %d %.200s, and the roles are %q", route, member.Name, role, status, body, roles)
				}
			}
		}
	}
}

func tryEveryRouteWithNoCertificate(c cluster) {
	plain := c.calling(lab.S1, "")
	plain.origin = "http://" + c.Address(lab.S1, lab.HealthPort).String()
	strangers := []routeCaller{c.calling(lab.S1, ""), c.calling(lab.DB1, "")}
	for _, route := range declaredRoutes(c.t) {
		if status, body := plain.try(route); body != unrouted {
			c.t.Errorf("%s on the plain listener: got %d %.200s", route, status, body)
		}
		for _, stranger := range strangers {
			if status, body := stranger.try(route); status != 0 {
				c.t.Errorf("%s at %s: got %d %.200s", route, stranger.origin, status, body)
			}
		}
	}
	for _, route := range []string{"GET /livez", "GET /readyz", "GET /route/{service}/db1"} {
		status, _ := plain.try(route)
		equal(c.t, route, status, http.StatusOK)
	}
}

func refuseAgentThatSpeaksForAnother(c cluster) {
	dir, err := nodedir.Open(c.NodeDir(lab.DB2.Name))
	must.Do(c.t, err)
	peer := func(role model.Role, m lab.Member, port uint16) *api.Peer {
		peer := api.NewPeer(dir.Credentials, model.Identity{Role: role, Name: m.Name}, model.Address(c.Address(m, port).String()), c.Dialer(lab.Outside))
		c.t.Cleanup(peer.Close)
		return peer
	}
	ctx, primary := c.t.Context(), peer(model.RoleAgent, lab.DB1, lab.AgentPort)
	_, err = api.Call[api.Empty](ctx, primary, api.RouteNodeSeize, lab.DB1.Name)
	equal(c.t, "db2 promoting db1", model.CodeOf(err), model.CodeForbidden)

	// db2 passes on db1's own report, changed to say that it is unfit, which would start a failover.
	report, err := api.Call[model.Report](ctx, primary, api.RouteInspect, api.Empty{})
	must.Do(c.t, err)
	report.Unfit = "db2 says so"
	leader, err := c.Leader(ctx)
	must.Do(c.t, err)
	_, err = api.Call[api.Empty](ctx, peer(model.RoleServer, leader, lab.ServerPort), api.RouteReport, report)
	if model.CodeOf(err) != model.CodeConflict || !strings.Contains(err.Error(), "the directory of db2") {
		c.t.Errorf("got %v, want the report taken for db2's own and refused", err)
	}
}
