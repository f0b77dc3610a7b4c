package policy_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
)

var automatic = state.Intent{Automatic: true}

func TestEachSafetyRuleExplainsItself(t *testing.T) {
	for name, c := range map[string]struct {
		view   policy.View
		intent state.Intent
		want   model.Refusal
	}{
		"mode": {scene(regionLost, manual), automatic, model.Refusal{
			Rule: "mode", Reason: "orders is in manual mode, so a person must start its failover",
			WritesStopped: true, Command: "drctl failover orders",
		}},
		"pause": {scene(paused), automatic, model.Refusal{
			Rule: "pause", Reason: "automation is paused for orders", Command: "drctl failover orders",
		}},
		"cooldown": {scene(justMoved), state.Intent{To: "b", Overrides: []string{model.RuleRPO}}, model.Refusal{
			Rule: "cooldown", Reason: "orders last failed over 1m0s ago; its cooldown is 10m0s",
			Details: []string{"the cooldown ends at 12:09:00 UTC"},
			Command: "drctl failover orders --to b --accept-data-loss --override cooldown",
		}},
		"healthy target": {scene(silent("db2")), automatic, model.Refusal{
			Rule: "healthy-target", Reason: "orders has no healthy standby to fail over to", Details: []string{"db2 does not report"},
		}},
		"rpo": {scene(regionLost, behind("db2", 43*time.Second)), automatic, model.Refusal{
			Rule: "rpo", Reason: "failing over orders to b could lose 48s of writes; its RPO is 30s",
			Details:       []string{"db2 last heard from db1 at 11:59:17 UTC"},
			WritesStopped: true, Command: "drctl failover orders --to b --accept-data-loss",
		}},
		"unknown loss": {scene(report("db2", func(r *model.Report) { r.CaughtUp = time.Time{} })), automatic, model.Refusal{
			Rule: "rpo", Reason: "failing over orders to b could lose any amount of writes; its RPO is 30s",
			Details: []string{"db2 has no heartbeat from db1"},
			Command: "drctl failover orders --to b --accept-data-loss",
		}},
		"residency": {scene(inBrazil, standby("db3", "c", 100)), state.Intent{To: "c"}, model.Refusal{
			Rule: "residency", Reason: "c is outside the residency of orders, which is BR",
			Details: []string{"only a change of the topology allows it"},
		}},
		"all down": {scene(probed("db1", detector.Down), probed("db2", detector.Down)), automatic, model.Refusal{
			Rule: "all-down", Reason: "every region of orders looks down, so the fault may be in the probes",
			Command: "drctl failover orders --override all-down",
		}},
	} {
		if _, got := c.view.Plan(c.intent); !reflect.DeepEqual(got, &c.want) {
			t.Errorf("%s:\ngot  %+v\nwant %+v", name, got, c.want)
		}
		intent, err := c.view.Intent(model.FailoverRequest{To: c.intent.To, Override: []string{c.want.Rule}})
		if (err == nil) != (c.want.Command != "") {
			t.Errorf("%s: its override gives %v", name, err)
		} else if _, refusal := c.view.Plan(intent); err == nil && refusal != nil {
			t.Errorf("%s: refused despite the override: %+v", name, refusal)
		}
	}
}

func TestEligibleStandbyWithTheMostWALIsChosen(t *testing.T) {
	ahead := standby("db3", "c", 200)
	for name, c := range map[string]struct {
		view   policy.View
		intent state.Intent
		want   model.MemberName
	}{
		"most WAL":                   {scene(ahead), automatic, "db3"},
		"received and not replayed":  {scene(ahead, report("db2", func(r *model.Report) { r.Position.LSN = 300 })), automatic, "db2"},
		"named":                      {scene(ahead), state.Intent{To: "db2"}, "db2"},
		"residency":                  {scene(ahead, inBrazil), automatic, "db2"},
		"unreachable":                {scene(ahead, probed("db3", detector.Down)), automatic, "db2"},
		"diverged":                   {scene(ahead, func(v *policy.View) { v.Diverged = []model.MemberName{"db3"} }), automatic, "db2"},
		"another database":           {scene(ahead, report("db3", func(r *model.Report) { r.SystemID = "9" })), automatic, "db2"},
		"another timeline":           {scene(ahead, report("db3", func(r *model.Report) { r.Position.Timeline = 2 })), automatic, "db2"},
		"a person leaves the region": {scene(standby("db3", "a", 200)), state.Intent{}, "db2"},
		"no cooldown after a lapse":  {scene(justMoved, regionLost), automatic, "db2"},
		"a loss of exactly the RPO":  {scene(behind("db2", 25*time.Second)), automatic, "db2"},
	} {
		if got, refusal := c.view.Plan(c.intent); refusal != nil || got.Node != c.want {
			t.Errorf("%s: got %s, %+v, want %s", name, got.Node, refusal, c.want)
		}
	}
}

func TestLossBoundRunsToTheLatestEndOfTheLease(t *testing.T) {
	later := func(v *policy.View) { v.Now = noon.Add(time.Hour) }
	stamp := noon.Add(10 * time.Second)
	for name, c := range map[string]struct {
		change change
		want   time.Duration
	}{
		"caught up":              {regionLost, 5 * time.Second},
		"behind":                 {behind("db2", 2*time.Second), 7 * time.Second},
		"waiting adds nothing":   {all(regionLost, later), 5 * time.Second},
		"renewed by the servers": {votes(func(vote *model.Vote) { vote.Stamp = stamp }), 15 * time.Second},
		"renewed by the standby": {report("db2", func(r *model.Report) { r.Stamp = stamp }), 15 * time.Second},
		"no majority to ask":     {all(regionLost, silent("s2"), later), time.Hour + 5*time.Second},
		"surrendered":            {report("db1", func(r *model.Report) { r.GaveUp = 1 }), 0},
	} {
		if got := policy.LossBound(scene(c.change), "db2"); got == nil || got.Std() != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}
