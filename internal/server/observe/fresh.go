package observe

import (
	"context"
	"errors"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/peers"
)

// Inspect replaces nodes' reports in the view with ones made from now on, and
// drops those that give none.
func (o *Observations) Inspect(ctx context.Context, view policy.View, nodes ...model.MemberName) {
	reports := watch.AtOnce(nodes, func(_ int, node model.MemberName) model.Report {
		report, _ := peers.AskAgent[model.Report](ctx, o.Peers, node, api.RouteInspect, api.Empty{}, api.Freshness)
		return report
	})
	for i, node := range nodes {
		if view.Reports[node] = reports[i]; !view.Cluster.Admitted(node, reports[i].Incarnation) {
			delete(view.Reports, node)
		}
	}
}

// PlanPatience is how long a plan waits for a fresh look, before it goes by the primary's last one.
const PlanPatience = 3 * time.Second

// AskHazards has the primary look for unlogged data now, and puts the answer in the view.
func (o *Observations) AskHazards(ctx context.Context, view policy.View, patience time.Duration) error {
	order := api.FactsOrder{Service: view.Name, OnlyHazards: true}
	facts, err := peers.AskAgent[summary.Facts](ctx, o.Peers, view.Holder, api.RouteNodeFacts, order, patience)
	if report, heard := view.Report(view.Holder); heard && facts.Hazards != nil {
		report.Hazards = facts.Hazards
		view.Reports[view.Holder] = report
	}
	if err == nil && facts.Error != "" {
		err = errors.New(facts.Error)
	}
	return err
}

// WithFreshHazards returns the view with what a primary that is well finds now, if it answers in time.
func (o *Observations) WithFreshHazards(ctx context.Context, view policy.View, patience time.Duration) policy.View {
	if report, _ := view.Report(view.Holder); report.Phase == model.PhasePrimary && view.Lost() == "" {
		_ = o.AskHazards(ctx, view, patience) // A switchover asks again, and insists, before it stops the primary.
	}
	return view
}
