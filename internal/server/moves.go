package server

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
)

func (s *server) failover(ctx context.Context, r api.Request[model.FailoverRequest]) (model.Run, error) {
	view, err := serviceView(s, r)
	if err != nil {
		return model.Run{}, err
	}
	intent, err := view.Intent(r.Body)
	if err != nil {
		return model.Run{}, err
	}
	if r.Body.DryRun {
		view = s.withFreshHazards(ctx, view, time.Second)
	}
	return s.startRun(ctx, view, r.Caller, intent, r.Body.RunRequest)
}

func (s *server) switchover(ctx context.Context, r api.Request[api.SwitchoverRequest]) (model.Run, error) {
	view, err := serviceView(s, r)
	if err != nil {
		return model.Run{}, err
	}
	if _, err := view.Intent(model.FailoverRequest{To: r.Body.To}); err != nil {
		return model.Run{}, err
	}
	intent := policy.SwitchoverTo(r.Body.To, r.Body.AcceptDataLoss)
	view = s.withFreshHazards(ctx, view, planPatience)
	request, at := r.Body.RunRequest, r.Body.At
	if at.IsZero() {
		return s.startRun(ctx, view, r.Caller, intent, request)
	} else if at.Before(view.Now) {
		return model.Run{}, model.Errorf(model.CodeInvalid, "%s has passed; it is now %s", at.UTC().Format(time.RFC3339), view.Now.UTC().Format(time.RFC3339))
	} else if at.After(view.Now.AddDate(1, 0, 0)) {
		return model.Run{}, model.Errorf(model.CodeInvalid, "at is %s; expected a moment within a year", at.Format(time.RFC3339))
	}
	if request.Runbook != "" {
		return model.Run{}, model.Errorf(model.CodeInvalid, "a scheduled switchover uses the service's own runbook")
	}
	request.DryRun = true
	plan, err := s.startRun(ctx, view, r.Caller, intent, request)
	if refusal, ok := errors.AsType[*model.Error](err); ok && refusal.Refusal != nil && refusal.Refusal.Rule == model.RuleUnlogged {
		refusal.Refusal.Command += " --at " + at.UTC().Format(time.RFC3339)
	} else if err == nil && !r.Body.DryRun {
		scheduled := &model.Scheduled{At: at.UTC(), To: r.Body.To, By: r.Caller.String(), Reason: request.Reason, AcceptDataLoss: r.Body.AcceptDataLoss}
		_, err = s.propose(ctx, r.Caller.String(), state.Schedule{Service: view.Name, Switchover: scheduled})
	}
	return plan, err
}

func (s *server) unschedule(ctx context.Context, r api.Request[api.Empty]) (api.Empty, error) {
	view, err := serviceView(s, r)
	if err == nil {
		_, err = s.propose(ctx, r.Caller.String(), state.Schedule{Service: view.Name, Why: "cancelled"})
	}
	return api.Empty{}, err
}

func (s *server) restart(ctx context.Context, r api.Request[model.RunRequest]) (model.Run, error) {
	view, err := serviceView(s, r)
	if err != nil {
		return model.Run{}, err
	} else if view.SystemID == "" {
		return model.Run{}, model.Errorf(model.CodeInvalid, "%s has no database to restart", view.Name)
	}
	return s.startRun(ctx, view, r.Caller, state.Intent{Kind: state.Restart}, r.Body)
}

// startRun puts a person's intent to the safety rules and starts its run.
func (s *server) startRun(ctx context.Context, view policy.View, by model.Identity, intent state.Intent, request model.RunRequest) (model.Run, error) {
	if err := checkReason(request.Reason); err != nil {
		return model.Run{}, err
	}
	last, ran := view.Cluster.LatestRun(view.Name)
	switch {
	case ran && last.Epoch == request.IfEpoch && last.By == by.String() && !request.DryRun && (last.Status == model.RunRunning || last.Promoted) &&
		last.Intent.Kind == intent.Kind && last.Intent.To == intent.To && last.Intent.Moment() == intent.Moment() &&
		last.Intent.AssumesFenced() == intent.AssumesFenced():
		return last.Describe(view.Now), nil // the same request, sent again
	case last.Status == model.RunRunning && !last.YieldsTo(view.Service, intent):
		return model.Run{}, model.Errorf(model.CodeConflict, "%s already; see: drctl run show %d", last.Doing(), last.ID)
	case request.IfEpoch != 0 && request.IfEpoch != view.Epoch:
		return model.Run{}, model.Errorf(model.CodeConflict, "%s has moved meanwhile, to %s in epoch %d", view.Name, state.Name(view.Here()), view.Epoch)
	}
	request.Reason = cmp.Or(request.Reason, view.Lost(), "asked for by "+by.String())
	run, err := plan(view, intent, request)
	if err != nil {
		return model.Run{}, err
	} else if request.DryRun {
		return view.Preview(run), nil
	}
	after, err := s.propose(ctx, by.String(), state.StartRun{Run: run})
	if err != nil {
		return model.Run{}, err
	}
	run, _ = after.LatestRun(view.Name)
	return run.Describe(s.clock.now()), nil
}

// plan returns the run that the safety rules allow for an intent.
func plan(view policy.View, intent state.Intent, request model.RunRequest) (state.Run, error) {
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
