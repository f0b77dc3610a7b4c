package httpapi

import (
	"context"
	"errors"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/server/observe"
)

func (a *API) failover(ctx context.Context, r api.Request[model.FailoverRequest], view policy.View) (summary.Run, error) {
	intent, err := view.Intent(r.Body)
	if err != nil {
		return summary.Run{}, err
	}
	if r.Body.DryRun {
		view = a.Observations.WithFreshHazards(ctx, view, time.Second)
	}
	return a.Executor.Start(ctx, view, r.Caller, intent, r.Body.RunRequest)
}

func (a *API) switchover(ctx context.Context, r api.Request[api.SwitchoverRequest], view policy.View) (summary.Run, error) {
	if _, err := view.Intent(model.FailoverRequest{To: r.Body.To}); err != nil {
		return summary.Run{}, err
	}
	intent := policy.SwitchoverTo(r.Body.To, r.Body.AcceptDataLoss)
	view = a.Observations.WithFreshHazards(ctx, view, observe.PlanPatience)
	request, at := r.Body.RunRequest, r.Body.At
	if at.IsZero() {
		return a.Executor.Start(ctx, view, r.Caller, intent, request)
	} else if at.Before(view.Now) {
		return summary.Run{}, model.Errorf(model.CodeInvalid, "%s has passed; it is now %s",
			at.UTC().Format(time.RFC3339), view.Now.UTC().Format(time.RFC3339))
	} else if at.After(view.Now.AddDate(1, 0, 0)) {
		return summary.Run{}, model.Errorf(model.CodeInvalid, "at is %s; expected a moment within a year", at.Format(time.RFC3339))
	}
	if request.Runbook != "" {
		return summary.Run{}, model.Errorf(model.CodeInvalid, "a scheduled switchover uses the service's own runbook")
	}
	request.DryRun = true
	plan, err := a.Executor.Start(ctx, view, r.Caller, intent, request)
	if refusal, ok := errors.AsType[*model.Error](err); ok && refusal.Refusal != nil && refusal.Refusal.Rule == model.RuleUnlogged {
		refusal.Refusal.Command += " --at " + at.UTC().Format(time.RFC3339)
	} else if err == nil && !r.Body.DryRun {
		scheduled := &model.Scheduled{
			At: at.UTC(), To: r.Body.To, By: r.Caller.String(), Reason: request.Reason, AcceptDataLoss: r.Body.AcceptDataLoss,
		}
		_, err = a.Store.Propose(ctx, r.Caller.String(), commands.Schedule{Service: view.Name, Switchover: scheduled})
	}
	return plan, err
}

func (a *API) unschedule(ctx context.Context, r api.Request[api.Empty], view policy.View) (api.Empty, error) {
	_, err := a.Store.Propose(ctx, r.Caller.String(), commands.Schedule{Service: view.Name, Why: "cancelled"})
	return api.Empty{}, err
}

func (a *API) restart(ctx context.Context, r api.Request[model.RunRequest], view policy.View) (summary.Run, error) {
	if view.SystemID == "" {
		return summary.Run{}, model.Errorf(model.CodeInvalid, "%s has no database to restart", view.Name)
	}
	return a.Executor.Start(ctx, view, r.Caller, state.Intent{Kind: state.Restart}, r.Body)
}
