package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/policy/monitor"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/provider/action"
	"github.com/failoverd/failoverd/runbooks"
)

// This file holds the steps that users add to a runbook.

// sinceStart is how long ago any leader began a step.
func sinceStart(run state.Run, view policy.View, step runbooks.Step) time.Duration {
	return view.Now.Sub(cmp.Or(run.Steps[step.ID].Started, view.Now))
}

func (e execution) wait(ctx context.Context, step runbooks.Step) (string, error) {
	return fmt.Sprintf("%s have passed", step.With.Duration), e.await(ctx, 0, func(run state.Run, view policy.View) error {
		if sinceStart(run, view, step) < step.With.Duration {
			return errors.New("the time has not passed")
		}
		return nil
	})
}

func (e execution) awaitApproval(ctx context.Context, step runbooks.Step) (string, error) {
	for needed := time.Now(); ; {
		changed := e.changed()
		run, view := e.look()
		if approval := run.Approvals[step.ID]; approval != "" {
			return approval, nil
		}
		if !run.Intent.Automatic || run.Promoted || !monitor.Serving(view) || view.ReasonToLeave() != "" || view.Lost() != "" {
			needed = time.Now()
		} else if time.Since(needed) > api.Freshness {
			return "", runbooks.Permanent(fmt.Errorf("%s is well again", state.Name(run.From)))
		}
		if timeout := step.With.Duration; timeout > 0 && sinceStart(run, view, step) >= timeout {
			reason := fmt.Sprintf("nobody decided within %s", timeout)
			var decision state.Command = state.AbortRun{Run: e.id, Reason: reason}
			if step.With.Approves {
				decision = state.Approve{Run: e.id, Step: step.ID, Reason: reason}
			}
			_, _ = e.propose(ctx, "timeout", decision) // The next round tries again.
		}
		if !watch.Sleep(ctx, tick, changed) {
			return "", ctx.Err()
		}
	}
}

func (e execution) notify(ctx context.Context, step runbooks.Step) (string, error) {
	run, _ := e.look()
	command := state.Notify{Run: e.id, Step: step.ID, Message: fmt.Sprintf("%s, run %d to %s: %s", run.Service, run.ID, state.Name(run.To), step.With.Message)}
	for _, name := range step.With.Channels {
		command.Channels = append(command.Channels, model.ChannelName(name))
	}
	_, err := e.propose(ctx, "", command)
	return "the message is queued", err
}

func (e execution) reachOut(ctx context.Context, step runbooks.Step) (string, error) {
	run, _ := e.look()
	if step.Kind == runbooks.SQL && (run.Promoted || run.Status != model.RunRunning) {
		// A new primary, or one that a rollback starts again, is worth waiting for.
		if err := e.await(ctx, 0, func(_ state.Run, view policy.View) error {
			if e.inspect(ctx, view, view.Holder); !view.Writing || view.Reports[view.Holder].Phase != model.PhasePrimary {
				return fmt.Errorf("%s takes no writes", view.Holder)
			}
			return nil
		}); err != nil {
			return "", err
		}
	}
	return e.perform(ctx, step, sceneOf(run, step), false)
}

func sceneOf(run state.Run, step runbooks.Step) action.Scene {
	return action.Scene{Service: run.Service, Run: run.ID, Step: step.ID, Epoch: run.HookEpoch(), From: run.From, To: run.To, By: run.By, Reason: run.Reason}
}

// perform makes one attempt at a request, a hook or SQL. A check's SQL is read-only.
func (s *server) perform(ctx context.Context, step runbooks.Step, scene action.Scene, check bool) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, step.Deadline)
	defer cancel()
	switch service := s.state.Get().Service(scene.Service); {
	case step.Kind == runbooks.HTTP:
		return action.HTTP(ctx, s.dir.Path, step.With, scene)
	case step.Kind == runbooks.Command:
		return action.Command(ctx, s.dir.HooksDir(), step.With, scene)
	case service.Holder == "":
		return "", runbooks.Permanent(fmt.Errorf("%s has no database", scene.Service))
	default:
		order := api.SQLOrder{Epoch: service.Epoch, Database: step.With.Database, SQL: step.With.SQL, ReadOnly: check}
		said, err := askAgent[string](ctx, s, service.Holder, api.RouteNodeSQL, order, step.Deadline)
		return fmt.Sprintf("%s on %s", said, service.Holder), err
	}
}
