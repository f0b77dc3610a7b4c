package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/server/observe"
	"github.com/failoverd/failoverd/internal/server/runs"
	"github.com/failoverd/failoverd/runbooks"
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

func checkRegion(current *state.State, region model.RegionName) error {
	if _, known := current.Topology.Regions[region]; !known {
		return model.Errorf(model.CodeNotFound, "there is no region %.80q; the regions are: %s",
			region, state.List(slices.Sorted(maps.Keys(current.Topology.Regions))))
	}
	return nil
}

func (a *API) evacuate(ctx context.Context, r api.Request[api.EvacuateRequest]) (summary.Run, error) {
	current, region, request := a.Store.Get(), model.RegionName(r.HTTP.PathValue("region")), r.Body.FailoverRequest
	to := model.RegionName(request.To)
	if err := cmp.Or(checkRegion(current, region), checkRegion(current, cmp.Or(to, region)), runs.CheckReason(request.Reason)); err != nil {
		return summary.Run{}, err
	} else if to == region || request.Runbook != "" {
		return summary.Run{}, model.Errorf(model.CodeInvalid, "an evacuation goes to other regions, by each service's own runbook")
	}
	moves, err := policy.NewView(current, "", a.Store.Clock.Now()).Intent(request)
	if err != nil {
		return summary.Run{}, err
	}
	if moves.Leave = region; r.Body.Switchover {
		if moves.Kind = state.Switchover; request.AcceptDataLoss {
			moves.Overrides = append(slices.DeleteFunc(moves.Overrides, func(rule string) bool { return rule == model.RuleRPO }),
				model.RuleUnlogged)
		}
	}
	run := state.Run{
		Runbook: policy.Evacuation(current, region), Intent: state.Intent{Kind: state.Evacuation}, Moves: &moves,
		From: model.Placement{Region: region}, Planned: model.Placement{Region: to}, To: model.Placement{Region: to},
		Reason: cmp.Or(request.Reason, "asked for by "+r.Caller.String()),
	}
	preview, err := a.previewEvacuation(current, run)
	if err == nil && request.DryRun {
		var surveys sync.WaitGroup
		for i := range preview.Moves {
			surveys.Go(func() { a.Proxies.Foresee(ctx, moves.Kind, &preview.Moves[i]) })
		}
		surveys.Wait()
	}
	if err != nil || request.DryRun {
		return preview, err
	}
	after, err := a.Store.Propose(ctx, r.Caller.String(), commands.StartRun{Run: run})
	if err != nil {
		return summary.Run{}, err
	}
	return after.Runs[len(after.Runs)-1].Describe(a.Store.Clock.Now()), nil
}

// previewEvacuation plans each move. One that is refused holds back only those
// that depend on it, so the whole is refused only if nothing could move.
func (a *API) previewEvacuation(current *state.State, run state.Run) (summary.Run, error) {
	preview, expected := run.Describe(a.Store.Clock.Now()), map[runbooks.StepID]time.Duration{}
	stuck := map[runbooks.StepID]bool{}
	var first error
	for i, step := range run.Runbook.Steps {
		view := a.Observations.View(current, model.ServiceName(step.With.Service))
		move, err := runs.Plan(view, *run.Moves, model.RunRequest{DryRun: true})
		described := view.Preview(move)
		if at := slices.IndexFunc(step.Needs, func(need runbooks.StepID) bool { return stuck[need] }); err == nil && at >= 0 {
			err = fmt.Errorf("it depends on %s", step.Needs[at])
		}
		if stuck[step.ID] = err != nil; err != nil {
			first, described.Error = cmp.Or(first, err), runs.Explain(err).Error()
		} else if preview.Steps[i].Expected = described.Expected; described.Expected != nil {
			expected[step.ID], preview.PastRuns = described.Expected.Std(), preview.PastRuns+described.PastRuns
		}
		preview.Moves = append(preview.Moves, described)
	}
	if len(expected) > 0 && len(expected) == len(stuck) {
		ends := policy.StepEnds(run.Runbook, func(step runbooks.Step) time.Duration { return expected[step.ID] })
		preview.Expected = new(model.Duration(slices.Max(slices.Collect(maps.Values(ends)))))
	}
	if slices.Contains(slices.Collect(maps.Values(stuck)), false) {
		return preview, nil
	}
	if refused, ok := errors.AsType[*model.Error](first); ok && refused.Refusal != nil && refused.Refusal.Command != "" {
		refused.Refusal.Command = policy.Command("--region "+string(run.From.Region), *run.Moves, refused.Refusal.Rule)
	}
	return preview, first
}
