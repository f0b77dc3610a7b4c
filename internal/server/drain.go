package server

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/runbooks"
)

// drain stops the primary and waits for the target to have all that it wrote.
// The primary keeps its lease, so until the next step it can simply start again.
func (e execution) drain(ctx context.Context) (string, error) {
	run, view := e.look()
	if view.Spec.Managed != nil {
		return "Aurora stops the primary itself", nil
	} else if view.Spec.Database == nil {
		return "there is no database", nil
	}
	detail := fmt.Sprintf("%s has stopped, and %s has all its log", run.From.Node, run.Planned.Node)
	if view.Revoked >= run.Epoch {
		return detail, nil
	}
	if view.Draining != run.ID {
		if why := view.HandoverObstacle(); run.Intent.Handover && why != "" {
			return "", runbooks.Permanent(fmt.Errorf("the service stays, since %s", why))
		}
		if err := e.checkUnlogged(ctx, run, view); err != nil {
			return "", err
		}
	}
	if _, err := e.propose(ctx, "", state.Drain{Run: e.id}); err != nil {
		return "", err
	}
	_, view, err := e.awaitDrained(ctx, run.Planned.Node)
	if err != nil && ctx.Err() == nil {
		e.stopAwaiting(ctx, view, run.Planned.Node)
	}
	return detail, err
}

// awaitDrained waits for a switchover's target to replay the stopped primary's last record, and returns its last view.
// Writes have stopped, so it gives up as soon as the target is missed.
func (e execution) awaitDrained(ctx context.Context, node model.MemberName) (policy.Target, policy.View, error) {
	progress := policy.DrainWatch{Target: node, Since: time.Now()}
	for cause := error(nil); ; {
		_, view := e.look()
		asking, cancel := context.WithTimeout(ctx, view.DrainPatience())
		e.inspect(asking, view, view.Holder, node)
		cancel()
		target, err := view.Drained(node)
		if err == nil {
			return target, view, nil
		} else if ctx.Err() == nil || cause == nil {
			cause = err
		}
		if missed := progress.Missed(view, time.Now()); missed != nil && ctx.Err() == nil {
			return target, view, runbooks.Permanent(missed)
		}
		if !watch.Sleep(ctx, 2*time.Millisecond, nil) {
			return target, view, runbooks.Permanent(cause)
		}
	}
}

// stopAwaiting spares a primary that starts again from waiting for a target that is gone.
func (s *server) stopAwaiting(ctx context.Context, view policy.View, node model.MemberName) {
	if command := view.WithoutSynchronous(node); command != nil {
		_, _ = s.propose(ctx, "", command) // Otherwise the primary notices by itself, a lease later.
	}
}

// afterRollBack is [server.stopAwaiting] for a switchover that had revoked the epoch, in which nothing could change.
func (s *server) afterRollBack(ctx context.Context, run state.Run) {
	view := s.view(s.state.Get(), run.Service)
	if !run.Traits().Drains || run.Promoted || !slices.Contains(view.Spec.NodeNames(), run.Planned.Node) {
		return
	}
	asking, cancel := context.WithTimeout(ctx, view.DrainPatience())
	defer cancel()
	execution{s, run.ID}.inspect(asking, view, run.Planned.Node)
	if view.Reports[run.Planned.Node].Phase != model.PhaseStandby {
		s.stopAwaiting(ctx, view, run.Planned.Node)
	}
}
