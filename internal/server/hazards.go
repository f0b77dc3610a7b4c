package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/runbooks"
)

// planPatience is how long a plan waits for a fresh look, before it goes by the primary's last one.
const planPatience = 3 * time.Second

// askHazards has the primary look for unlogged data now, and puts the answer in the view.
func (s *server) askHazards(ctx context.Context, view policy.View, patience time.Duration) error {
	order := api.FactsOrder{Service: view.Name, OnlyHazards: true}
	facts, err := askAgent[model.Facts](ctx, s, view.Holder, api.RouteNodeFacts, order, patience)
	if report, heard := view.Report(view.Holder); heard && facts.Hazards != nil {
		report.Hazards = facts.Hazards
		view.Reports[view.Holder] = report
	}
	if err == nil && facts.Error != "" {
		err = errors.New(facts.Error)
	}
	return err
}

// withFreshHazards returns the view with what a primary that is well finds now, if it answers in time.
func (s *server) withFreshHazards(ctx context.Context, view policy.View, patience time.Duration) policy.View {
	if report, _ := view.Report(view.Holder); report.Phase == model.PhasePrimary && view.Lost() == "" {
		_ = s.askHazards(ctx, view, patience) // A switchover asks again, and insists, before it stops the primary.
	}
	return view
}

// checkUnlogged is a switchover's last look at the running primary. With consent, it only learns what to name.
func (e execution) checkUnlogged(ctx context.Context, run state.Run, view policy.View) error {
	if view.MayEmptyUnlogged(run.Intent) {
		e.withFreshHazards(ctx, view, planPatience)
		return nil
	}
	if _, heard := view.Report(view.Holder); !heard {
		return fmt.Errorf("the agent of %s does not report", view.Holder)
	} else if err := e.askHazards(ctx, view, api.FactsWait); err != nil {
		return fmt.Errorf("cannot tell whether %s has unlogged data, which the move would empty: %w", view.Holder, err)
	} else if refusal := view.SameRunbook(run, view.AskUnlogged(run.Intent)); refusal != nil {
		return runbooks.Permanent(fmt.Errorf("%w; to go ahead: %s", refused(refusal), refusal.Command))
	}
	return nil
}
