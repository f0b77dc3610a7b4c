package runs

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/store"
	"github.com/failoverd/failoverd/runbooks"
	"github.com/failoverd/failoverd/runbooks/executor"
)

// call moves another service. In an ordinary run that goes the same way, to the
// same region, but neither a consent to lose data nor a word on the fence is passed on.
func (e runner) call(ctx context.Context, step runbooks.Step) (string, error) {
	run, _ := e.Look()
	if run.Moves != nil {
		return e.Move(ctx, step, model.ServiceName(step.With.Service), *run.Moves, "")
	}
	overrides := slices.DeleteFunc(slices.Clone(run.Intent.Overrides), func(rule string) bool {
		return rule == model.RuleRPO || rule == model.RuleFencers || rule == model.RuleUnlogged
	})
	intent := state.Intent{Kind: run.Intent.Kind, To: string(run.To.Region), Overrides: overrides}
	return e.Move(ctx, step, model.ServiceName(step.With.Service), intent, model.RunbookName(step.With.Runbook))
}

// Move has a run of its own take a service where an intent wants it, unless it is there.
func (e Execution) Move(
	ctx context.Context, step runbooks.Step, name model.ServiceName, intent state.Intent, book model.RunbookName,
) (string, error) {
	var child model.RunID
	for refusedSince := time.Now(); ; {
		current, changed := e.Store.WatchService(name)
		parent, _ := current.Run(e.ID)
		view := e.Observations.View(current, name)
		latest, _ := current.LatestRun(name)
		ours := latest.Parent == e.ID && latest.ParentStep == step.ID
		if ours && latest.Status == model.RunRunning {
			child = latest.ID
		}
		var command commands.Command
		switch own, _ := current.Run(child); {
		case view.Spec.Home == "":
			return "", executor.Permanent(store.NoSuchService(current, name))
		case latest.Status == model.RunRunning && descends(current, e.ID, latest.ID):
			return "", executor.Permanent(fmt.Errorf("run %d of %s waits for this step, so the step cannot move %[2]s", latest.ID, name))
		case child != 0 && own.Status == model.RunSucceeded:
			return fmt.Sprintf("run %d has moved %s to %s", child, name, state.Name(own.To)), nil
		case child != 0 && own.Status != model.RunRunning && own.Status != model.RunSuperseded:
			return "", executor.Permanent(fmt.Errorf("run %d %s: %s", child, own.Status, own.Error))
		case latest.Status == model.RunRunning && (ours || latest.Promoted || !latest.YieldsTo(view.Service, intent)):
			refusedSince = time.Now()
		case latest.Status == model.RunFailed && latest.Promoted && latest.ExpectedEpoch() == view.Epoch &&
			(ours || (intent.Leave != "" && latest.To.Region != intent.Leave)):
			// It has moved, and only the rest of that run is missing.
			command = commands.RetryRun{Run: latest.ID}
		case view.IsAt(intent.To) || (intent.Leave != "" && view.HasLeft(intent.Leave)):
			return fmt.Sprintf("%s is on %s", name, state.Name(view.Here())), nil
		case parent.Intent.Automatic && view.AutomationPaused():
			return "", executor.Permanent(fmt.Errorf("automation is paused for %s", name))
		case parent.Intent.Automatic && len(parent.Approvals) == 0 && (view.Spec.Failover.Mode != model.Automatic || view.Declined != 0):
			return "", executor.Permanent(fmt.Errorf("only a person may move %s; to go on, do that and: drctl run retry %d", name, e.ID))
		default:
			run, err := Plan(view, intent, model.RunRequest{Runbook: book, Reason: fmt.Sprintf("part of run %d: %s", e.ID, parent.Reason)})
			if run.Parent, run.ParentStep = e.ID, step.ID; err == nil {
				command = commands.StartRun{Run: run}
			} else if time.Since(refusedSince) > RulePatience {
				return "", executor.Permanent(Explain(err))
			}
		}
		if command != nil {
			if after, err := e.Store.Propose(ctx, parent.By, command); err == nil {
				started, _ := after.LatestRun(name)
				child = started.ID
			} else if time.Since(refusedSince) > RulePatience {
				return "", err
			}
			changed = nil
		}
		if !watch.Sleep(ctx, store.Tick, changed) {
			return "", ctx.Err()
		}
	}
}

// descends reports whether a run is another, or part of it.
func descends(current *state.State, id, ancestor model.RunID) bool {
	for id > ancestor {
		run, _ := current.Run(id)
		id = run.Parent
	}
	return id == ancestor
}
