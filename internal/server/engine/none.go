package engine

import (
	"context"
	"fmt"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/server/runs"
	"github.com/failoverd/failoverd/runbooks"
)

const noDatabase = "there is no database"

// none is the engine of a service with no database. The others embed it for what they need not do.
type none struct{}

func (none) Prepare(context.Context, runs.Execution, func(state.Run, policy.View) error) (string, error) {
	return runs.Allowed, nil
}

func (none) Choose(ctx context.Context, e runs.Execution, run state.Run, view policy.View, patient bool) (runs.Choice, error) {
	target, err := compare(ctx, e, run, view, patient)
	return runs.Choice{Target: target, View: view}, err
}

func (none) FirstWrite(ctx context.Context, e runs.Execution) (string, error) {
	return noDatabase, awaitWriting(ctx, e)
}

func (none) Rehearse(context.Context, runs.Execution, runbooks.Step) (string, error) {
	return noDatabase, nil
}

func (none) Drain(context.Context, runs.Execution) (string, error)    { return noDatabase, nil }
func (none) CheckPromotable(context.Context, runs.Execution) error    { return nil }
func (none) CatchUp(context.Context, runs.Execution)                  {}
func (none) AfterRollBack(context.Context, runs.Execution, state.Run) {}
func (none) Health(policy.View, model.Placement) []runs.Probed        { return nil }
func (none) Checks(context.Context, policy.View) []func() error       { return nil }

// awaitWriting waits for the state to say that the target serves.
func awaitWriting(ctx context.Context, e runs.Execution) error {
	return e.Await(ctx, 0, func(run state.Run, view policy.View) error {
		report, heard := view.Report(run.To.Node)
		switch {
		case view.IsRevoked():
			return fmt.Errorf("epoch %d of %s is revoked", view.Epoch, run.To.Node)
		case view.Writing:
			return nil
		case !heard:
			return fmt.Errorf("%s does not report", run.To.Node)
		default:
			return fmt.Errorf("%s is %s: %s", run.To.Node, report.Phase, report.Detail)
		}
	})
}
