package server

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
)

// gatherPatience is how long a target may take to get the rest of the log from another standby.
const gatherPatience = 3 * time.Second

// promote chooses the target now that the old primary can add nothing more.
func (e execution) promote(ctx context.Context) (string, error) {
	run, _ := e.look()
	if !run.Promoted {
		var target policy.Target
		var unprotected model.Unprotected
		var missed error
		e.awaitCatchUp(ctx)
		began := time.Now()
		err := e.await(ctx, gatherPatience+rulePatience, func(run state.Run, view policy.View) (err error) {
			switch {
			case run.Restores():
				var refusal *model.Refusal
				target, refusal = view.Restored(run)
				err = refused(refusal)
			case view.Spec.Managed != nil:
				var refusal *model.Refusal
				target, refusal = view.RecheckReplica(run)
				err = refused(refusal)
			case run.Traits().Drains && view.Spec.Database != nil:
				// It has had its patience, so its failure ends the step.
				waiting, cancel := context.WithTimeout(ctx, gatherPatience+rulePatience)
				defer cancel()
				target, view, missed = e.awaitDrained(waiting, run.Planned.Node)
			default:
				target, err = e.compare(ctx, run, view, time.Since(began) < gatherPatience)
			}
			unprotected = view.AtRisk(run.Intent)
			return err
		})
		if err := cmp.Or(missed, err); err != nil {
			return "", err
		}
		if _, err := e.propose(ctx, "", state.Grant{
			Service: run.Service, Epoch: run.Epoch, Run: e.id,
			To: target.Placement, Replayed: target.Replayed, LossBound: target.LossBound, Shutdown: target.Shutdown,
			Unprotected: unprotected,
		}); err != nil && model.CodeOf(err) != model.CodeConflict {
			return "", err
		} else if run, _ = e.look(); !run.Promoted {
			return "", err
		}
	}
	detail := fmt.Sprintf("%s has epoch %d", state.Name(run.To), run.Epoch+1)
	if run.LossBound != nil && *run.LossBound > 0 {
		detail += fmt.Sprintf("; at most %s of writes are lost", run.LossBound.Std().Round(time.Millisecond))
	}
	if !run.Unprotected.IsZero() {
		detail += "; not protected: " + run.Unprotected.String()
	}
	return detail, nil
}

// compare looks at the standbys afresh. While it is patient, a target that is
// behind another standby is made to follow that one.
func (e execution) compare(ctx context.Context, run state.Run, view policy.View, patient bool) (policy.Target, error) {
	e.inspect(ctx, view, slices.DeleteFunc(view.Spec.NodeNames(), func(node model.MemberName) bool {
		return node == view.Holder || view.Reports[node].Phase != model.PhaseStandby
	})...)
	if !patient {
		target, refusal := view.ChooseNow(run.Intent)
		return target, cmp.Or(refused(refusal), needsData(target))
	}
	target, refusal := view.Choose(run.Intent)
	if refusal != nil || target.Donor == "" {
		return target, cmp.Or(refused(refusal), needsData(target))
	}
	if view.Source != target.Donor {
		if _, err := e.propose(ctx, "", state.FollowDonor{Run: e.id, Source: target.Donor}); err != nil {
			return target, err
		}
	}
	return target, fmt.Errorf("%s lacks log that %s has", target.Node, target.Donor)
}

func needsData(target policy.Target) error {
	if target.Cold {
		return fmt.Errorf("only %s is left, and this run has restored nothing there", target.Node)
	}
	return nil
}

// inspect replaces nodes' reports in the view with ones made from now on, and
// drops those that give none.
func (e execution) inspect(ctx context.Context, view policy.View, nodes ...model.MemberName) {
	reports := make([]model.Report, len(nodes))
	var calls sync.WaitGroup
	for i, node := range nodes {
		calls.Go(func() {
			reports[i], _ = askAgent[model.Report](ctx, e.server, node, api.RouteInspect, api.Empty{}, api.Freshness)
		})
	}
	calls.Wait()
	for i, node := range nodes {
		if view.Reports[node] = reports[i]; !view.Cluster.Admitted(node, reports[i].Incarnation) {
			delete(view.Reports, node)
		}
	}
}
