package httpapi

import (
	"cmp"
	"context"
	"slices"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/server/runs"
	"github.com/failoverd/failoverd/internal/server/store"
)

func (a *API) retry(ctx context.Context, r api.Request[api.Empty]) (summary.Run, error) {
	run, err := changeRun(ctx, a, r, "", func(id model.RunID) commands.Command { return commands.RetryRun{Run: id} })
	if latest, ok := a.Store.Get().LatestRun(run.Service); err == nil && ok && run.Status != model.RunRunning {
		// A stranded run is finished under a new number.
		run = latest.Describe(a.Store.Clock.Now())
	}
	return run, err
}

func (a *API) approve(ctx context.Context, r api.Request[api.Decision]) (summary.Run, error) {
	return changeRun(ctx, a, r, r.Body.Reason,
		func(id model.RunID) commands.Command { return commands.Approve{Run: id, Reason: r.Body.Reason} })
}

func (a *API) abort(ctx context.Context, r api.Request[api.Decision]) (summary.Run, error) {
	return changeRun(ctx, a, r, r.Body.Reason,
		func(id model.RunID) commands.Command { return commands.AbortRun{Run: id, Reason: r.Body.Reason} })
}

// changeRun commits a command on the run that a request's path names.
func changeRun[In any](
	ctx context.Context, a *API, r api.Request[In], reason string, command func(model.RunID) commands.Command,
) (summary.Run, error) {
	id, err := runID(r)
	if err := cmp.Or(err, runs.CheckReason(reason)); err != nil {
		return summary.Run{}, err
	}
	after, err := a.Store.Propose(ctx, r.Caller.String(), command(id))
	if err != nil {
		return summary.Run{}, err
	}
	run, _ := after.Run(id)
	return run.Describe(a.Store.Clock.Now()), nil
}

func (a *API) pause(ctx context.Context, r api.Request[api.PauseRequest]) (api.Empty, error) {
	current := a.Store.Get()
	if _, ok := current.Topology.Services[r.Body.Service]; r.Body.Service != "" && !ok {
		return api.Empty{}, store.NoSuchService(current, r.Body.Service)
	}
	var command commands.Command = commands.Pause{Service: r.Body.Service, Paused: r.Body.Paused, Reason: r.Body.Reason}
	err := runs.CheckReason(r.Body.Reason)
	if region := r.Body.Region; region != "" && (r.Body.Paused || r.Body.Service != "") {
		err = model.Errorf(model.CodeInvalid, "a region can only be resumed, and for all services")
	} else if region != "" {
		command, err = commands.ReturnRegion{Region: region}, cmp.Or(err, checkRegion(current, region))
	}
	if err == nil {
		_, err = a.Store.Propose(ctx, r.Caller.String(), command)
	}
	return api.Empty{}, err
}

func (a *API) takeFault(ctx context.Context, r api.Request[api.FaultOrder]) (api.Empty, error) {
	if !r.Body.End && !slices.Contains(a.Store.Get().Topology.Services[r.Body.Service].AllowFaults, r.Body.Fault.Kind) {
		return api.Empty{}, model.Errorf(model.CodeConflict, "%s does not allow the fault %s", r.Body.Service, r.Body.Fault.Kind)
	}
	return api.Empty{}, a.Faults.Order(ctx, r.Body)
}
