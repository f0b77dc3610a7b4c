package policy

import (
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/state"
)

// Kept lists the data directories that the service's nodes have set aside.
func (v View) Kept() (dirs []api.KeptDir) {
	for _, node := range v.Spec.NodeNames() {
		for _, dir := range v.Reports[node].Kept {
			dir.Node = node // An agent speaks only for its own.
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// PlanKeptRemoval allows a removal if the directories cannot be the only copy of a commit, or the person accepts that.
func (v View) PlanKeptRemoval(request api.RemoveKeptRequest) (api.KeptRemoval, error) {
	plan, all := api.KeptRemoval{Service: v.Name, Directories: []api.KeptDir{}}, v.Kept()
	for _, name := range request.Directories {
		if !slices.ContainsFunc(all, func(dir api.KeptDir) bool { return dir.Name() == name }) {
			return plan, api.Errorf(api.CodeNotFound, "%.64q reports no kept directory %.200q; see: drctl status %s", name.Node, name.Path, v.Name)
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
	if run, active := v.Cluster.ActiveRun(v.Name); active && run.Intent.Purpose == state.Replace {
		return plan, api.Errorf(api.CodeConflict, "run %d is replacing the data of %s; wait for it, or: drctl run abort %[1]d", run.ID, v.Name)
	}
	if report, _ := v.Report(v.Holder); report.Phase != api.PhasePrimary {
		plan.Risks = append(plan.Risks, fmt.Sprintf("failoverd runs no primary of %s now, so a kept directory may be its best copy", v.Name))
	}
	if len(plan.Risks) == 0 || request.AcceptDataLoss || request.DryRun {
		return plan, nil
	}
	refusal := v.refuse(api.RuleConsent, "removing these directories of %s may lose data for good", v.Name)
	refusal.Details = append(plan.Risks, "name only the others, or to go ahead add --accept-data-loss")
	return plan, &api.Error{Code: api.CodeRefused, Message: refusal.Reason, Refusal: refusal.final()}
}
