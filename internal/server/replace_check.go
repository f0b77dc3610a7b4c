package server

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/policy/scheduler"
	"github.com/failoverd/failoverd/internal/core/state"
)

// restoreOrder has a node restore to an intent's target, beside its data.
func restoreOrder(view policy.View, intent state.Intent, node model.MemberName) (model.JobOrder, error) {
	order, _, err := scheduler.JobOrder(view, model.Job{
		Service: view.Name, Node: node, Status: model.JobRunning, JobRequest: model.JobRequest{Kind: model.JobRestore, ToTime: intent.ToTime},
	})
	order.DataDir, order.Layout = view.Spec.Nodes()[node].DataDir, view.Ownership.Layouts[node]
	order.ToLSN, order.ToName = intent.ToLSN, intent.ToName
	return order, err
}

// checkReplace has the nodes make every check of a replacement, and adds what they find to its plan.
func (s *server) checkReplace(ctx context.Context, view policy.View, intent state.Intent, key []byte, plan *model.Run) error {
	restorer, nodes := plan.To.Node, view.Spec.NodeNames()
	order, err := restoreOrder(view, intent, restorer)
	if err != nil {
		return err
	}
	order.Key = key
	found, failures := make([]model.ReplacePlan, len(nodes)), make([]error, len(nodes))
	var calls sync.WaitGroup
	for i, node := range nodes {
		own, patience := order, api.ReplaceWait
		if node != restorer {
			// It only has to keep its data, and is told nothing of the backups.
			own, patience = model.JobOrder{DataDir: view.Spec.Nodes()[node].DataDir}, planPatience
		}
		calls.Go(func() {
			found[i], failures[i] = askAgent[model.ReplacePlan](ctx, s, node, api.RouteNodeRestoreCheck, own, patience+time.Second)
		})
	}
	calls.Wait()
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
