package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/observe"
	"github.com/failoverd/failoverd/internal/server/peers"
	"github.com/failoverd/failoverd/internal/server/runs"
	"github.com/failoverd/failoverd/internal/server/store"
	"github.com/failoverd/failoverd/runbooks/executor"
)

const (
	// A standby is close enough once it replays within closeWithin what the primary had.
	closeWithin, closePatience = 200 * time.Millisecond, 30 * time.Second
	// quickCheckpoint is one that leaves the next little to write.
	quickCheckpoint = 300 * time.Millisecond
	// lookLasts is how long the last look at a primary holds good.
	lookLasts = 250 * time.Millisecond
)

// Prepare takes a checkpoint, and waits for the target to keep up.
func (agents) Prepare(ctx context.Context, e runs.Execution, check func(state.Run, policy.View) error) (string, error) {
	run, view := e.Look()
	// A primary that cannot take a checkpoint now only stops more slowly.
	for range 3 {
		began := time.Now()
		_, err := peers.AskAgent[api.Empty](ctx, e.Peers, view.Holder, api.RouteNodeCheckpoint, api.Empty{}, 4*time.Minute)
		if err != nil || time.Since(began) < quickCheckpoint {
			break
		}
	}
	detail := fmt.Sprintf("%s keeps up with %s", run.Planned.Node, view.Holder)
	for began := time.Now(); ; {
		// A target may take a while to catch up. A safety rule gets only its usual patience.
		if err := e.Await(ctx, runs.RulePatience, check); err != nil {
			return detail, err
		}
		changed := e.Changed()
		if keepsUp(ctx, e, run.Planned.Node) {
			return detail, nil
		}
		if time.Since(began) > closePatience || !watch.Sleep(ctx, store.Tick, changed) {
			lagging := fmt.Errorf("%s does not keep up with %s, so writes would stop for too long", run.Planned.Node, view.Holder)
			return detail, executor.Permanent(lagging)
		}
	}
}

// keepsUp says whether the target replays within closeWithin what the primary has now.
func keepsUp(ctx context.Context, e runs.Execution, target model.MemberName) bool {
	_, view := e.Look()
	e.Observations.Inspect(ctx, view, view.Holder)
	end := view.Reports[view.Holder].Position.LSN
	// The last question is asked when the time is up, so that a distant standby has as long as a near one.
	for began, late := time.Now(), false; !late && ctx.Err() == nil; watch.Sleep(ctx, 5*time.Millisecond, nil) {
		late = time.Since(began) >= closeWithin
		if e.Observations.Inspect(ctx, view, target); view.Reports[target].Replayed >= end {
			return true
		}
	}
	return false
}

// Drain stops the primary and waits for the target to have all that it wrote.
// The primary keeps its lease, so until the next step it can simply start again.
func (agents) Drain(ctx context.Context, e runs.Execution) (string, error) {
	run, view := e.Look()
	detail := fmt.Sprintf("%s has stopped, and %s has all its log", run.From.Node, run.Planned.Node)
	if view.Revoked >= run.Epoch {
		return detail, nil
	}
	if view.Draining != run.ID {
		if err := lastLook(ctx, e); err != nil {
			return "", err
		}
		looked := time.Now()
		release := e.Proxies.Hold(ctx, run, view.Holder)
		defer release()
		// The transactions that were waited for may have filled an unlogged table.
		// Clients are held by now, so only a real wait is worth another look.
		if time.Since(looked) > lookLasts {
			if err := lastLook(ctx, e); err != nil {
				return "", err
			}
		}
	}
	if _, err := e.Store.Propose(ctx, "", commands.Drain{Run: e.ID}); err != nil {
		return "", err
	}
	_, view, err := awaitDrained(ctx, e, run.Planned.Node)
	if err != nil && ctx.Err() == nil {
		stopAwaiting(ctx, e, view, run.Planned.Node)
	}
	return e.Proxies.Held(run, detail), err
}

// lastLook says why the primary must not be stopped after all.
func lastLook(ctx context.Context, e runs.Execution) error {
	run, view := e.Look()
	if why := view.HandoverObstacle(); run.Intent.Handover && why != "" {
		return executor.Permanent(fmt.Errorf("the service stays, since %s", why))
	}
	return checkUnlogged(ctx, e, run, view)
}

// awaitDrained waits for a switchover's target to replay the stopped primary's last record, and returns its last view.
// Writes have stopped, so it gives up as soon as the target is missed.
func awaitDrained(ctx context.Context, e runs.Execution, node model.MemberName) (policy.Target, policy.View, error) {
	progress := policy.DrainWatch{Target: node, Since: time.Now()}
	for cause := error(nil); ; {
		_, view := e.Look()
		asking, cancel := context.WithTimeout(ctx, view.DrainPatience())
		e.Observations.Inspect(asking, view, view.Holder, node)
		cancel()
		target, err := view.Drained(node)
		if err == nil {
			return target, view, nil
		} else if ctx.Err() == nil || cause == nil {
			cause = err
		}
		if missed := progress.Missed(view, time.Now()); missed != nil && ctx.Err() == nil {
			return target, view, executor.Permanent(missed)
		}
		if !watch.Sleep(ctx, 2*time.Millisecond, nil) {
			return target, view, executor.Permanent(cause)
		}
	}
}

// stopAwaiting spares a primary that starts again from waiting for a target that is gone.
func stopAwaiting(ctx context.Context, e runs.Execution, view policy.View, node model.MemberName) {
	if command := view.WithoutSynchronous(node); command != nil {
		_, _ = e.Store.Propose(ctx, "", command) // Otherwise the primary notices by itself, a lease later.
	}
}

// AfterRollBack is [stopAwaiting] for a switchover that had revoked the epoch, in which nothing could change.
func (agents) AfterRollBack(ctx context.Context, e runs.Execution, run state.Run) {
	view := e.Observations.View(e.Store.Get(), run.Service)
	if !run.Traits().Drains || run.Promoted || !slices.Contains(view.Spec.NodeNames(), run.Planned.Node) {
		return
	}
	asking, cancel := context.WithTimeout(ctx, view.DrainPatience())
	defer cancel()
	e.Observations.Inspect(asking, view, run.Planned.Node)
	if view.Reports[run.Planned.Node].Phase != model.PhaseStandby {
		stopAwaiting(ctx, e, view, run.Planned.Node)
	}
}

// checkUnlogged is a switchover's last look at the running primary. With consent, it only learns what to name.
func checkUnlogged(ctx context.Context, e runs.Execution, run state.Run, view policy.View) error {
	if view.MayEmptyUnlogged(run.Intent) {
		e.Observations.WithFreshHazards(ctx, view, observe.PlanPatience)
		return nil
	}
	if _, heard := view.Report(view.Holder); !heard {
		return fmt.Errorf("the agent of %s does not report", view.Holder)
	} else if err := e.Observations.AskHazards(ctx, view, api.FactsWait); err != nil {
		return fmt.Errorf("cannot tell whether %s has unlogged data, which the move would empty: %w", view.Holder, err)
	} else if refusal := view.SameRunbook(run, view.AskUnlogged(run.Intent)); refusal != nil {
		return executor.Permanent(fmt.Errorf("%w; to go ahead: %s", runs.Refused(refusal), refusal.Command))
	}
	return nil
}
