package httpapi

import (
	"context"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/server/peers"
)

// surveyTimeout leaves a forwarded request time to be answered.
const surveyTimeout = forwardWrite - 3*time.Second

func (a *API) adopt(ctx context.Context, r api.Request[api.OwnershipRequest], view policy.View) (summary.OwnershipPlan, error) {
	switch {
	case view.Spec.Database == nil:
		return summary.OwnershipPlan{}, model.Errorf(model.CodeInvalid, "%s has no database section in the topology", view.Name)
	case r.Body.IfEpoch != nil && view.Ownership.Adopted == *r.Body.IfEpoch+1 && !view.Ownership.Released:
		return underWay(view), nil // the same request, sent again
	case view.Ownership.Released && !view.Unmanaged():
		return summary.OwnershipPlan{}, model.Errorf(model.CodeConflict, "%s is still being released; see: drctl status %[1]s", view.Name)
	case !view.Unmanaged():
		return summary.OwnershipPlan{}, model.Errorf(model.CodeConflict, "failoverd already runs the database of %s", view.Name)
	}
	if err := view.Cluster.CheckIdle(view.Name); err != nil {
		return summary.OwnershipPlan{}, err
	}
	command, plan, err := view.PlanAdoption(a.survey(ctx, view))
	if err != nil {
		return plan, err
	}
	if note := a.commitCostNote(ctx, view.Name, view.Spec, plan.Primary); note != "" {
		plan.Changes = append(plan.Changes, model.Change{Kind: model.ChangeNotice, What: note})
	}
	return plan, a.changeOwnership(ctx, r, view, command)
}

func (a *API) release(ctx context.Context, r api.Request[api.OwnershipRequest], view policy.View) (summary.OwnershipPlan, error) {
	if view.Ownership.Released {
		return underWay(view), nil
	}
	command, plan, err := view.PlanRelease(a.survey(ctx, view))
	if err != nil {
		return plan, err
	}
	return plan, a.changeOwnership(ctx, r, view, command)
}

func underWay(view policy.View) summary.OwnershipPlan {
	return summary.OwnershipPlan{
		Service: view.Name, Epoch: view.Epoch, Primary: view.Holder, SystemID: view.SystemID, Changes: []model.Change{},
	}
}

func (a *API) changeOwnership(
	ctx context.Context, r api.Request[api.OwnershipRequest], view policy.View, command commands.Command,
) (err error) {
	if r.Body.IfEpoch != nil && *r.Body.IfEpoch != view.Epoch {
		return model.Errorf(model.CodeConflict, "%s has changed meanwhile, and is in epoch %d", view.Name, view.Epoch)
	}
	if !r.Body.DryRun {
		_, err = a.Store.Propose(ctx, r.Caller.String(), command)
	}
	return err
}

func (a *API) survey(ctx context.Context, view policy.View) policy.Surveys {
	surveys := policy.Surveys{}
	var mu sync.Mutex
	var calls sync.WaitGroup
	for node := range view.Spec.Nodes() {
		calls.Go(func() {
			survey, err := peers.AskAgent[model.Survey](ctx, a.Peers, node, api.RouteNodeSurvey, view.Version, surveyTimeout)
			if model.CodeOf(err) == model.CodeUnavailable {
				return
			} else if err != nil {
				survey.Obstacles = []string{err.Error()}
			}
			mu.Lock()
			defer mu.Unlock()
			surveys[node] = survey
		})
	}
	calls.Wait()
	return surveys
}
