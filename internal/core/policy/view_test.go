package policy_test

import (
	"reflect"
	"testing"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/policy/monitor"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/wal"
)

const lapsedReason = "db1 in a has not renewed its lease for 5s"

func TestServiceIsLostUnlessSomethingProvesItAlive(t *testing.T) {
	const unreachedReason = "a majority of the servers has not reached db1 in a for 5s"
	unreached := probed("db1", detector.Down)
	for name, c := range map[string]struct {
		view policy.View
		want string
	}{
		"healthy":                       {scene(), ""},
		"region lost":                   {scene(regionLost), lapsedReason},
		"revoked":                       {scene(revoked), "epoch 1 of db1 in a is revoked"},
		"unfit":                         {scene(report("db1", func(r *model.Report) { r.Unfit = "disk full" })), "db1 in a is unfit: disk full"},
		"unreached":                     {scene(unreached, standbyCutOff), unreachedReason},
		"old heartbeats are no veto":    {scene(unreached, report("db2", func(r *model.Report) { r.Renewed = false })), unreachedReason},
		"a standby hears it":            {scene(unreached), ""},
		"it renews through its standby": {scene(serversSeeNoRenewal), ""},
		"its agent is restarting it":    {scene(unreached, standbyCutOff, restarting), ""},
		"a minority":                    {scene(regionLost, silent("s2")), ""},
		"it has never written":          {scene(regionLost, func(v *policy.View) { v.Writing = false }), ""},
	} {
		if got := c.view.Lost(); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestEveryStateCarriesItsReason(t *testing.T) {
	running := func(v *policy.View) {
		v.Cluster.Runs = []*state.Run{{ID: 4, Service: "orders", Status: model.RunRunning, To: v.Place("db2"), Reason: "a drill"}}
	}
	for want, view := range map[string]policy.View{
		"protected: db2 streams 0.0s behind":                                    scene(),
		"paused: automation is paused; db2 streams 0.0s behind":                 scene(paused),
		"starting: waiting for the agent of db1":                                scene(unborn, silent("db1")),
		"failing-over: run 4 is moving it to db2 in b: a drill":                 scene(running),
		"failing-over: " + lapsedReason:                                         scene(regionLost),
		"blocked: " + lapsedReason + "; automation is paused for orders":        scene(regionLost, paused),
		"down: " + lapsedReason + ", and the servers have no leader":            scene(regionLost, func(v *policy.View) { v.Voters = nil }),
		"down: db1 is starting: after a crash":                                  scene(restarting),
		"degraded: db2 is not streaming from db1":                               scene(standbyCutOff),
		"degraded: db1 is slow or refuses connections":                          scene(probed("db1", detector.Degraded)),
		"degraded: without s3, losing a would leave no majority of the servers": scene(silent("s3")),
	} {
		status := monitor.Status(view)
		if got := string(status.State) + ": " + status.Reason; got != want || (status.Refusal != nil) != (status.State == model.Blocked) {
			t.Errorf("got %q with %+v, want %q", got, status.Refusal, want)
		}
	}
}

func TestReconcileKeepsTheStateInStepWithTheReports(t *testing.T) {
	empty := func(node model.MemberName) change {
		return report(node, func(r *model.Report) { *r = model.Report{Epoch: 1, Empty: true} })
	}
	newcomer := func(v *policy.View) { v.Terms[0].Standbys = nil }
	diverged := func(v *policy.View) { v.Diverged = []model.MemberName{"db2"} }
	next := scene().Terms[0]
	next.Version++
	offered := func(v *policy.View) { v.Terms = append(v.Terms, next) }
	stray := wal.Position{Timeline: 2, LSN: 100}
	for name, c := range map[string]struct {
		view policy.View
		want commands.Command
	}{
		"in step":       {scene(), nil},
		"all empty":     {scene(unborn, empty("db1"), empty("db2")), commands.Bootstrap{Service: "orders", Node: "db1"}},
		"one has data":  {scene(unborn, empty("db1")), nil},
		"one is silent": {scene(unborn, empty("db1"), silent("db2")), nil},
		"initdb done":   {scene(func(v *policy.View) { v.SystemID = "" }), commands.Identify{Service: "orders", SystemID: "7001"}},
		"first write": {scene(func(v *policy.View) { v.Writing = false }),
			commands.FirstWrite{Service: "orders", Epoch: 1, Lineage: wal.Lineage{{Timeline: 1}}}},
		"stale records": {scene(func(v *policy.View) { v.Named = "db2" }), commands.PointDatabase{Service: "orders", Epoch: 1}},
		"new standby":   {scene(newcomer), commands.ChangeTerms{Service: "orders", Epoch: 1, Terms: next}},
		"not streaming": {scene(newcomer, standbyCutOff, func(v *policy.View) { v.Terms[0].Lease = 0 }), nil},
		"revoked":       {scene(newcomer, revoked), nil},
		"standby away":  {scene(silent("db2")), nil},
		"terms offered": {scene(offered), nil},
		"terms taken": {scene(offered, report("db1", func(r *model.Report) { r.Terms = 3 })),
			commands.SettleTerms{Service: "orders", Epoch: 1, Version: 3, Stamp: noon}},
		"stray standby": {scene(report("db2", func(r *model.Report) { r.Position = stray })),
			commands.Diverge{Service: "orders", Epoch: 1, Node: "db2", Position: stray}},
		"emptied": {scene(diverged, empty("db2")), commands.Rejoin{Service: "orders", Epoch: 1, Node: "db2"}},
		"no standby": {scene(diverged), commands.ChangeTerms{
			Service: "orders", Epoch: 1, Terms: fencing.Terms{Version: 3, Servers: next.Servers},
		}},
	} {
		if got := c.view.Reconcile(); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %#v, want %#v", name, got, c.want)
		}
	}
}

func TestStandbyThatStillStreamsTheOldTimelineIsNoProtection(t *testing.T) {
	status := monitor.Status(scene(func(v *policy.View) { v.Lineage = append(v.Lineage, wal.Position{Timeline: 2, LSN: 200}) }))
	if status.State != model.Degraded || status.Reason != "db2 is not streaming from db1" {
		t.Errorf("got %s: %s", status.State, status.Reason)
	}
}
