package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/policy/monitor"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/provider/action"
	"github.com/failoverd/failoverd/internal/server/peers"
	"github.com/failoverd/failoverd/internal/server/store"
	"github.com/failoverd/failoverd/runbooks"
	"github.com/failoverd/failoverd/runbooks/executor"
)

// sinceStart is how long ago any leader began a step.
func sinceStart(run state.Run, view policy.View, step runbooks.Step) time.Duration {
	return view.Now.Sub(cmp.Or(run.Steps[step.ID].Started, view.Now))
}

func (e runner) wait(ctx context.Context, step runbooks.Step) (string, error) {
	return fmt.Sprintf("%s have passed", step.With.Duration), e.Await(ctx, 0, func(run state.Run, view policy.View) error {
		if sinceStart(run, view, step) < step.With.Duration {
			return errors.New("the time has not passed")
		}
		return nil
	})
}

func (e runner) awaitApproval(ctx context.Context, step runbooks.Step) (string, error) {
	for needed := time.Now(); ; {
		changed := e.Changed()
		run, view := e.Look()
		if approval := run.Approvals[step.ID]; approval != "" {
			return approval, nil
		}
		if !run.Intent.Automatic || run.Promoted || !monitor.Serving(view) || view.ReasonToLeave() != "" || view.Lost() != "" {
			needed = time.Now()
		} else if time.Since(needed) > api.Freshness {
			return "", executor.Permanent(fmt.Errorf("%s is well again", state.Name(run.From)))
		}
		if timeout := step.With.Duration; timeout > 0 && sinceStart(run, view, step) >= timeout {
			reason := fmt.Sprintf("nobody decided within %s", timeout)
			var decision commands.Command = commands.AbortRun{Run: e.ID, Reason: reason}
			if step.With.Approves {
				decision = commands.Approve{Run: e.ID, Step: step.ID, Reason: reason}
			}
			_, _ = e.Store.Propose(ctx, "timeout", decision) // The next round tries again.
		}
		if !watch.Sleep(ctx, store.Tick, changed) {
			return "", ctx.Err()
		}
	}
}

func (e runner) notify(ctx context.Context, step runbooks.Step) (string, error) {
	run, _ := e.Look()
	command := commands.Notify{
		Run: e.ID, Step: step.ID, Message: fmt.Sprintf("%s, run %d to %s: %s", run.Service, run.ID, state.Name(run.To), step.With.Message),
	}
	for _, name := range step.With.Channels {
		command.Channels = append(command.Channels, model.ChannelName(name))
	}
	_, err := e.Store.Propose(ctx, "", command)
	return "the message is queued", err
}

func (e runner) reachOut(ctx context.Context, step runbooks.Step) (string, error) {
	run, _ := e.Look()
	if step.Kind == runbooks.SQL && (run.Promoted || run.Status != model.RunRunning) {
		// A new primary, or one that a rollback starts again, is worth waiting for.
		if err := e.Await(ctx, 0, func(_ state.Run, view policy.View) error {
			if e.Observations.Inspect(ctx, view, view.Holder); !view.Writing || view.Reports[view.Holder].Phase != model.PhasePrimary {
				return fmt.Errorf("%s takes no writes", view.Holder)
			}
			return nil
		}); err != nil {
			return "", err
		}
	}
	return e.executor.Perform(ctx, step, SceneOf(run, step), false)
}

// SceneOf is what a hook or a request is told of its step.
func SceneOf(run state.Run, step runbooks.Step) action.RunInfo {
	return action.RunInfo{
		Service: run.Service, Run: run.ID, Step: step.ID, Epoch: run.HookEpoch(), From: run.From, To: run.To, By: run.By,
		Reason: run.Reason,
	}
}

// Perform makes one attempt at a request, a hook or SQL. A check's SQL is read-only.
func (x *Executor) Perform(ctx context.Context, step runbooks.Step, scene action.RunInfo, check bool) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, step.Deadline)
	defer cancel()
	switch service := x.Store.Get().Service(scene.Service); {
	case step.Kind == runbooks.HTTP:
		return action.HTTP(ctx, x.Dir.Path, step.With, scene)
	case step.Kind == runbooks.Command:
		return action.Command(ctx, x.Dir.HooksDir(), step.With, scene)
	case service.Holder == "":
		return "", executor.Permanent(fmt.Errorf("%s has no database", scene.Service))
	default:
		order := api.SQLOrder{Epoch: service.Epoch, Database: step.With.Database, SQL: step.With.SQL, ReadOnly: check}
		said, err := peers.AskAgent[string](ctx, x.Peers, service.Holder, api.RouteNodeSQL, order, step.Deadline)
		return fmt.Sprintf("%s on %s", said, service.Holder), err
	}
}
