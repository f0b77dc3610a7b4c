package dashboard

import (
	"context"
	"fmt"
	"html"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

const second = model.Duration(time.Second)

var (
	noon       = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	objectives = model.Objectives{RTO: 60 * second, RPO: 30 * second}
	everyPage  = []string{"", "services/orders", "runs", "runs/1", "drills", "backups", "audit"}
)

// fake is a cluster whose services have db1 in a and db2 in b. Every free text in it is text.
type fake struct {
	mu       sync.Mutex
	overview api.Overview
	text     string
	err      error
	calls    map[string]int
	// hang makes every report wait for ever.
	hang bool
}

func newFake(names ...model.ServiceName) *fake {
	f := &fake{text: "a reason", calls: map[string]int{}, overview: api.Overview{
		Time: noon, Regions: []model.RegionName{"a", "b", "c"}, Outlooks: map[model.ServiceName]summary.Outlook{},
		Status: api.Status{Cluster: "shop", Leader: "s1", AnsweredBy: "s1", Servers: []api.ServerStatus{
			{Name: "s1", Region: "a", Up: true, Voter: true}, {Name: "s2", Region: "b", Up: true, Voter: true},
			{Name: "s3", Region: "c", Up: true, Voter: true},
		}},
	}}
	for _, name := range names {
		primary := model.Placement{Node: "db1", Region: "a"}
		f.overview.Status.Services = append(f.overview.Status.Services, summary.ServiceStatus{
			Name: name, State: model.Protected, Primary: &primary, ActiveRegion: "a", Backups: &summary.BackupStatus{},
			Readiness: &summary.ReadinessCheck{At: noon.Add(-time.Minute), Age: 60 * second, Predicted: 40 * second},
			Nodes: []summary.NodeStatus{{Name: "db1", Region: "a", Role: "primary", Phase: "primary"},
				{Name: "db2", Region: "b", Role: "standby", Phase: "standby", Lag: new(2 * second)}},
		})
		f.overview.Outlooks[name] = summary.Outlook{
			Objectives: objectives, Exposures: []summary.Exposure{{Region: "a", Fate: summary.FateFailsOver}},
			Probes: []summary.ProbeStatus{{Placement: primary, Verdict: detector.Up,
				Votes: map[model.MemberName]detector.Health{"s1": detector.Up, "s2": detector.Down}}},
		}
	}
	return f
}

// edit changes the first service, before the fake is served.
func (f *fake) edit(change func(*summary.ServiceStatus, *summary.Outlook)) *fake {
	status := &f.overview.Status.Services[0]
	outlook := f.overview.Outlooks[status.Name]
	change(status, &outlook)
	f.overview.Outlooks[status.Name] = outlook
	return f
}

func (f *fake) called(name string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.calls[name]
}

func (f *fake) fail(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.err = err
}

func (f *fake) call(ctx context.Context, name string) error {
	f.mu.Lock()
	f.calls[name]++
	err := f.err
	f.mu.Unlock()
	if name == "report" && f.hang {
		<-ctx.Done()
	}
	return err
}

func (f *fake) Overview(ctx context.Context) (api.Overview, error) {
	return f.overview, f.call(ctx, "overview")
}

func (f *fake) Runs(ctx context.Context, _ model.ServiceName) ([]summary.Run, error) {
	run, err := f.Run(ctx, 1)
	return []summary.Run{run}, err
}

func (f *fake) Run(ctx context.Context, id model.RunID) (summary.Run, error) {
	if id != 1 {
		return summary.Run{}, model.Errorf(model.CodeNotFound, "there is no run %d", id)
	}
	return summary.Run{
		ID: 1, Service: "orders", Status: model.RunFailed, By: f.text, Reason: f.text, Error: f.text,
		Steps: []summary.Step{{ID: "fence", Detail: f.text}},
	}, f.call(ctx, "run")
}

func (f *fake) Events(ctx context.Context, _ api.EventsQuery) ([]model.Event, error) {
	return []model.Event{{Seq: 1, Message: f.text, By: f.text}}, f.call(ctx, "events")
}

func (f *fake) Drills(ctx context.Context) ([]api.DrillStatus, error) {
	return nil, f.call(ctx, "drills")
}

func (f *fake) PeekReadiness(ctx context.Context, _ model.ServiceName) ([]summary.Readiness, error) {
	return []summary.Readiness{{Ready: true, Findings: []summary.Finding{{Check: "dns", Level: summary.LevelWarning, Message: f.text}}}},
		f.call(ctx, "report")
}

func (f *fake) Backups(ctx context.Context, _ model.ServiceName) ([]api.Listing, error) {
	damaged := backup.Catalog{
		Backups: []backup.Backup{{ID: "first", Finished: noon.Add(-time.Hour), Damaged: true}},
		Windows: []backup.Window{{From: noon.Add(-time.Minute), To: noon}}, Damage: []backup.Damage{{Problem: "is cut short"}},
	}
	return []api.Listing{{Repository: "main", Error: f.text}, {Repository: "mirror", Catalog: damaged}}, f.call(ctx, "report")
}

func (f *fake) Evidence(ctx context.Context, _ model.ServiceName, _, _ time.Time) (summary.Evidence, error) {
	return summary.Evidence{Services: []summary.ServiceEvidence{{Entries: []summary.Entry{
		{Record: model.Record{Kind: model.RecordDrill, Status: "failed", Error: f.text, Drill: &model.DrillResult{Name: "quarterly"}}},
		{Record: model.Record{Kind: model.RecordTest, Status: "failed", Error: f.text}},
	}}}}, f.call(ctx, "report")
}

type site struct {
	*Dashboard
	t *testing.T
}

func serve(t *testing.T, cluster Cluster) site {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	d, served := New(cluster, listener, Shell{}), make(chan error)
	go func() { served <- d.Serve(t.Context()) }()
	t.Cleanup(func() {
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	return site{d, t}
}

func (s site) send(method, address, host string) (*http.Response, string) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, address, nil)
	if err != nil {
		s.t.Fatal(err)
	}
	request.Host = host
	reply, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		s.t.Fatal(err)
	}
	return reply, string(body)
}

var tags = regexp.MustCompile(`<[^>]*>`)

// await refreshes a page until its words have every phrase, and returns its markup.
func (s site) await(path string, phrases ...string) string {
	s.t.Helper()
	for giveUp := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		_, body := s.send(http.MethodGet, s.URL()+path, "")
		words, lacking := strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(body, " "))), " "), ""
		for _, phrase := range phrases {
			if !strings.Contains(words, phrase) {
				lacking += fmt.Sprintf(" %q", phrase)
			}
		}
		if lacking == "" {
			return body
		} else if time.Now().After(giveUp) {
			s.t.Fatalf("/%s lacks%s: %s", path, lacking, words)
		}
	}
}
