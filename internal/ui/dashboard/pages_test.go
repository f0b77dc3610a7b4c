package dashboard

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

func TestOverviewGivesTheAnswerAndTheCommand(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*summary.ServiceStatus, *summary.Outlook)
		want   []string
	}{
		"protected": {func(*summary.ServiceStatus, *summary.Outlook) {},
			[]string{"region? Yes Every", "db1 primary s1 up, s2 down, s3 silent", "db2 standby lag 2 s"}},
		"paused": {func(s *summary.ServiceStatus, o *summary.Outlook) {
			s.State, s.Paused, o.Exposures[0].Fate = model.Paused, true, summary.FateNeedsPerson
		}, []string{"Yes, with a person's help", "drctl resume orders"}},
		"at risk": {func(s *summary.ServiceStatus, o *summary.Outlook) {
			s.State, o.Exposures[0].Fate = model.Degraded, summary.FateAtRisk
		},
			[]string{"region? No Losing a would put orders at risk"}},
		"blocked": {func(s *summary.ServiceStatus, _ *summary.Outlook) {
			s.State, s.Refusal = model.Blocked, &model.Refusal{Rule: "rpo", WritesStopped: true, Command: "drctl failover orders --accept-data-loss"}
		}, []string{"a person is needed now", "writes have stopped", "despite the rpo rule drctl failover orders --accept-data-loss"}},
		"approval": {func(s *summary.ServiceStatus, _ *summary.Outlook) {
			s.State, s.Run, s.Refusal = model.Blocked, 7, &model.Refusal{Rule: "approval", Command: "drctl run approve 7"}
		}, []string{"drctl run approve 7", "drctl run abort 7"}},
		"failed run": {func(s *summary.ServiceStatus, o *summary.Outlook) {
			s.State, o.FailedRun = model.Degraded, 7
		}, []string{"drctl run retry 7"}},
		"not ready": {func(s *summary.ServiceStatus, _ *summary.Outlook) { s.Readiness.Failing = []string{"disk"} },
			[]string{"region? No", "these checks fail: disk checked 1 min ago", "drctl readiness orders"}},
		"ready":   {func(*summary.ServiceStatus, *summary.Outlook) {}, []string{"Readiness was checked 1 min ago", "ready predicted RTO 40 s"}},
		"changed": {func(s *summary.ServiceStatus, _ *summary.Outlook) { s.Readiness = nil }, []string{"region? Checking", "being checked"}},
		"failed test": {func(s *summary.ServiceStatus, _ *summary.Outlook) {
			s.Backups.LastTest = &model.Job{Service: "orders", Status: model.JobFailed}
		}, []string{"drctl backup verify orders --keep"}},
	} {
		t.Run(name, func(t *testing.T) { serve(t, newFake("orders").edit(c.change)).await("", c.want...) })
	}
}

func TestServicesPageListsKeptDirectories(t *testing.T) {
	serve(t, newFake("orders").edit(func(s *summary.ServiceStatus, _ *summary.Outlook) {
		s.Kept = []model.KeptDir{{Node: "db2", Path: "/srv/db2.kept-1",
			Bytes: 3e9, KeptOrigin: model.KeptOrigin{Why: "its rewind failed", Lost: 4}}}
	})).await("services/orders", "/srv/db2.kept-1", "its rewind failed", "3.0 GB", "lost commits: at least 4", "drctl remove-kept orders")
}

func TestProxiesAreShownWithTheirService(t *testing.T) {
	cluster := newFake("orders", "seats").edit(func(s *summary.ServiceStatus, _ *summary.Outlook) { s.Epoch = 2 })
	listen := []model.Listener{{Address: "127.0.0.1:6432", Service: "orders"}, {Address: "127.0.0.1:6433", Service: "orders", Replica: true}}
	type loads = map[model.ServiceName]summary.CopyLoad
	cluster.overview.Status.Proxies = []summary.ProxyStatus{
		{Name: "batch", Region: "b", Listen: listen[:1]},
		{Name: "web", Region: "a", Listen: listen, Copies: []summary.CopyStatus{
			{ID: "1", Host: "app1", Version: "v2", Services: loads{"orders": {Epoch: 2, Sessions: 5, Waiting: 1}}},
			{ID: "2", Host: "app2", Leaving: true, Services: loads{"orders": {Epoch: 2, Sessions: 3}}},
			{ID: "3", Host: "app3", Services: loads{"orders": {Epoch: 1}}},
			{ID: "4", Host: "app4", Troubles: []string{"it cannot listen <b>there</b>"}},
		}},
	}
	s := serve(t, cluster)
	s.await("", "Proxy batch not running", "Proxy web 2 of 4 copies in trouble , 8 sessions, 1 waiting")
	s.await("services/orders", "in a, at 127.0.0.1:6432, 127.0.0.1:6433 (reads) app1 up 5 1 v2", "app2 leaving 3 0",
		"app3 still follows epoch 1", "app4 in trouble it cannot listen <b>there</b>", "drctl sessions orders --examine")
	if body := s.await("services/seats", "db1 primary"); strings.Contains(body, "Proxies") {
		t.Errorf("a service with no proxy shows some: %s", body)
	}
}

func TestBackupsPageShowsDamageAndWhatStallsTheArchive(t *testing.T) {
	serve(t, newFake("orders")).await("backups", "mirror has damage", "is cut short", "damaged")
	serve(t, newFake("orders").edit(func(s *summary.ServiceStatus, _ *summary.Outlook) {
		s.Backups.Troubles, s.Backups.Stalled = []string{"WAL does not reach mirror"}, []model.RepositoryName{"mirror"}
	})).await("backups", "Needs a person", "WAL does not reach mirror", "mirror takes no new WAL")
}

func TestEveryPageHasAnEmptyState(t *testing.T) {
	s := serve(t, newFake())
	for _, path := range []string{"", "drills", "backups"} {
		s.await(path, "There are no services yet", "drctl apply")
	}
	for path, want := range map[string]string{
		"services/gone": `no service "gone"`, "backups?service=gone": `no service "gone"`, "runs/9": "no run 9",
		"runs/x": "not the number", "nowhere": "no such page",
	} {
		s.await(path, want)
		if reply, _ := s.send(http.MethodGet, s.URL()+path, ""); reply.StatusCode != http.StatusNotFound {
			t.Errorf("/%s: got %s", path, reply.Status)
		}
	}
}

func TestHostileTextStaysTextAndIsNeverACommand(t *testing.T) {
	const shown = `"><script>alert(1)</script> to fix it: drctl failover orders`
	cluster := newFake("orders")
	cluster.text = "\u202e" + shown
	s := serve(t, cluster.edit(func(s *summary.ServiceStatus, _ *summary.Outlook) {
		s.State, s.Reason, s.Warnings, s.Nodes[0].Detail = model.Down, cluster.text, []string{cluster.text}, cluster.text
	}))
	for _, path := range everyPage {
		if body := s.await(path, shown); strings.Contains(body, "<script>") || strings.Contains(body, "\u202e") ||
			regexp.MustCompile(`<code>.*failover.*</code>`).MatchString(body) {
			t.Errorf("/%s obeys it: %s", path, body)
		}
	}
}

func TestStaleViewSaysWhyAndKeepsWhatItKnew(t *testing.T) {
	t.Parallel()
	leaderless := newFake("orders")
	leaderless.overview.Status.Stale = true
	serve(t, leaderless).await("", "Stale: The servers have no leader", "what s1 last knew", "region? Not known", "db1 primary")

	cluster := newFake("orders")
	cluster.fail(model.Errorf(model.CodeUnavailable, "s1 refuses connections"))
	s := serve(t, cluster)
	s.await("", "Stale: No server answers", "no view yet")
	cluster.fail(nil)
	s.await("", "region? Yes")
	cluster.fail(model.Errorf(model.CodeUnavailable, "s1 refuses connections"))
	s.await("", "Stale: No server answers", "s old", "s1 refuses connections", "region? Not known", "db1 primary")
	cluster.fail(model.Errorf(model.CodeForbidden, "the credentials are revoked"))
	s.await("runs", "Stale: The cluster cannot be read", "This cannot be read: the credentials are revoked")
}

func TestReportThatHangsHoldsNothingUpAndIsNotAskedAgain(t *testing.T) {
	t.Parallel()
	cluster := newFake("orders", "seats", "users")
	cluster.hang = true
	s := serve(t, cluster)
	for range 5 {
		for _, name := range []string{"orders", "seats", "users"} {
			s.await("services/"+name, "db1 primary", "Readiness Asking the cluster")
		}
	}
	if got := cluster.called("report"); got != 2 {
		t.Errorf("got %d reports under way, want 2", got)
	}
}

func TestNoReportIsAskedForDuringAFailover(t *testing.T) {
	cluster := newFake("orders", "seats").edit(func(s *summary.ServiceStatus, _ *summary.Outlook) { s.State = model.FailingOver })
	s := serve(t, cluster)
	s.await("", "Failing over now")
	for _, path := range []string{"services/seats", "drills", "backups"} {
		s.await(path, "Not asked for while a failover is under way")
	}
	if got := cluster.called("report"); got != 0 {
		t.Errorf("got %d reports", got)
	}
}

func TestTheOneServiceInTroubleComesFirstAmongMany(t *testing.T) {
	var names []model.ServiceName
	for i := range 200 {
		names = append(names, model.ServiceName(fmt.Sprintf("service%03d", i)))
	}
	cluster := newFake(names...)
	cluster.overview.Status.Services[150].State = model.Down
	serve(t, cluster).await("", "1 of 200 services (service150)", "1 down 199 protected", "Readiness service150 down", "and 197 more")
}
