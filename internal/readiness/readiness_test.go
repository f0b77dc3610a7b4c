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
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/policy"
	"github.com/failoverd/failoverd/internal/state"
	"github.com/failoverd/failoverd/internal/wal"
	"github.com/failoverd/failoverd/runbooks"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// well is the catalog of the ticketing example with nothing wrong: cat1 writes in fortaleza, and cat2 streams in sao-paulo.
func well(t *testing.T) subject {
	file, err := os.ReadFile("../../examples/ticketing.yaml")
	if err != nil {
		t.Fatal(err)
	}
	topology, err := config.Parse("example", file)
	if err != nil {
		t.Fatal(err)
	}
	servers, ago := topology.ServerNames(), noon.Add(-time.Hour)
	passed := func(kind api.RecordKind) api.Record { return api.Record{Kind: kind, Status: "succeeded", Ended: ago} }
	drill, move := passed(api.RecordDrill), passed(api.RecordFailover)
	drill.Drill, move.Runbook, move.RunbookVersion = &api.DrillResult{Depth: config.GameDay, Measured: new(api.Measured)}, "catalog-failover", 1
	move.Steps = []api.Span{{Name: "fence", Length: 9e9}, {Name: "promote", Length: 1e9}, {Name: "scale", Length: 61e9}, {Name: "warm-cache", Length: 2e9}}
	v := policy.NewView(&state.State{
		Topology: topology, Runbooks: map[config.RunbookName][]api.RunbookVersion{"catalog-failover": {{Runbook: runbooks.Runbook{Version: 1}}}},
		Services: map[config.ServiceName]*state.Service{"catalog": {
			Epoch: 1, Holder: "cat1", Named: "cat1", ActiveRegion: "fortaleza", Writing: true, SystemID: "7", Lineage: wal.Lineage{{Timeline: 1}},
			Sync:    api.Sync{Node: "cat2", Lossless: true},
			Terms:   []fencing.Terms{{Version: 2, Servers: servers, Standbys: []config.MemberName{"cat2"}, Lease: 30 * time.Second}},
			Backups: state.Backups{Since: noon, Latest: map[config.RepositoryName]time.Time{"vault": ago}}, History: api.History{Records: []api.Record{drill, move, passed(api.RecordTest)}},
		}},
	}, "catalog", noon)
	v.Voters = servers
	v.Reports["cat1"] = api.Report{Epoch: 1, Phase: api.PhasePrimary}
	v.Reports["cat2"] = api.Report{Epoch: 1, Phase: api.PhaseStandby, SystemID: "7", Position: wal.Position{Timeline: 1}, Streaming: true, Renewed: true, Stamp: noon, CaughtUp: noon}
	facts := Facts{Members: map[config.MemberName]Member{}, Checker: "s1"}
	for _, name := range append(servers, "cat1", "cat2") {
		facts.Members[name] = Member{Facts: api.Facts{
			Expires: noon.AddDate(0, 2, 0), Checks: map[string]string{"image": ""}, Headroom: map[int]api.Headroom{0: {Most: 6}},
			Database: &api.DatabaseFacts{Version: "15.4", Settings: map[string]string{"recovery_min_apply_delay": "0", "work_mem": "4MB"}, Free: 1 << 40},
		}}
	}
	for _, name := range servers {
		v.Votes[name] = api.Vote{
			Stamp: noon, Databases: map[config.MemberName]detector.Health{"cat1": detector.Up, "cat2": detector.Up}, Applications: map[config.RegionName]detector.Health{"fortaleza": detector.Up},
		}
	}
	return subject{View: v, Facts: facts}
}

func TestPredictionCountsOnlyTheScalingThatThePromotionDoesNotHide(t *testing.T) {
	s := well(t)
	var parts []string
	result := Assess(s.View, s.Facts)
	for _, part := range result.Parts {
		parts = append(parts, part.Name+" "+part.Length.String())
	}
	if got, want := fmt.Sprint(parts, result.Predicted), "[detect 30s decide 15m0s promote 3s scale 1m0s ttl 5s] 16m38s"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEachFaultGivesItsFindingAndAFix(t *testing.T) {
	member := func(name config.MemberName, edit func(*Member)) func(*subject) {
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
		{"failure capacity", member("s1", func(m *Member) { m.Headroom[0] = api.Headroom{Most: 5} })},
		{"failure dns", func(s *subject) { s.Resolvers = errors.New("NXDOMAIN") }},
		{"failure dns", remote(config.Zone{Provider: config.ProviderRoute53}, "Throttling")},
		{"failure dns", remote(config.Zone{Provider: config.ProviderRFC2136, Server: "10.2.0.1:53"}, "")},
		{"warning dns", remote(config.Zone{Provider: config.ProviderCommand}, "")},
		{"warning ttl, failure rto", func(s *subject) { s.Spec.Records[0].TTL = config.Duration(time.Hour) }},
		{"failure access", member("s3", func(m *Member) { m.Missing = []string{"no hook"} })},
		{"warning access", member("s2", func(m *Member) { m.Missing = []string{"no hook"} })},
		{"failure independence", func(s *subject) { s.Spec.Capacity[0].URL = "http://10.2.0.1/scale" }},
		{"failure independence", func(s *subject) { s.Cluster.Topology.Runbooks["catalog-failover"].Steps[2].Needs = nil }},
		{"warning certificates", member("s2", func(m *Member) { m.Expires = noon.Add(time.Hour) })},
		{"warning clocks", member("cat2", func(m *Member) { m.Skew = -2 * time.Second })},
		{"warning copies", func(s *subject) { clear(s.Backups.Latest) }},
		{"warning drill", func(s *subject) { s.History.Records[0].Ended = noon.AddDate(-1, 0, 0) }},
		{"warning drill", func(s *subject) { s.History.Records[0].Drill = &api.DrillResult{Depth: config.Rehearsal} }},
		{"warning runbook", func(s *subject) { s.Cluster.Runbooks["catalog-failover"][0].Version = 2 }},
		{"warning restore-test", func(s *subject) { s.History.Records[2].Status = "failed" }},
		{"warning notifications", func(s *subject) { s.Cluster.Topology.Notifications = nil }},
		{"failure check:image", member("s1", func(m *Member) { m.Checks["image"] = "no such tag" })},
	} {
		s := well(t)
		test.spoil(&s)
		result := Assess(s.View, s.Facts)
		var got []string
		for _, finding := range result.Findings {
			if finding.Level != api.LevelOK && finding.Fix != "" {
				got = append(got, fmt.Sprintf("%s %s", finding.Level, finding.Check))
			}
		}
		if strings.Join(got, ", ") != test.want || result.Ready == strings.Contains(test.want, "failure") {
			t.Errorf("got %q, want %q: %+v", got, test.want, result.Findings)
		}
	}
}

// remote gives the service's zone another provider, which may be in trouble.
func remote(zone config.Zone, trouble string) func(*subject) {
	return func(s *subject) {
		name := s.Cluster.Topology.ZonesOf(s.Name)[0]
		s.Cluster.Topology.Zones[name], s.Published = zone, map[config.DomainName]state.Publication{name: {Trouble: trouble}}
	}
}

func TestAServiceIsToldToAddADrillOnlyIfItHasNone(t *testing.T) {
	for owner, want := range map[config.ServiceName]string{"catalog": "choose one", "orders": "add one"} {
		s := well(t)
		s.History.Records, s.Cluster.Topology.Drills = nil, map[config.DrillName]config.Drill{"quarterly": {Service: owner}}
		if fix := s.checkDrill().Fix; !strings.HasPrefix(fix, want) {
			t.Errorf("with a drill of %s, the fix is %q", owner, fix)
		}
	}
}
