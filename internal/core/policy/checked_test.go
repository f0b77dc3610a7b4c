package policy_test

import (
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/policy/monitor"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
)

func TestPrimaryThatNobodyHearsIsDownBeforeItIsLost(t *testing.T) {
	unanswered := votes(func(vote *model.Vote) { vote.Silent = map[model.MemberName]bool{"db1": true} })
	dropped := report("db2", func(r *model.Report) { r.Streaming = false })
	for name, c := range map[string]struct {
		view policy.View
		want model.ServiceState
	}{
		"its host is gone":          {scene(unanswered, silent("db1"), dropped), model.Down},
		"also while paused":         {scene(unanswered, silent("db1"), dropped, paused), model.Down},
		"only its agent is gone":    {scene(silent("db1")), model.Degraded},
		"a standby still hears it":  {scene(unanswered, silent("db1")), model.Degraded},
		"its agent says it is well": {scene(unanswered, dropped), model.Degraded},
		"one server says so":        {scene(unanswered, silent("db1"), dropped, silent("s1"), silent("s2")), model.Degraded},
	} {
		got, reason, _ := monitor.Summary(c.view)
		if since, _ := monitor.CurrentOutage(c.view); got != c.want || since.IsZero() == (got == model.Down) || c.view.Lost() != "" {
			t.Errorf("%s: it is %s (%s), down since %s, and lost: %q", name, got, reason, since, c.view.Lost())
		}
	}
}

func TestServiceIsDownInStatusWheneverTheReportCountsAnOutage(t *testing.T) {
	strict, stalled := durable(model.SyncStrict, "db2", true), seen(func(r *model.SyncReport) { r.Stalled = true })
	known := func(v *policy.View) { v.History.Since, v.Named = noon.Add(-time.Hour), v.Holder }
	application := func(health detector.Health) change {
		return func(v *policy.View) {
			v.Spec.Probes = []model.Probe{{TCP: map[model.RegionName]model.Address{v.ActiveRegion: "127.0.0.1:80"}}}
			votes(func(vote *model.Vote) {
				vote.Applications = map[model.RegionName]detector.Health{v.ActiveRegion: health}
			})(v)
		}
	}
	for name, c := range map[string]struct {
		view policy.View
		want model.ServiceState
	}{
		"its application is down":      {scene(known, application(detector.Down)), model.Down},
		"its application is slow":      {scene(known, application(detector.Degraded)), model.Degraded},
		"its name leads elsewhere":     {scene(known, func(v *policy.View) { v.Named = "db2" }), model.Down},
		"its standby confirms":         {scene(known, strict), model.Protected},
		"its standby has stalled":      {scene(known, strict, stalled), model.Down},
		"its standby is gone":          {scene(known, strict, stalled, silent("db2")), model.Down},
		"also while paused":            {scene(known, strict, stalled, paused), model.Down},
		"no standby is named":          {scene(known, durable(model.SyncStrict, "", false)), model.Down},
		"sync goes on with no standby": {scene(known, durable(model.Sync, "", false), silent("db2")), model.Degraded},
	} {
		got, reason, _ := monitor.Summary(c.view)
		outage, down := monitor.ChangedOutage(c.view).(commands.SetOutage)
		if got != c.want || down != (got == model.Down) || down == monitor.Serving(c.view) || !strings.HasPrefix(reason, outage.Reason) {
			t.Errorf("%s: it is %s (%s), and the report is told %+v", name, got, reason, outage)
		}
	}
	fresh := scene(durable(model.SyncStrict, "", false), func(v *policy.View) { v.Epoch, v.Terms[0].Version = 1, 1 },
		report("db1", func(r *model.Report) { r.Epoch = 1 }))
	if got, reason, _ := monitor.Summary(fresh); got != model.Starting || monitor.ChangedOutage(fresh) != nil {
		t.Errorf("before its first standby it is %s (%s), and the report is told %+v", got, reason, monitor.ChangedOutage(fresh))
	}
}

func TestReadinessIsShownWithItsAgeAndOnlyForItsSituation(t *testing.T) {
	failed := func(v *policy.View) {
		v.Checked = policy.Checked{summary.ReadinessCheck{At: noon.Add(-time.Minute), Failing: []string{"disk"}}, v.Situation(model.Protected)}
	}
	recorded := func(v *policy.View) {
		v.Readiness = state.Readiness{At: noon.Add(-time.Hour), Failing: []string{"target"}}
	}
	for name, c := range map[string]struct {
		view policy.View
		want string
	}{
		"checked":          {scene(recorded, failed), "these readiness checks failed 1m0s ago: disk; see: drctl readiness orders"},
		"by an old leader": {scene(recorded), "these readiness checks failed 1h0m0s ago: target; see: drctl readiness orders"},
		"another topology": {scene(recorded, failed, func(v *policy.View) { v.Cluster.TopologyVersion++ }), ""},
		"another node":     {scene(recorded, failed, standby("db3", "b", 100)), ""},
		"another state":    {scene(recorded, failed, paused), ""},
	} {
		status := monitor.Status(c.view)
		if got := strings.Join(status.Warnings, "\n"); got != c.want || (status.Readiness == nil) != (got == "") {
			t.Errorf("%s: got %q and %+v, want %q", name, got, status.Readiness, c.want)
		}
	}
}

func TestFormerPrimaryIsCalledDivergedOnlyOnceThatIsSeen(t *testing.T) {
	former := func(v *policy.View) { v.Diverged = []model.MemberName{"db2"} }
	counted := report("db2", func(r *model.Report) { r.Loss = &model.LossSummary{Transactions: 3} })
	for want, view := range map[string]policy.View{
		"db2 does not report, and must rejoin": scene(former, silent("db2")),
		"db2 has yet to rejoin":                scene(former),
		"db2 has diverged":                     scene(former, counted),
	} {
		if got := monitor.Status(view).Reason; !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
