package policy

import (
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/runbooks"
)

// wantedCold lists the nodes that have no data and wait. One that is silent stays as it was.
func (v View) wantedCold() (cold []model.MemberName) {
	for _, node := range v.Spec.NodeNames() {
		report, heard := v.Report(node)
		if v.Spec.Strategy == model.BackupRestore && node != v.Holder && !slices.Contains(v.Diverged, node) &&
			(report.Phase == model.PhaseCold || (slices.Contains(v.Cold, node) && (!heard || report.SystemID == ""))) {
			cold = append(cold, node)
		}
	}
	return cold
}

// CanRestore reports whether a cold node could take over. It must be in the
// terms, since the proof needs one that is.
func (v View) CanRestore(node model.MemberName) bool {
	return v.Reports[node].Phase == model.PhaseCold && slices.Contains(v.Cold, node) && slices.Contains(v.LatestTerms().Standbys, node)
}

func (v View) chooseCold(intent state.Intent, nodes []model.MemberName) (Target, *model.Refusal) {
	if away := v.Elsewhere(nodes); len(away) > 0 {
		nodes = away
	}
	best := slices.MaxFunc(nodes, func(a, b model.MemberName) int { return v.Reports[a].CaughtUp.Compare(v.Reports[b].CaughtUp) })
	if report := v.Reports[best]; report.CaughtUp.IsZero() {
		return Target{}, v.noTarget(intent, "standby").because("%s %s", best, report.Detail).final()
	}
	target := Target{Placement: v.Place(best), Cold: true, LossBound: v.lossBound(best)}
	return target, v.checkLoss(intent, target)
}

// Restored returns a run's target once that has its copy, and holds what the
// copy really lacks to the RPO.
func (v View) Restored(run state.Run) (Target, *model.Refusal) {
	target := Target{Placement: run.Planned, Cold: run.Cold}
	if !run.Cold {
		return target, nil
	}
	if !run.Reached.IsZero() {
		// The witnesses of the last renewal may have restarted during a long restore, but nothing was written after the fence.
		end := v.leaseEnd(run.Reached)
		for _, step := range run.Runbook.Steps {
			if fenced := run.Steps[step.ID].Ended; step.Kind == runbooks.Fence && !fenced.IsZero() && fenced.Before(end) {
				end = fenced
			}
		}
		target.LossBound = new(model.Duration(max(0, end.Sub(run.Reached))))
	}
	return target, v.checkLoss(run.Intent, target)
}
