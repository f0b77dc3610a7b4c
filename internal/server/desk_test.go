package server

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy/monitor"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/identity/pki"
	"github.com/failoverd/failoverd/internal/server/controller"
	"github.com/failoverd/failoverd/internal/server/store"
)

// deskTopology has no probe, zone, hook or URL, so the only way out of the server is through its [Host].
const deskTopology = `cluster: test
regions: {a: , b: , c: }
servers: {s1: {region: a, address: "127.0.0.1:1"}, s2: {region: b, address: "127.0.0.1:2"}, s3: {region: c, address: "127.0.0.1:3"}}
repositories: {main: {path: /backups}}
runbooks: {careful: {steps: [{kind: approval}, {kind: fence}, {kind: promote}, {kind: dns}]}}
drills: {rehearse: {service: orders}, move: {service: orders, kind: switchover}}
services:
  web: {home: a, depends_on: [orders]}
  orders:
    home: a
    failover: {mode: automatic}
    backup: {repositories: [main]}
    database:
      durability: async
      nodes:
        db1: {region: a, address: "127.0.0.1:4", postgres: "127.0.0.1:5", data_dir: /db1}
        db2: {region: b, address: "127.0.0.1:6", postgres: "127.0.0.1:7", data_dir: /db2}
`

var (
	deskServers, deskNodes = []model.MemberName{"s1", "s2", "s3"}, []model.MemberName{"db1", "db2"}

	errAlone = errors.New("nobody else is there")
)

// desk is a leader with no loops and no sockets, and its own [Host]. Its log is applied at once.
type desk struct {
	*server
	t       testing.TB
	now     fencing.Instant
	routes  http.Handler
	callers map[model.MemberName]*tls.ConnectionState
}

func (k *desk) Now() fencing.Instant                          { return k.now }
func (*desk) Voters() []model.MemberName                      { return deskServers }
func (*desk) Reach(context.Context, string)                   {}
func (*desk) RoundTrip(*http.Request) (*http.Response, error) { return nil, errAlone }

func (k *desk) Peer(peer model.Identity, address model.Address) *api.Peer {
	return api.NewPeerOver(k, api.Endpoint{Name: peer.Name, Address: address})
}

func (k *desk) Propose(_ context.Context, entry commands.Entry) (*state.State, error) {
	data, err := entry.Encode()
	if err != nil {
		return nil, err
	}
	if entry, err = commands.DecodeEntry(data); err != nil {
		k.t.Fatalf("every server would stop: %v", err)
	}
	next, err := commands.Apply(k.store.Get(), k.store.Get().Index+1, entry)
	k.store.Set(next)
	return next, err
}

// newDesk returns a leader whose service orders is protected, with db1 as its primary.
func newDesk(t testing.TB) *desk {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	topology, err := config.Parse("f.yaml", []byte(deskTopology))
	must(err)
	authority, err := pki.NewAuthority(topology.Cluster)
	must(err)
	k := &desk{
		server:  &server{dir: nodedir.Dir{Path: t.TempDir(), Cluster: topology.Cluster}},
		callers: map[model.MemberName]*tls.ConnectionState{},
	}
	current := new(state.State)
	commit := func(command commands.Command) {
		current, err = commands.Apply(current, current.Index+1, commands.Entry{At: time.Now().Round(0), Command: command})
		must(err)
	}
	commit(commands.SetTopology{Topology: topology})
	for role, names := range map[model.Role][]model.MemberName{
		model.RoleServer: deskServers, model.RoleAgent: deskNodes, model.RoleAdmin: {"admin"}, model.RoleViewer: {"viewer"},
		model.RoleProxy: {"front", "stranger"},
	} {
		for _, name := range names {
			creds, err := authority.Credentials(model.Identity{Role: role, Name: name})
			must(err)
			cert, _ := creds.ServerTLS().GetCertificate(nil)
			root, _ := pem.Decode(authority.KeyPair().Cert)
			ca, err := x509.ParseCertificate(root.Bytes)
			must(err)
			k.callers[name] = &tls.ConnectionState{VerifiedChains: [][]*x509.Certificate{{cert.Leaf, ca}}}
			if name == "s1" {
				k.dir.Identity, k.dir.Credentials = creds.Identity(), creds
			}
		}
	}
	for _, name := range slices.Concat(deskServers, deskNodes) {
		commit(commands.Admit{Member: name, Incarnation: "first"})
	}
	commit(commands.Bootstrap{Service: "orders", Node: "db1"})
	k.store = store.New("s1", k)
	k.store.Set(current)
	for range 3 {
		k = k.copy(t)
		k.decide()
	}
	if status := monitor.Status(k.observations.View(k.store.Get(), "orders")); status.State != model.Protected {
		t.Fatalf("orders is %s: %s", status.State, status.Reason)
	}
	return k
}

// copy returns a leader in the same state, which has just heard that every member is well.
func (k *desk) copy(t testing.TB) *desk {
	next := &desk{t: t, now: 1, callers: k.callers}
	next.server = assemble(k.dir, slog.New(slog.DiscardHandler), next)
	next.store.Set(k.store.Get())
	next.store.Leading.Store(true)
	next.routes = next.api.Handler()
	for _, name := range deskServers {
		next.observations.PutObservation(name, next.wellObservation())
	}
	for _, name := range deskNodes {
		next.observations.PutReport(name, next.wellReport(name))
	}
	return next
}

func (k *desk) wellObservation() api.Observation {
	vote := model.Vote{
		Epoch: k.store.Get().Service("orders").Epoch, Stamp: time.Now(),
		Databases: map[model.MemberName]detector.Health{"db1": detector.Up, "db2": detector.Up},
	}
	return api.Observation{Incarnation: "first", Votes: map[model.ServiceName]model.Vote{"orders": vote}}
}

func (k *desk) wellReport(node model.MemberName) model.Report {
	service, now := k.store.Get().Service("orders"), time.Now()
	report := model.Report{
		Incarnation: "first", Epoch: service.Epoch, SystemID: "7001", Position: wal.Position{Timeline: 1, LSN: 100}, Stamp: now,
	}
	if node == service.Holder {
		report.Phase, report.Terms, report.Lineage = model.PhasePrimary, service.LatestTerms().Version, wal.Lineage{{Timeline: 1}}
	} else {
		report.Phase, report.Replayed, report.CaughtUp, report.Readable = model.PhaseStandby, 100, now, now
		report.Streaming, report.Hearing, report.Renewed = true, true, true
	}
	return report
}

// decide commits what the controller would, short of executing a run.
func (k *desk) decide() {
	for _, name := range k.store.Get().Topology.ServiceNames() {
		for range 4 {
			view := k.observations.View(k.store.Get(), name)
			command, intent := view.Reconcile(), state.Intent{Automatic: true}
			if target, refusal := view.Plan(intent); command == nil && view.Lost() != "" && refusal == nil {
				command = controller.OwnRun(view, intent, target, view.Lost())
			}
			if command == nil {
				break
			}
			_, _ = k.store.Propose(k.t.Context(), "", command) // The controller only logs a refusal.
		}
	}
}

func (k *desk) call(who model.MemberName, route api.Route, body []byte) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequest(route.Method, route.Path, bytes.NewReader(body)), httptest.NewRecorder()
	request.TLS = k.callers[who]
	k.routes.ServeHTTP(reply, request)
	return reply
}

func TestRequestsPastALimitChangeNothing(t *testing.T) {
	k := newDesk(t)
	before := k.store.Get()
	long := func(n int) string { return strings.Repeat("x", n) }
	for _, test := range []struct {
		route      api.Route
		body, want string
	}{
		{api.RoutePause, `{"paused":true,"reason":"` + long(1001) + `"}`, "the reason has 1001 bytes, and the limit is 1000"},
		{api.RouteApply, `{"file_name":"` + long(1001) + `"}`, "the file's name has 1001 bytes, and the limit is 1000"},
		{api.RouteStartJob.With("orders"), `{"kind":"backup","token":"` + long(65) + `"}`, "a token has at most 64 characters"},
		{api.RouteFailover.With("orders"), `{"dryrun":true}`, `unknown field "dryrun"`},
		{api.RouteSwitchover.With("orders"), `{"at":"9999-12-31T23:59:59-01:00"}`, "expected a moment within a year"},
	} {
		var failure model.Error
		reply := k.call("admin", test.route, []byte(test.body))
		if err := json.Unmarshal(reply.Body.Bytes(), &failure); err != nil || reply.Code/100 != 4 ||
			!strings.Contains(failure.Message, test.want) {
			t.Errorf("%s %.50s: got %d %.200s", test.route.Path, test.body, reply.Code, reply.Body)
		}
	}
	if k.store.Get() != before {
		t.Error("something was proposed")
	}
}
