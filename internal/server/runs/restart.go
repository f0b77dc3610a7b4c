package runs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/server/peers"
	"github.com/failoverd/failoverd/runbooks"
	"github.com/failoverd/failoverd/runbooks/executor"
)

// restartPatience is how long one node may take to stop and answer again.
const restartPatience = 10 * time.Minute

// restartNodes restarts the standbys and then the primary, since a standby's
// limits must never be below its primary's. A standby keeps the old value of a
// limit that is lowered, so it then restarts once more.
func (e runner) restartNodes(ctx context.Context, _ runbooks.Step) (string, error) {
	run, view := e.Look()
	order := view.RestartOrder()
	done := slices.Clone(order)
	for _, node := range order {
		if err := e.restartNode(ctx, node, fmt.Sprintf("%d-first", run.ID)); err != nil {
			return "", err
		}
	}
	e.Observations.Inspect(ctx, view, view.Holder)
	end := view.Reports[view.Holder].Position.LSN
	for _, node := range order[:len(order)-1] {
		var report model.Report
		if err := e.Await(ctx, restartPatience, func(_ state.Run, view policy.View) error {
			if e.Observations.Inspect(ctx, view, node); view.Reports[node].Replayed < end {
				return fmt.Errorf("%s has not caught up with %s", node, view.Holder)
			}
			report = view.Reports[node]
			return nil
		}); err != nil {
			return "", err
		}
		if len(report.Pending) > 0 || report.Raised {
			if err := e.restartNode(ctx, node, fmt.Sprintf("%d-second", run.ID)); err != nil {
				return "", err
			}
			done = append(done, node)
		}
	}
	return e.Proxies.Settled(ctx, run, "restarted "+state.List(done)), nil
}

func (e runner) restartNode(ctx context.Context, node model.MemberName, token string) error {
	// With a checkpoint just before, it stops sooner.
	_, _ = peers.AskAgent[api.Empty](ctx, e.Peers, node, api.RouteNodeCheckpoint, api.Empty{}, restartPatience)
	run, _ := e.Look()
	release := e.Proxies.Hold(ctx, run, node)
	defer release()
	var failing time.Time
	var failure error
	err := e.Await(ctx, restartPatience, func(_ state.Run, view policy.View) error {
		_, err := peers.AskAgent[api.Empty](ctx, e.Peers, node, api.RouteNodeRestart, api.RestartOrder{Token: token}, 5*time.Second)
		// A node that cannot start must end the run before the next is touched, and not after the whole patience.
		if report := view.Reports[node]; err != nil && report.Phase == model.PhaseFailed {
			if failing = cmp.Or(failing, time.Now()); time.Since(failing) > 2*RulePatience {
				failure = fmt.Errorf("%s does not start: %s", node, report.Detail)
				return nil
			}
		}
		if model.CodeOf(err) == model.CodeInvalid {
			failure = err
			return nil
		}
		return err
	})
	if failure != nil {
		return executor.Permanent(failure)
	}
	return err
}
