package policy

import (
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// Kept lists the data directories that the service's nodes have set aside.
func (v View) Kept() (dirs []model.KeptDir) {
	for _, node := range v.Spec.NodeNames() {
		for _, dir := range v.Reports[node].Kept {
			dir.Node = node // An agent speaks only for its own.
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// PlanKeptRemoval allows a removal if the directories cannot be the only copy of a commit, or the person accepts that.
func (v View) PlanKeptRemoval(request model.RemoveKeptRequest) (summary.KeptRemoval, error) {
	plan, all := summary.KeptRemoval{Service: v.Name, Directories: []model.KeptDir{}}, v.Kept()
	for _, name := range request.Directories {
		if !slices.ContainsFunc(all, func(dir model.KeptDir) bool { return dir.Name() == name }) {
			return plan, model.Errorf(model.CodeNotFound, "%.64q reports no kept directory %.200q; see: drctl status %s",
				name.Node, name.Path, v.Name)
		}
	}
	for _, dir := range all {
		if !slices.Contains(request.Directories, dir.Name()) {
			continue
		}
		if plan.Directories = append(plan.Directories, dir); !dir.Spare() && !dir.Removing {
			plan.Risks = append(plan.Risks, fmt.Sprintf("%s on %s holds %s", dir.Path, dir.Node, dir.Holds()))
		}
	}
	if len(plan.Directories) == 0 {
		return plan, nil
	}
	if run, active := v.Cluster.ActiveRun(v.Name); active && run.Traits().ReplacesData {
		return plan, model.Errorf(model.CodeConflict, "run %d is replacing the data of %s; wait for it, or: drctl run abort %[1]d",
			run.ID, v.Name)
	}
	if report, _ := v.Report(v.Holder); report.Phase != model.PhasePrimary {
		plan.Risks = append(plan.Risks, fmt.Sprintf("failoverd runs no primary of %s now, so a kept directory may be its best copy", v.Name))
	}
	if len(plan.Risks) == 0 || request.AcceptDataLoss || request.DryRun {
		return plan, nil
	}
	refusal := v.refuse(model.RuleConsent, "removing these directories of %s may lose data for good", v.Name)
	refusal.Details = append(plan.Risks, "name only the others, or to go ahead add --accept-data-loss")
	return plan, &model.Error{Code: model.CodeRefused, Message: refusal.Reason, Refusal: refusal.final()}
}
