package runs

import (
	"cmp"
	"context"
	"fmt"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/server/peers"
	"github.com/failoverd/failoverd/runbooks"
	"github.com/failoverd/failoverd/runbooks/executor"
)

// steps has a row for each kind of step. A step returns a line for the timeline. Another leader may run it again at
// any point, so it first looks for what is already done.
var steps = map[runbooks.Kind]func(runner, context.Context, runbooks.Step) (string, error){
	runbooks.Revoke:      runner.revokeEpoch,
	runbooks.Fence:       runner.proveFence,
	runbooks.Promote:     runner.promote,
	runbooks.FirstWrite:  runner.firstWrite,
	runbooks.DatabaseDNS: published(runner.pointDatabase),
	runbooks.DNS:         published(runner.activate),
	runbooks.Verify:      runner.verify,
	runbooks.Scale:       runner.scaleUp,
	runbooks.ScaleDown:   runner.scaleDown,
	runbooks.Prepare:     runner.prepare,
	runbooks.Drain:       runner.drain,
	runbooks.Restore:     runner.restore,
	runbooks.Backup:      runner.backUp,
	runbooks.Restart:     runner.restartNodes,
	runbooks.Approval:    runner.awaitApproval,
	runbooks.Wait:        runner.wait,
	runbooks.Notify:      runner.notify,
	runbooks.HTTP:        runner.reachOut,
	runbooks.SQL:         runner.reachOut,
	runbooks.Command:     runner.reachOut,
	runbooks.Call:        runner.call,
	runbooks.Drill:       runner.drill,
}

func (e runner) act(ctx context.Context, step runbooks.Step) (string, error) {
	action, ok := steps[step.Kind]
	if !ok {
		return "", executor.Permanent(fmt.Errorf("this server does not know steps of the kind %q; upgrade it", step.Kind))
	}
	e.executor.Reach(ctx, "before-"+string(step.Kind))
	detail, err := action(e, ctx, step)
	if err == nil {
		e.executor.Reach(ctx, "after-"+string(step.Kind))
		return detail, nil
	}
	e.executor.Reach(ctx, "failed-"+string(step.Kind))
	if code := model.CodeOf(err); code == model.CodeConflict || code == model.CodeNotFound {
		// The state machine has refused.
		err = executor.Permanent(err)
	}
	return detail, err
}

// revokeEpoch asks the safety rules again, since the run may have waited for a new leader.
func (e runner) revokeEpoch(ctx context.Context, _ runbooks.Step) (string, error) {
	err := e.Await(ctx, RulePatience, func(run state.Run, view policy.View) error {
		if view.Revoked >= run.Epoch || !run.Traits().Unplanned {
			return nil
		}
		if run.Intent.Automatic && view.Lost() == "" {
			return fmt.Errorf("%s is no longer lost", state.Name(run.From))
		}
		_, refusal := view.Plan(run.Intent)
		return Refused(refusal)
	})
	run, view := e.Look()
	if report, _ := view.Report(view.Holder); err == nil && run.Restores() && report.Phase == model.PhasePrimary {
		// Whatever reaches the archive now is not lost, or can be restored later.
		_, _ = peers.AskAgent[api.Empty](ctx, e.Peers, view.Holder, api.RouteNodeFlush, api.Empty{}, api.FlushWait)
	}
	if err == nil && view.Revoked < run.Epoch && view.NeedsAssumeFenced() && run.Intent.AssumesFenced() {
		err = e.awaitSilence(ctx, view)
	}
	if err == nil && view.Revoked < run.Epoch {
		err = e.engine().CheckPromotable(ctx, e.Execution)
	}
	if err == nil && view.Revoked < run.Epoch {
		_, err = e.Store.Propose(ctx, "", commands.Revoke{Run: e.ID})
	}
	return fmt.Sprintf("epoch %d is revoked", run.Epoch), err
}

func (e runner) proveFence(ctx context.Context, step runbooks.Step) (string, error) {
	run, view := e.Look()
	if view.Revoked < run.Epoch {
		if _, err := e.revokeEpoch(ctx, step); err != nil {
			return "", err
		}
	} else if view.NeedsAssumeFenced() && run.Intent.AssumesFenced() {
		if err := e.awaitSilence(ctx, view); err != nil {
			return "", err
		}
	}
	return e.fenceFully(ctx)
}

func (e runner) firstWrite(ctx context.Context, _ runbooks.Step) (string, error) {
	return e.engine().FirstWrite(ctx, e.Execution)
}

func (e runner) drain(ctx context.Context, _ runbooks.Step) (string, error) {
	return e.engine().Drain(ctx, e.Execution)
}

func (e runner) scaleUp(ctx context.Context, _ runbooks.Step) (string, error) {
	run, view := e.Look()
	return e.executor.Scaler.ScaleUp(ctx, run, view, run.Planned.Region)
}

func (e runner) scaleDown(ctx context.Context, _ runbooks.Step) (string, error) {
	run, view := e.Look()
	return e.executor.Scaler.ScaleDown(ctx, run, view)
}

func (e runner) drill(ctx context.Context, step runbooks.Step) (string, error) {
	return e.executor.Drills.Step(ctx, e.Execution, step)
}

// Allowed is what a switchover's preparation says when the safety rules are all there is to it.
const Allowed = "the safety rules allow it"

// prepare is the last look before the primary is touched.
func (e runner) prepare(ctx context.Context, _ runbooks.Step) (string, error) {
	run, view := e.Look()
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
		return Refused(refusal)
	}
	if err := e.Await(ctx, RulePatience, check); err != nil {
		return Allowed, err
	}
	return e.engine().Prepare(ctx, e.Execution, check)
}
