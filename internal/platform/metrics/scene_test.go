package metrics

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/identity/pki"
	"github.com/failoverd/failoverd/internal/provider/notify"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

const (
	sceneCluster = `cluster: test
regions: {a: , b: , c: }
servers: {s1: {region: a, address: "127.0.0.1:1"}, s2: {region: b, address: "127.0.0.1:2"}, s3: {region: c, address: "127.0.0.1:3"}}
repositories: {main: {path: /backups}}
notifications: {pager: {driver: webhook, url: "http://127.0.0.1:4/", secret_env: PAGER}}
drills: {quarterly: {service: svc0, kind: switchover}}
services:
`
	sceneService = `  svc%[1]d:
    home: a
    objectives: {rto: 1m, rpo: 30s}
    failover: {mode: automatic}
    backup: {repositories: [main], schedule: "0 2 * * *", verify: {schedule: "0 4 1 * *"}}
    database:
      nodes:
        a%[1]d: {region: a, address: "127.1.0.%[1]d:1", postgres: "127.1.0.%[1]d:2", data_dir: /a%[1]d}
        b%[1]d: {region: b, address: "127.2.0.%[1]d:1", postgres: "127.2.0.%[1]d:2", data_dir: /b%[1]d}
`
)

var now = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)

func ago(seconds int) time.Time    { return now.Add(-time.Duration(seconds) * time.Second) }
func seconds(n int) model.Duration { return model.Duration(time.Duration(n) * time.Second) }

func member(t testing.TB, role model.Role, name model.MemberName) Member {
	authority, err := pki.NewAuthority("test")
	must.Do(t, err)
	credentials, err := authority.Credentials(model.Identity{Role: role, Name: name})
	must.Do(t, err)
	return Member{Credentials: credentials, Ready: true}
}

func agentScene(t testing.TB) Agent {
	return Agent{Member: member(t, model.RoleAgent, "a0"), Phase: model.PhasePrimary, Service: "svc0", Epoch: 1, Lease: new(4 * time.Second)}
}

func proxyScene(t testing.TB) Proxy {
	return Proxy{Member: member(t, model.RoleProxy, "web"), Services: []ProxyService{{Name: "svc0", Epoch: 1}}}
}

// eventfulHistory has a failover that ended an outage of 30 s, and a drill and a restore test that each passed and then failed.
func eventfulHistory() model.History {
	objectives, drill := model.Objectives{RTO: seconds(60), RPO: seconds(30)}, model.DrillResult{Name: "quarterly", Depth: "switchover"}
	drill.Expect.Objectives = objectives
	measured := drill
	measured.Measured = &model.Measured{RTO: seconds(2)}
	var steps []model.Span
	for i, name := range []string{"revoke", "fence", "promote", "first-write", "scale", "dns-database", "dns", "verify"} {
		steps = append(steps, model.Span{Name: name, Length: seconds(i)})
	}
	return model.History{Since: ago(100_000), Records: []model.Record{
		{Kind: model.RecordTest, ID: 1, Ended: ago(9000), Status: "succeeded", Objectives: objectives,
			RTO: new(seconds(40)), RPO: new(seconds(3))},
		{Kind: model.RecordTest, ID: 2, Ended: ago(8000), Status: "failed"},
		{Kind: model.RecordDrill, ID: 1, Ended: ago(7000), Status: "succeeded", Objectives: objectives, Drill: &measured},
		{Kind: model.RecordDrill, ID: 2, Ended: ago(6000), Status: "failed", Drill: &drill},
		{Kind: model.RecordOutage, ID: 3, Started: ago(315), Ended: ago(285)},
		{Kind: model.RecordFailover, ID: 3, Ended: ago(280), Status: "succeeded", To: model.Placement{Region: "a"},
			Objectives: objectives, TTL: seconds(5), RPO: new(seconds(6)), Steps: steps},
	}}
}

// serverScene is a leader of services to which everything has happened that has a metric.
func serverScene(t testing.TB, services int) Server {
	file := sceneCluster
	for i := range services {
		file += fmt.Sprintf(sceneService, i)
	}
	topology, err := config.Parse("f.yaml", []byte(file))
	must.Do(t, err)
	server := Server{
		Member: member(t, model.RoleServer, "s1"), Leading: true, Vouches: true, State: new(state.State),
		Probes: new(Probes), Up: []model.MemberName{"s1", "s2"},
		Leases: map[model.ServiceName]time.Duration{}, Breakers: map[model.ChannelName]model.BreakerState{"pager": notify.NewBreaker().State()},
	}
	commit := func(command commands.Command) {
		server.State, err = commands.Apply(server.State, server.State.Index+1, commands.Entry{At: ago(100_000), Command: command})
		must.Do(t, err)
	}
	commit(commands.SetTopology{Topology: topology})
	for name, spec := range topology.Services {
		commit(commands.Bootstrap{Service: name, Node: spec.NodeNames()[0]})
		service := server.State.Services[name]
		service.History, service.Readiness, service.Writing = eventfulHistory(), state.Readiness{At: now, Failing: []string{"disk"}}, true
		service.Backups.Latest = map[model.RepositoryName]time.Time{"main": ago(3600)}
		busy := summary.CopyStatus{Services: map[model.ServiceName]summary.CopyLoad{name: {Sessions: 20, Waiting: 1}}}
		server.Proxies = append(server.Proxies, summary.ProxyStatus{
			Name: model.MemberName("to-" + name), Region: "a", Listen: []model.Listener{{Service: name}, {Service: name, Replica: true}},
			Copies: []summary.CopyStatus{busy, busy},
		})
		server.Leases[name] = 4 * time.Second
		for node, at := range spec.Nodes() {
			record, _ := server.Probes.Track(Target{name, ProbePostgres, at.Region, node})
			record(time.Now(), map[model.RegionName]error{"b": errors.New("refused")}[at.Region])
		}
	}
	server.View = func(name model.ServiceName) policy.View {
		view := policy.NewView(server.State, name, now)
		view.Reports[view.Holder] = model.Report{Epoch: 1, Phase: model.PhasePrimary,
			Archives: []model.ArchiveReport{{Repository: "main", Backlog: 1000, Waited: seconds(2)}}}
		view.Reports[view.Spec.NodeNames()[1]] = model.Report{Epoch: 1, Phase: model.PhaseStandby, Renewed: true, Stamp: now, CaughtUp: ago(3),
			Kept: []model.KeptDir{{Bytes: 300}, {Bytes: 400}}}
		return view
	}
	return server
}

func get(t testing.TB, page *Page) string {
	t.Helper()
	reply := httptest.NewRecorder()
	if page.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil)); page.err != nil {
		t.Fatal(page.err)
	}
	return reply.Body.String()
}

func scrape[S Source](t testing.TB, source S) string {
	t.Helper()
	return get(t, NewPage("test", func() S { return source }))
}
