package readiness

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/identity/pki"
	"github.com/failoverd/failoverd/runbooks"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// well is the catalog of the ticketing example with nothing wrong: cat1 writes in fortaleza, and cat2 streams in sao-paulo.
func well(t *testing.T) subject {
	file, err := os.ReadFile("../../../examples/ticketing.yaml")
	if err != nil {
		t.Fatal(err)
	}
	topology, err := config.Parse("example", file)
	if err != nil {
		t.Fatal(err)
	}
	servers, ago := topology.ServerNames(), noon.Add(-time.Hour)
	passed := func(kind model.RecordKind) model.Record {
		return model.Record{Kind: kind, Status: "succeeded", Ended: ago}
	}
	drill, move := passed(model.RecordDrill), passed(model.RecordFailover)
	drill.Drill, move.Runbook, move.RunbookVersion = &model.DrillResult{Depth: model.GameDay, Measured: new(model.Measured)},
		"catalog-failover", 1
	move.Steps = []model.Span{{Name: "fence", Length: 9e9}, {Name: "promote", Length: 1e9}, {Name: "scale", Length: 61e9},
		{Name: "warm-cache", Length: 2e9}}
	v := policy.NewView(&state.State{
		Topology: topology, Runbooks: map[model.RunbookName][]model.RunbookVersion{"catalog-failover": {{Runbook: runbooks.Runbook{Version: 1}}}},
		Services: map[model.ServiceName]*state.Service{"catalog": {
			Epoch: 1, Holder: "cat1", Named: "cat1", ActiveRegion: "fortaleza", Writing: true, SystemID: "7", Lineage: wal.Lineage{{Timeline: 1}},
			Sync:    model.SyncState{Node: "cat2", Lossless: true},
			Terms:   []fencing.Terms{{Version: 2, Servers: servers, Standbys: []model.MemberName{"cat2"}, Lease: 30 * time.Second}},
			Backups: state.Backups{Since: noon, Latest: map[model.RepositoryName]time.Time{"vault": ago}},
			History: model.History{Records: []model.Record{drill, move, passed(model.RecordTest)}},
		}},
	}, "catalog", noon)
	v.Voters = servers
	v.Reports["cat1"] = model.Report{Epoch: 1, Phase: model.PhasePrimary}
	v.Reports["cat2"] = model.Report{
		Epoch: 1, Phase: model.PhaseStandby, SystemID: "7", Position: wal.Position{Timeline: 1}, Streaming: true, Renewed: true,
		Stamp: noon, CaughtUp: noon,
	}
	facts := Facts{Members: map[model.MemberName]Member{}, Checker: "s1"}
	for _, name := range append(servers, "cat1", "cat2") {
		facts.Members[name] = Member{Facts: summary.Facts{
			Expires: noon.AddDate(0, 2, 0), Checks: map[string]string{"image": ""}, Headroom: map[int]summary.Headroom{0: {Most: 6}},
			Database: &summary.DatabaseFacts{
				Version: "15.4", Settings: map[string]string{"recovery_min_apply_delay": "0", "work_mem": "4MB"}, Free: 1 << 40,
			},
		}}
	}
	for _, name := range servers {
		v.Votes[name] = model.Vote{
			Stamp: noon, Databases: map[model.MemberName]detector.Health{"cat1": detector.Up, "cat2": detector.Up},
			Applications: map[model.RegionName]detector.Health{"fortaleza": detector.Up},
		}
	}
	return subject{View: v, Facts: facts}
}

func TestPredictionCountsOnlyTheScalingThatThePromotionDoesNotHide(t *testing.T) {
	s := well(t)
	var parts []string
	result := Assess(s.View, s.Facts, pki.Describe)
	for _, part := range result.Parts {
		parts = append(parts, part.Name+" "+part.Length.String())
	}
	if got, want := fmt.Sprint(parts, result.Predicted), "[detect 30s decide 15m0s promote 3s scale 1m0s ttl 5s] 16m38s"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEachFaultGivesItsFindingAndAFix(t *testing.T) {
	member := func(name model.MemberName, edit func(*Member)) func(*subject) {
		return func(s *subject) {
			m := s.Members[name]
			edit(&m)
			s.Members[name] = m
		}
	}
	for _, test := range []struct {
		want  string
		spoil func(*subject)
	}{
		{"", func(*subject) {}},
		{"failure target, failure copies, warning check:image", func(s *subject) { delete(s.Reports, "cat2"); s.Checker = "" }},
		{"failure automation", func(s *subject) { s.Paused = true }},
		{"failure replay", member("cat2", func(m *Member) { m.Database.ReplayPaused = true })},
		{"failure versions", member("cat2", func(m *Member) { m.Database.Version = "16.4" })},
		{"warning versions", member("cat2", func(m *Member) { m.Database.Version = "15.3" })},
		{"failure extensions", member("cat1", func(m *Member) { m.Database.Installed = []string{"postgis"} })},
		{"warning settings", member("cat1", func(m *Member) { m.Database.Settings["work_mem"] = "1GB" })},
		{"failure disk", member("cat2", func(m *Member) { m.Database.Free = 1 << 20 })},
		{"failure quorum", member("s3", func(m *Member) { m.Err = errors.New("gone") })},
		{"failure capacity", member("s1", func(m *Member) { m.Headroom[0] = summary.Headroom{Most: 5} })},
		{"failure dns", func(s *subject) { s.Resolvers = errors.New("NXDOMAIN") }},
		{"failure dns", remote(model.Zone{Provider: model.ProviderRoute53}, "Throttling")},
		{"failure dns", remote(model.Zone{Provider: model.ProviderRFC2136, Server: "10.2.0.1:53"}, "")},
		{"warning dns", remote(model.Zone{Provider: model.ProviderCommand}, "")},
		{"warning ttl, failure rto", func(s *subject) { s.Spec.Records[0].TTL = model.Duration(time.Hour) }},
		{"failure access", member("s3", func(m *Member) { m.Missing = []string{"no hook"} })},
		{"warning access", member("s2", func(m *Member) { m.Missing = []string{"no hook"} })},
		{"failure independence", func(s *subject) { s.Spec.Capacity[0].URL = "http://10.2.0.1/scale" }},
		{"failure independence", func(s *subject) { s.Cluster.Topology.Runbooks["catalog-failover"].Steps[2].Needs = nil }},
		{"", func(s *subject) { s.Proxies = []summary.ProxyStatus{{Name: "web", Copies: []summary.CopyStatus{{}}}} }},
		{"warning proxies", func(s *subject) { s.Proxies = []summary.ProxyStatus{{Name: "web"}} }},
		{"warning proxies", func(s *subject) { s.Proxies = []summary.ProxyStatus{{Copies: []summary.CopyStatus{{Leaving: true}}}} }},
		{"warning certificates", member("s2", func(m *Member) { m.Expires = noon.Add(time.Hour) })},
		{"warning clocks", member("cat2", func(m *Member) { m.Skew = -2 * time.Second })},
		{"warning copies", func(s *subject) { clear(s.Backups.Latest) }},
		{"warning drill", func(s *subject) { s.History.Records[0].Ended = noon.AddDate(-1, 0, 0) }},
		{"warning drill", func(s *subject) { s.History.Records[0].Drill = &model.DrillResult{Depth: model.Rehearsal} }},
		{"warning runbook", func(s *subject) { s.Cluster.Runbooks["catalog-failover"][0].Version = 2 }},
		{"warning restore-test", func(s *subject) { s.History.Records[2].Status = "failed" }},
		{"warning notifications", func(s *subject) { s.Cluster.Topology.Notifications = nil }},
		{"failure check:image", member("s1", func(m *Member) { m.Checks["image"] = "no such tag" })},
	} {
		s := well(t)
		test.spoil(&s)
		result := Assess(s.View, s.Facts, pki.Describe)
		var got []string
		for _, finding := range result.Findings {
			if finding.Level != summary.LevelOK && finding.Fix != "" {
				got = append(got, fmt.Sprintf("%s %s", finding.Level, finding.Check))
			}
		}
		if strings.Join(got, ", ") != test.want || result.Ready == strings.Contains(test.want, "failure") {
			t.Errorf("got %q, want %q: %+v", got, test.want, result.Findings)
		}
	}
}

// remote gives the service's zone another provider, which may be in trouble.
func remote(zone model.Zone, trouble string) func(*subject) {
	return func(s *subject) {
		name := s.Cluster.Topology.ZonesOf(s.Name)[0]
		s.Cluster.Topology.Zones[name], s.Published = zone, map[model.DomainName]state.Publication{name: {Trouble: trouble}}
	}
}

func TestAServiceIsToldToAddADrillOnlyIfItHasNone(t *testing.T) {
	for owner, want := range map[model.ServiceName]string{"catalog": "choose one", "orders": "add one"} {
		s := well(t)
		s.History.Records, s.Cluster.Topology.Drills = nil, map[model.DrillName]model.Drill{"quarterly": {Service: owner}}
		if fix := s.checkDrill().Fix; !strings.HasPrefix(fix, want) {
			t.Errorf("with a drill of %s, the fix is %q", owner, fix)
		}
	}
}
