package httpapi

import (
	"context"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/observe"
	"github.com/failoverd/failoverd/internal/server/peers"
	"github.com/failoverd/failoverd/internal/server/runs"
)

func (a *API) replace(ctx context.Context, r api.Request[api.ReplaceRequest], view policy.View) (summary.Run, error) {
	backups, err := view.Cluster.BackupPlan(view.Name)
	if err != nil {
		return summary.Run{}, err
	}
	intent, err := replaceIntent(r.Body, view.Now)
	if err != nil {
		return summary.Run{}, err
	}
	if !r.Body.DryRun {
		if intent.Record, err = a.lostRecord(ctx, view, intent, api.RecordOrder{Plan: backups, Key: r.Body.Key}); err != nil {
			return summary.Run{}, err
		}
		a.Executor.SwapKey(view.Name, r.Body.Key)
	}
	run, err := a.Executor.Start(ctx, view, r.Caller, intent, r.Body.RunRequest)
	if err != nil && !r.Body.DryRun {
		a.Executor.SwapKey(view.Name, nil)
	} else if err == nil && r.Body.DryRun {
		err = a.checkReplace(ctx, view, intent, r.Body.Key, &run)
	}
	return run, err
}

func replaceIntent(request api.ReplaceRequest, now time.Time) (intent state.Intent, err error) {
	intent = state.Intent{Kind: state.Replace, ToTime: request.ToTime.UTC(), ToLSN: request.ToLSN, ToName: request.ToName}
	switch timed, named := !intent.ToTime.IsZero(), intent.ToName != ""; {
	case timed && named, (timed || named) && intent.ToLSN != 0:
		err = model.Errorf(model.CodeInvalid, "a restore has one target: to_time, to_lsn or to_name")
	case intent.ToTime.After(now):
		err = model.Errorf(model.CodeInvalid, "to_time is %s; expected a moment that has passed", intent.ToTime.Format(time.RFC3339))
	case len(intent.ToName) > api.MaxRestorePoint || strings.ContainsFunc(intent.ToName, unicode.IsControl):
		err = model.Errorf(model.CodeInvalid, "to_name is %.80q; expected one line of at most %d bytes", intent.ToName, api.MaxRestorePoint)
	}
	return intent, err
}

func (a *API) initDB(ctx context.Context, r api.Request[api.Empty], view policy.View) (model.Placement, error) {
	command, err := view.InitDB()
	if err == nil {
		_, err = a.Store.Propose(ctx, r.Caller.String(), command)
	}
	return model.Placement{Node: command.Node, Region: view.Spec.Home}, err
}

// lostRecord reads what the repositories say of the cluster whose service a replacement would rebuild.
func (a *API) lostRecord(ctx context.Context, view policy.View, intent state.Intent, order api.RecordOrder) (model.ServiceRecord, error) {
	target, refusal := view.Plan(intent)
	if refusal != nil || view.Epoch > 0 || view.Cluster.IsLeaving(view.Name) {
		return model.ServiceRecord{}, nil // No rebuild will start.
	}
	record, err := peers.AskAgent[model.ServiceRecord](ctx, a.Peers, target.Node, api.RouteNodeRecord, order, surveyTimeout)
	return record, final(err)
}

// checkReplace has the nodes make every check of a replacement, and adds what they find to its plan.
func (a *API) checkReplace(ctx context.Context, view policy.View, intent state.Intent, key []byte, plan *summary.Run) error {
	restorer, nodes := plan.To.Node, view.Spec.NodeNames()
	order, err := runs.RestoreOrder(view, intent, restorer)
	if err != nil {
		return err
	}
	order.Key = key
	found := make([]summary.ReplacePlan, len(nodes))
	failures := watch.AtOnce(nodes, func(i int, node model.MemberName) (err error) {
		own, patience := order, api.ReplaceWait
		if node != restorer {
			// It only has to keep its data, and is told nothing of the backups.
			own, patience = model.JobOrder{DataDir: view.Spec.Nodes()[node].DataDir}, observe.PlanPatience
		}
		found[i], err = peers.AskAgent[summary.ReplacePlan](ctx, a.Peers, node, api.RouteNodeRestoreCheck, own, patience+time.Second)
		return err
	})
	for i, node := range nodes {
		plan.Warnings, found[i].Warnings = append(plan.Warnings, found[i].Warnings...), nil
		switch err := failures[i]; {
		case node == restorer && err != nil:
			return model.Errorf(model.CodeConflict, "%s cannot restore %s to %s: %v", node, view.Name, intent.Moment(), err)
		case node == restorer && found[i].Backup != "":
			plan.Replace = &found[i]
			plan.Replace.Target, plan.Replace.Drops = intent.Moment(), drops(view, intent)
		case err != nil:
			plan.Warnings = append(plan.Warnings, fmt.Sprintf("%s will be no standby until this is mended: %v", node, err))
		}
	}
	for _, slot := range view.Reports[view.Holder].Slots {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("the slot %s will be gone; its consumer keeps changes that the restore drops, "+
			"misses those that it has not read, and must start afresh", slot.Name))
	}
	return nil
}

func drops(view policy.View, intent state.Intent) string {
	switch {
	case view.Holder == "":
		return "nothing"
	case !intent.ToTime.IsZero():
		return fmt.Sprintf("every commit after the target: %s of them so far", view.Now.Sub(intent.ToTime).Round(time.Second))
	case intent.ToLSN != 0 || intent.ToName != "":
		return "every commit after the target"
	}
	return "every commit that the archive lacks when the restore begins, and all that are made while it runs"
}
