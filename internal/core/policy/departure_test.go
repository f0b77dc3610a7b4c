package policy_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/policy/monitor"
	"github.com/failoverd/failoverd/internal/core/state"
)

func departed(departure model.Departure) change {
	return report("db1", func(r *model.Report) { r.Departure = departure })
}

func suspended(v *policy.View) { v.Terms[0].Lease, v.Terms[0].Suspended = 0, true }

func TestServiceIsHandedOverOnlyIfItsAgentHasStoppedAndItMayMove(t *testing.T) {
	stopped := departed(model.AgentStopped)
	failed := func(v *policy.View) {
		v.Cluster.Runs = []*state.Run{{ID: 4, Service: "orders", Status: model.RunRolledBack, Intent: state.Intent{Handover: true}, Ended: noon}}
	}
	for want, view := range map[string]policy.View{
		"":                            scene(stopped),
		"the agent of db1 is back":    scene(),
		"it may only be restarting":   scene(departed(model.AgentAway)),
		"automation is paused":        scene(stopped, paused),
		"its lease is suspended":      scene(stopped, suspended),
		"orders is in manual mode":    scene(stopped, manual),
		"db2 does not report":         scene(stopped, silent("db2")),
		"the next try is at 12:01:00": scene(stopped, failed),
	} {
		if _, _, got := view.Handover(); !strings.Contains(got, want) || (want == "") != (got == "") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if _, target, _ := scene(stopped, standby("db3", "a", 100)).Handover(); target.Node != "db3" {
		t.Errorf("it goes to %q, though db3 is in the same region", target.Node)
	}
}

func TestLeaseIsSuspendedFromAStopInAPauseUntilTheAgentIsBack(t *testing.T) {
	leased := scene().Terms[0]
	leased.Version++
	unleased := fencing.Terms{Version: leased.Version, Servers: leased.Servers, Standbys: leased.Standbys, Suspended: true}
	resume := commands.ChangeTerms{Service: "orders", Epoch: 1, Terms: leased}
	for name, c := range map[string]struct {
		view policy.View
		want commands.Command
	}{
		"stopped in a pause": {scene(paused, departed(model.AgentStopped)), commands.SuspendLease{Service: "orders", Epoch: 1, Terms: unleased}},
		"no pause":           {scene(departed(model.AgentStopped)), nil},
		"restarting":         {scene(paused, departed(model.AgentAway)), nil},
		"shutting down":      {scene(paused, departed(model.NodeStopping)), nil},
		"the pause ends":     {scene(suspended, silent("db1")), nil},
		"the agent is back":  {scene(paused, suspended), resume},
		"PostgreSQL stops":   {scene(paused, suspended, departed(model.NodeStopping)), resume},
	} {
		if got := c.view.Reconcile(); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %#v, want %#v", name, got, c.want)
		}
	}
}

func TestSuspendedLeaseBlocksAFailoverUntilAPersonVouches(t *testing.T) {
	view := scene(suspended, silent("db1"), probed("db1", detector.Down), standbyCutOff)
	if status := monitor.Status(view); status.State != model.Blocked || status.Refusal.Command != "drctl failover orders --assume-fenced" {
		t.Errorf("got %s: %+v", status.State, status.Refusal)
	}
	if _, refusal := view.Plan(state.Intent{Overrides: []string{model.RuleFencers}}); refusal != nil {
		t.Errorf("refused despite the word: %+v", refusal)
	}
}

func TestPrimaryPastItsBudgetIsKeptOnlyForCommitsThatItAloneHas(t *testing.T) {
	unfit := func(effort model.Effort) change {
		return all(restarting, report("db1", func(r *model.Report) { r.Unfit, r.Effort = "over budget", effort }))
	}
	async := func(v *policy.View) {
		v.Spec.Database.Durability, v.Spec.Objectives.RPO = model.Async, model.Duration(time.Hour)
	}
	lossless := func(v *policy.View) {
		v.Spec.Database.Durability, v.Sync = model.Sync, model.SyncState{Node: "db2", Lossless: true}
	}
	fresh := report("db2", func(r *model.Report) { r.JustStarted = true })
	for name, c := range map[string]struct {
		view policy.View
		lost bool
	}{
		"progress":                       {scene(async, unfit(model.Progressing)), false},
		"no progress":                    {scene(async, unfit(model.Retrying)), true},
		"the standby has just started":   {scene(async, unfit(model.Retrying), fresh), false},
		"its data is bad":                {scene(async, unfit(""), fresh), true},
		"the standby has every commit":   {scene(lossless, unfit(model.Progressing)), true},
		"progress, but the lease is out": {scene(async, unfit(model.Progressing), serversSeeNoRenewal, standbyCutOff), true},
	} {
		if got := c.view.Lost(); (got != "") != c.lost {
			t.Errorf("%s: got %q", name, got)
		} else if reason := monitor.Status(c.view).Reason; !c.lost && !strings.Contains(reason, "it may have commits that no standby has") {
			t.Errorf("%s: the reason is %q", name, reason)
		}
	}
}

func TestAPersonCanFreeASuspendedPrimaryThatLostItsStateAndHasNoStandby(t *testing.T) {
	readmitted := func(v *policy.View) { v.Revoked, v.Incarnation = v.Epoch, "the copy that was lost" }
	stopped := report("db1", func(r *model.Report) { r.Phase = model.PhaseStopped })
	emptied := report("db1", func(r *model.Report) { r.Empty, r.SystemID = true, "" })
	word := state.Intent{Overrides: []string{model.RuleFencers}}

	view := scene(suspended, readmitted, stopped, silent("db2"))
	if target, refusal := view.Plan(word); refusal != nil || target.Node != "db1" {
		t.Errorf("with the word: got %+v, %+v; want db1", target, refusal)
	}
	if _, refusal := view.Plan(state.Intent{}); refusal == nil || view.ShouldRollBack() {
		t.Error("it would go ahead without the word")
	}
	if _, refusal := scene(suspended, readmitted, stopped, emptied, silent("db2")).Plan(word); refusal == nil {
		t.Error("it would go back to a node that has no data")
	}
}
