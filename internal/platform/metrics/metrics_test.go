package metrics

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func wantLines(t *testing.T, page string, lines ...string) {
	t.Helper()
	page = strings.ReplaceAll(page, `cluster="test",`, "")
	for _, line := range lines {
		if !strings.Contains(page, "\n"+namespace+line+"\n") {
			t.Errorf("there is no line %s", line)
		}
	}
	if t.Failed() {
		t.Log(page)
	}
}

func TestAServersValuesFollowItsState(t *testing.T) {
	wantLines(t, scrape(t, serverScene(t, 1)),
		`server_up{region="b",server="s2"} 1`, `server_up{region="c",server="s3"} 0`,
		`service_state{service="svc0",state="down"} 0`, `service_up{service="svc0"} 1`,
		`service_availability_objective_ratio{service="svc0"} 0.999`,
		`service_downtime_ratio{service="svc0",window="5m"} 0.05`,
		`replication_lag_seconds{node="b0",region="b",service="svc0"} 3`,
		`kept_directories{node="b0",region="b",service="svc0"} 2`, `kept_bytes{node="b0",region="b",service="svc0"} 700`,
		`measured_rto_seconds{kind="failover",service="svc0"} 35`, `measured_rpo_seconds{kind="failover",service="svc0"} 6`,
		`measured_rto_seconds{kind="drill",service="svc0"} 2`, `measured_rto_objective_seconds{kind="drill",service="svc0"} 60`,
		`last_run_step_duration_seconds{kind="failover",service="svc0",step="promote"} 2`,
		`restore_test_passed{service="svc0"} 0`, `restore_test_last_success_timestamp_seconds{service="svc0"} 1.773135e+09`,
		`drill_passed{drill="quarterly",kind="switchover",service="svc0"} 0`,
		`drill_last_success_timestamp_seconds{drill="quarterly",kind="switchover",service="svc0"} 1.773137e+09`,
		`backup_due_timestamp_seconds{repository="main",service="svc0"} 1.7731944e+09`,
		`archive_lag_seconds{repository="main",service="svc0"} 2`,
		`proxy_copies{proxy="to-svc0",region="a"} 2`, `service_proxy_sessions{proxy="to-svc0",service="svc0"} 40`,
		`service_proxy_waiting_clients{proxy="to-svc0",service="svc0"} 2`,
		`probe_success{kind="postgres",member="s1",node="b0",region="b",service="svc0"} 0`,
	)
}

func TestWhatNeverHappenedHasNoSeries(t *testing.T) {
	server := serverScene(t, 1)
	service := server.State.Services["svc0"]
	service.History, service.Backups.Latest = model.History{}, nil
	page := scrape(t, server)
	for _, name := range []string{"last_success", "service_up", "measured", "_passed"} {
		if strings.Contains(page, name) {
			t.Errorf("a new service has %s", name)
		}
	}
}

func TestAServerThatCannotVouchTellsOnlyOfItself(t *testing.T) {
	server := serverScene(t, 1)
	server.Vouches = false
	for line := range strings.Lines(scrape(t, server)) {
		if strings.HasPrefix(line, namespace) && !strings.Contains(line, `member="s1"`) {
			t.Errorf("it exports %s", line)
		}
	}
}

func TestARemovedServiceLeavesNoSeries(t *testing.T) {
	server := serverScene(t, 2)
	server.Probes, server.Leases, server.Proxies = new(Probes), nil, nil
	record, end := server.Probes.Track(Target{Service: "svc1", Kind: ProbeHTTP, Region: "gone"})
	record(time.Now(), nil)
	end()
	// The state keeps the service, so that its epochs are never used again.
	delete(server.State.Topology.Services, "svc1")
	if page := scrape(t, server); strings.Contains(page, "svc1") || strings.Contains(page, `"gone"`) || !strings.Contains(page, "svc0") {
		t.Error(page)
	}
}

func TestProbesShowTheirLatestCallAndTheWorstOfAKind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := serverScene(t, 1)
		track := func(kind ProbeKind) func(time.Time, error) {
			record, _ := server.Probes.Track(Target{Service: "svc0", Kind: kind, Region: "a"})
			return record
		}
		overtaken, first, second := track(ProbeTCP), track(ProbeHTTP), track(ProbeHTTP)
		overtaken(time.Now().Add(-10*time.Millisecond), nil)
		overtaken(time.Now().Add(-5*time.Second), errors.New("timeout"))
		first(time.Now().Add(-time.Second), nil)
		second(time.Now(), errors.New("refused"))
		wantLines(t, scrape(t, server),
			`probe_success{kind="tcp",member="s1",node="",region="a",service="svc0"} 1`,
			`probe_success{kind="http",member="s1",node="",region="a",service="svc0"} 0`,
			`probe_last_duration_seconds{kind="http",member="s1",node="",region="a",service="svc0"} 1`,
			`probe_duration_seconds_bucket{kind="tcp",member="s1",region="a",le="0.005"} 0`,
			`probe_duration_seconds_bucket{kind="tcp",member="s1",region="a",le="0.01"} 1`,
			`probe_duration_seconds_count{kind="tcp",member="s1",region="a"} 1`,
		)
	})
}

func TestManyScrapesShareOneLook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent, looks := agentScene(t), 0
		page := NewPage("test", func() Agent { looks++; return agent })
		for range 30 {
			get(t, page)
			time.Sleep(100 * time.Millisecond)
		}
		if looks != 3 {
			t.Errorf("%d looks in three seconds", looks)
		}
	})
}

func BenchmarkScrapeOf200Services(b *testing.B) {
	server := serverScene(b, 200)
	page := NewPage("test", func() Server { return server })
	var last rendering
	for b.Loop() {
		var err error
		last, err = page.render()
		must.Do(b, err)
	}
	b.ReportMetric(float64(strings.Count(string(last.plain), "\n"+namespace)), "series")
	b.ReportMetric(float64(len(last.zipped)), "gzipped-B")
}
