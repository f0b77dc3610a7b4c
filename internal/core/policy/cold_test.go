package policy_test

import (
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/runbooks"
)

// cold empties db2, which can restore up to some time ago.
func cold(ago time.Duration) change {
	return func(v *policy.View) {
		v.Spec.Strategy, v.Cold = model.BackupRestore, []model.MemberName{"db2"}
		v.Reports["db2"] = model.Report{Epoch: 1, Phase: model.PhaseCold, Stamp: noon, CaughtUp: noon.Add(-ago)}
	}
}

func TestColdNodeIsHeldToTheRPOBeforeAndAfterItsRestore(t *testing.T) {
	if _, refusal := scene(cold(time.Minute), regionLost).Plan(state.Intent{Automatic: true}); refusal == nil ||
		refusal.Rule != model.RuleRPO {
		t.Errorf("with an old archive: %+v", refusal)
	}
	v := scene(cold(10*time.Second), regionLost)
	target, refusal := v.Plan(state.Intent{Automatic: true})
	if refusal != nil || !target.Cold || target.LossBound.Std() != 15*time.Second {
		t.Fatalf("got %+v, %+v", target, refusal)
	}
	run, _ := v.NewRun(state.Intent{}, target, "", "")
	run.Steps = map[runbooks.StepID]runbooks.Progress{"fence": {Ended: noon.Add(6 * time.Second)}}
	// A day later nobody remembers the last renewal.
	v.Now = noon.AddDate(0, 0, 1)
	clear(v.Votes)
	for reached, allowed := range map[time.Time]bool{noon.Add(-10 * time.Second): true, noon.Add(-time.Hour): false, {}: false} {
		run.Reached = reached
		if target, refusal := v.Restored(run); (refusal == nil) != allowed || (allowed && target.LossBound.Std() != 16*time.Second) {
			t.Errorf("restored to %s: %+v, %+v", reached, target, refusal)
		}
	}
}

func TestColdNodeThatSomebodyHasSeededIsAStandby(t *testing.T) {
	v := scene(regionLost, revoked, func(v *policy.View) { v.Spec.Strategy, v.Cold = model.BackupRestore, []model.MemberName{"db2"} })
	if target, refusal := v.Plan(state.Intent{Automatic: true}); refusal != nil || target.Cold {
		t.Errorf("got %+v, %+v", target, refusal)
	}
	if command, ok := v.Reconcile().(commands.SetCold); !ok || len(command.Nodes) > 0 {
		t.Errorf("got %+v", v.Reconcile())
	}
}
