package runs

import (
	"context"
	"fmt"
	"strings"

	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/policy/scheduler"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/runbooks"
	"github.com/failoverd/failoverd/runbooks/executor"
)

// SwapKey keeps a backup key for the restore of a service's next replacement, and returns the one that was kept.
func (x *Executor) SwapKey(service model.ServiceName, key []byte) (old []byte) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.keys == nil {
		x.keys = map[model.ServiceName][]byte{}
	}
	old, x.keys[service] = x.keys[service], key
	return old
}

// RestoreOrder has a node restore to an intent's target, beside its data.
func RestoreOrder(view policy.View, intent state.Intent, node model.MemberName) (model.JobOrder, error) {
	order, _, err := scheduler.JobOrder(view, model.Job{
		Service: view.Name, Node: node, Status: model.JobRunning, JobRequest: model.JobRequest{
			Kind: model.JobRestore, ToTime: intent.ToTime,
		},
	})
	order.DataDir, order.Layout = view.Spec.Nodes()[node].DataDir, view.Ownership.Layouts[node]
	order.ToLSN, order.ToName = intent.ToLSN, intent.ToName
	return order, err
}

// restore has the planned node make its copy. In a replacement, production runs on meanwhile.
func (e runner) restore(ctx context.Context, step runbooks.Step) (string, error) {
	run, view := e.Look()
	node := run.Planned.Node
	if !run.Restores() {
		return state.Name(run.Planned) + " needs no restore", nil
	}
	var warnings []string
	if len(run.Restored) == 0 {
		started, err := e.started(ctx, step)
		if err != nil {
			return "", err
		}
		order, err := RestoreOrder(view, run.Intent, node)
		if err != nil {
			return "", executor.Permanent(err)
		}
		order.Job.ID, order.Job.Started, order.Timeline = model.JobID(run.ID), started, run.Timeline
		if run.Cold {
			order.Primary, order.Plan.Spec = "", order.Plan.Spec.Outside(run.From.Region)
		} else {
			order.Key = e.executor.SwapKey(run.Service, nil)
		}
		outcome, err := e.OrderJob(ctx, order)
		if err != nil {
			return "", executor.Permanent(err)
		}
		if _, err := e.Store.Propose(ctx, "", commands.Restored{Run: e.ID, Lineage: outcome.Restored, Reached: outcome.Reached}); err != nil {
			return "", err
		}
		run.Restored, warnings = outcome.Restored, outcome.Warnings
	}
	done := fmt.Sprintf("%s has a copy that ends at %s", node, run.Restored[len(run.Restored)-1].LSN)
	return strings.Join(append([]string{done}, warnings...), "; "), nil
}

// backUp gives the new timeline a backup of its own.
func (e runner) backUp(ctx context.Context, step runbooks.Step) (string, error) {
	return e.RunJob(ctx, step, model.JobRequest{Kind: model.JobBackup}, "", "the data was replaced")
}
