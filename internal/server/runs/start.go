package runs

import (
	"cmp"
	"context"

	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// maxReason bounds the text that a person can put into the history.
const maxReason = 1000

// CheckReason refuses one that is too long.
func CheckReason(reason string) error {
	if len(reason) > maxReason {
		return model.Errorf(model.CodeTooLarge, "the reason has %d bytes, and the limit is %d", len(reason), maxReason)
	}
	return nil
}

// Start puts a person's intent to the safety rules and starts its run.
func (x *Executor) Start(
	ctx context.Context, view policy.View, by model.Identity, intent state.Intent, request model.RunRequest,
) (summary.Run, error) {
	if err := CheckReason(request.Reason); err != nil {
		return summary.Run{}, err
	}
	last, ran := view.Cluster.LatestRun(view.Name)
	switch {
	case ran && last.Epoch == request.IfEpoch && last.By == by.String() && !request.DryRun &&
		(last.Status == model.RunRunning || last.Promoted) &&
		last.Intent.Kind == intent.Kind && last.Intent.To == intent.To && last.Intent.Moment() == intent.Moment() &&
		last.Intent.AssumesFenced() == intent.AssumesFenced():
		return last.Describe(view.Now), nil // the same request, sent again
	case last.Status == model.RunRunning && !last.YieldsTo(view.Service, intent):
		return summary.Run{}, model.Errorf(model.CodeConflict, "%s already; see: drctl run show %d", last.Doing(), last.ID)
	case request.IfEpoch != 0 && request.IfEpoch != view.Epoch:
		return summary.Run{}, model.Errorf(model.CodeConflict, "%s has moved meanwhile, to %s in epoch %d",
			view.Name, state.Name(view.Here()), view.Epoch)
	}
	request.Reason = cmp.Or(request.Reason, view.Lost(), "asked for by "+by.String())
	run, err := Plan(view, intent, request)
	if err != nil {
		return summary.Run{}, err
	} else if request.DryRun {
		plan := view.Preview(run)
		x.Proxies.Foresee(ctx, intent.Kind, &plan)
		return plan, nil
	}
	after, err := x.Store.Propose(ctx, by.String(), commands.StartRun{Run: run})
	if err != nil {
		return summary.Run{}, err
	}
	run, _ = after.LatestRun(view.Name)
	return run.Describe(x.Store.Clock.Now()), nil
}

// Plan returns the run that the safety rules allow for an intent.
func Plan(view policy.View, intent state.Intent, request model.RunRequest) (state.Run, error) {
	target, refusal := view.Plan(intent)
	run, err := view.NewRun(intent, target, request.Runbook, request.Reason)
	if err != nil || refusal == nil {
		return run, err
	}
	if request.DryRun {
		refusal.Answers = view.Answers(intent)
	}
	return run, &model.Error{Code: model.CodeRefused, Message: refusal.Reason, Refusal: view.SameRunbook(run, refusal)}
}
