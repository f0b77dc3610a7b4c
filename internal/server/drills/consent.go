package drills

import (
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
)

// moves reports whether a drill can crash the primary or move the service.
func moves(spec model.Drill) bool {
	return spec.Kind == model.SwitchoverDrill || (spec.Fault != nil && spec.Fault.Kind != model.FaultKillLeader)
}

// Consent notes in a drill's run what it may lose, or refuses it if it has a risk that nobody has accepted.
func Consent(run *state.Run, accepted bool) error {
	switch drill := run.Drill; {
	case !accepted && !drill.Spec.AcceptDataLoss && drill.Risk != "":
		refusal := &model.Refusal{
			Rule: model.RuleRPO, Reason: drill.Risk, Command: fmt.Sprintf("drctl drill run %s --accept-data-loss", drill.Name),
		}
		if drill.Depth == model.SwitchoverDrill {
			refusal.Rule = model.RuleUnlogged
		}
		return &model.Error{Code: model.CodeRefused, Message: refusal.Reason, Refusal: refusal}
	case !moves(drill.Spec), !accepted && !drill.Spec.AcceptDataLoss:
	case drill.Risk != "" && drill.Depth == model.GameDay:
		run.Intent.Overrides = []string{model.RuleRPO, model.RuleUnlogged}
	default:
		run.Intent.Overrides = []string{model.RuleUnlogged}
	}
	return nil
}

// Unconsented refuses a drill that would empty unlogged tables, unless the intent of its run or the topology allows that.
func Unconsented(view policy.View, spec model.Drill, intent state.Intent) *model.Refusal {
	if !moves(spec) {
		return nil
	}
	return view.AskUnlogged(policy.SwitchoverTo("", slices.Contains(intent.Overrides, model.RuleUnlogged)))
}
