package server

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

const (
	// A standby is close enough once it replays within closeWithin what the primary had.
	closeWithin, closePatience = 200 * time.Millisecond, 30 * time.Second
	// quickCheckpoint is one that leaves the next little to write.
	quickCheckpoint = 300 * time.Millisecond
)

// prepare is the last look before the primary is touched.
func (e execution) prepare(ctx context.Context) (string, error) {
	run, view := e.look()
	if view.Draining == run.ID || view.Revoked >= run.Epoch {
		return "it was prepared", nil
	}
	check := func(run state.Run, view policy.View) error {
		if run.Intent.Automatic && view.ReasonToLeave() == "" && view.Lost() == "" {
			return fmt.Errorf("%s is well again", run.From.Region)
		}
		if why := view.HandoverObstacle(); run.Intent.Handover && why != "" {
			return fmt.Errorf("the service stays, since %s", why)
		}
		run.Intent.To = cmp.Or(string(run.Planned.Node), string(run.Planned.Region))
		_, refusal := view.Plan(run.Intent)
		return refused(refusal)
	}
	if err := e.await(ctx, rulePatience, check); err != nil || view.Spec.Database == nil {
		return "the safety rules allow it", err
	}
	// A primary that cannot take a checkpoint now only stops more slowly.
	for range 3 {
		began := time.Now()
		if _, err := askAgent[api.Empty](ctx, e.server, view.Holder, api.RouteNodeCheckpoint, api.Empty{}, 4*time.Minute); err != nil || time.Since(began) < quickCheckpoint {
			break
		}
	}
	err := e.await(ctx, closePatience, func(run state.Run, view policy.View) error {
		if err := check(run, view); err != nil {
			return err
		}
		e.inspect(ctx, view, view.Holder)
		end := view.Reports[view.Holder].Position.LSN
		// The last question is asked when the time is up, so that a distant standby has as long as a near one.
		for began, late := time.Now(), false; !late && ctx.Err() == nil; watch.Sleep(ctx, 5*time.Millisecond, nil) {
			late = time.Since(began) >= closeWithin
			if e.inspect(ctx, view, run.Planned.Node); view.Reports[run.Planned.Node].Replayed >= end {
				return nil
			}
		}
		return fmt.Errorf("%s does not keep up with %s, so writes would stop for too long", run.Planned.Node, view.Holder)
	})
	return fmt.Sprintf("%s keeps up with %s", run.Planned.Node, view.Holder), err
}
