package drills

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy/scheduler"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/assess"
	"github.com/failoverd/failoverd/internal/server/engine"
	"github.com/failoverd/failoverd/internal/server/observe"
	"github.com/failoverd/failoverd/internal/server/runs"
	"github.com/failoverd/failoverd/internal/server/scaling"
	"github.com/failoverd/failoverd/internal/server/store"
)

// Runner is the leader's part in drills: it starts them and does their steps.
type Runner struct {
	Store        *store.Store
	Observations *observe.Observations
	Executor     *runs.Executor
	Engines      *engine.Set
	Scaler       *scaling.Scaler
	Assessor     *assess.Assessor
}

// drillRun is an execution with the parts that a drill's steps use.
type drillRun struct {
	runs.Execution
	drills *Runner
}

// drillGrace is how late a scheduled drill may start. People chose its time.
const drillGrace = 5 * time.Minute

func (d *Runner) plan(ctx context.Context, current *state.State, name model.DrillName, reason string) (state.Run, error) {
	spec, known := current.Topology.Drills[name]
	if !known {
		return state.Run{}, model.Errorf(model.CodeNotFound, "there is no drill %.80q; the drills are: %s",
			name, state.List(current.Topology.DrillNames()))
	}
	if other, active := current.ActiveDrill(); active {
		return state.Run{}, model.Errorf(model.CodeConflict, "%s, and only one runs at a time; see: drctl run show %d",
			other.Doing(), other.ID)
	}
	run, err := Plan(d.Observations.WithFreshHazards(ctx, d.Observations.View(current, spec.Service), observe.PlanPatience), name,
		d.Observations.ServersUp(current))
	if err != nil {
		return run, err
	}
	if run.Reason = reason; spec.Kind.OnScratch() {
		return run, nil
	}
	for _, service := range current.Topology.ServiceNames() {
		run.ID = math.MaxUint64 // No run has started since.
		if incident := Incident(run, d.Observations.View(current, service)); incident != "" {
			refusal := &model.Refusal{Rule: RuleSteadyState, Reason: "there is a real incident", Details: []string{incident}}
			return run, &model.Error{Code: model.CodeRefused, Message: refusal.Reason, Refusal: refusal}
		}
	}
	run.ID = 0
	return run, nil
}

// Start answers a person's request for a drill.
func (d *Runner) Start(ctx context.Context, r api.Request[api.DrillRequest]) (summary.Run, error) {
	current, name, by := d.Store.Get(), model.DrillName(r.HTTP.PathValue("drill")), r.Caller.String()
	if last, active := current.ActiveDrill(); active && last.Drill.Name == name && last.By == by && last.Epoch == r.Body.IfEpoch &&
		!r.Body.DryRun {
		return last.Describe(d.Store.Clock.Now()), nil // the same request, sent again
	}
	run, err := d.plan(ctx, current, name, cmp.Or(r.Body.Reason, "asked for by "+by))
	switch err := cmp.Or(err, runs.CheckReason(r.Body.Reason)); {
	case err != nil:
		return summary.Run{}, err
	case r.Body.DryRun:
		plan := run.Describe(d.Store.Clock.Now())
		d.Executor.Proxies.Foresee(ctx, intentOf(run.Drill.Spec).Kind, &plan)
		return plan, nil
	case r.Body.IfEpoch != 0 && r.Body.IfEpoch != run.Epoch:
		return summary.Run{}, model.Errorf(model.CodeConflict, "%s has moved meanwhile, to %s", run.Service, state.Name(run.From))
	}
	if err := Consent(&run, r.Body.AcceptDataLoss); err != nil {
		return summary.Run{}, err
	}
	after, err := d.Store.Propose(ctx, by, commands.StartDrill{Run: run})
	if err != nil {
		return summary.Run{}, err
	}
	run, _ = after.ActiveDrill()
	return run.Describe(d.Store.Clock.Now()), nil
}

// Run is the leader's loop that starts each drill when it is due.
func (d *Runner) Run(ctx context.Context) {
	for watch.Sleep(ctx, 500*time.Millisecond, nil) {
		for _, name := range d.Store.Get().Topology.DrillNames() {
			current, now := d.Store.Get(), d.Store.Clock.Now()
			due := current.Topology.Drills[name].Schedule.Next(current.Drilled[name])
			if due.IsZero() || due.After(now) {
				continue
			}
			run, err := d.plan(ctx, current, name, "due at "+due.UTC().Format(time.DateTime+" UTC"))
			if err == nil {
				err = Consent(&run, false)
			}
			var command commands.Command = commands.StartDrill{Run: run, Due: due}
			if now.Sub(due) > drillGrace {
				command = commands.SkipDrill{
					Name: name, Due: due, Why: runs.Explain(cmp.Or(err, fmt.Errorf("it could not start within %s", drillGrace))).Error(),
				}
			} else if err != nil {
				continue
			}
			_, _ = d.Store.Propose(ctx, scheduler.BySchedule, command) // The next round tries again.
		}
	}
}
