// Package runs starts runs and carries out their steps on the leader.
package runs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/observe"
	"github.com/failoverd/failoverd/internal/server/peers"
	"github.com/failoverd/failoverd/internal/server/proxies"
	"github.com/failoverd/failoverd/internal/server/scaling"
	"github.com/failoverd/failoverd/internal/server/store"
	"github.com/failoverd/failoverd/runbooks"
	"github.com/failoverd/failoverd/runbooks/executor"
)

// Engine is what a run asks of a service's database.
type Engine interface {
	// Prepare readies a switchover that the safety rules allow. It asks allowed again for as long as it waits.
	Prepare(ctx context.Context, e Execution, allowed func(state.Run, policy.View) error) (string, error)
	// Drain stops the primary's writes for a switchover.
	Drain(ctx context.Context, e Execution) (string, error)
	// CheckPromotable comes before the fence, so that no primary is cut off for a target that could not be promoted.
	CheckPromotable(ctx context.Context, e Execution) error
	// CatchUp lets the target take what it still can, after the fence.
	CatchUp(ctx context.Context, e Execution)
	// Choose says what to promote and how much that loses. While it is patient, it may hold out for a better target.
	// An error means that it should be asked again.
	Choose(ctx context.Context, e Execution, run state.Run, view policy.View, patient bool) (Choice, error)
	// FirstWrite returns once the target, which has the epoch, has committed.
	FirstWrite(ctx context.Context, e Execution) (string, error)
	// Health is how the servers' probes find the database in a place.
	Health(view policy.View, at model.Placement) []Probed
	// AfterRollBack follows the return of a revoked epoch's holder.
	AfterRollBack(ctx context.Context, e Execution, run state.Run)
}

// Choice is the target of a promotion.
type Choice struct {
	Target policy.Target
	// View is what it was chosen by.
	View policy.View
	// Failure ends the step: there is no target, and waiting would bring none.
	Failure error
}

// Probed is the verdict on one target of probes.
type Probed struct {
	Name   string
	Health detector.Health
}

// Drills carries out the runs that are drills.
type Drills interface {
	Step(context.Context, Execution, runbooks.Step) (string, error)
	// Guard watches over a drill while it runs.
	Guard(context.Context, Execution)
}

// Executor starts and carries out runs.
type Executor struct {
	Dir          nodedir.Dir
	Log          *slog.Logger
	Store        *store.Store
	Peers        *peers.Pool
	Observations *observe.Observations
	Scaler       *scaling.Scaler
	Proxies      *proxies.Registry
	Drills       Drills
	Engine       func(model.Service) Engine
	// Revoke is that of this server's own grantor.
	Revoke func(context.Context, api.Request[api.Revocation]) (api.Empty, error)
	// Reach is told as each attempt at a step begins and ends.
	Reach func(ctx context.Context, point string)

	mu sync.Mutex
	// keys holds, by service, the backup key that came with a request to replace its data.
	keys map[model.ServiceName][]byte
}

// runner is an execution with the parts that the built-in steps use.
type runner struct {
	Execution
	executor *Executor
}

func (x *Executor) runner(id model.RunID) runner {
	return runner{Execution{ID: id, Log: x.Log, Store: x.Store, Peers: x.Peers, Observations: x.Observations, Proxies: x.Proxies}, x}
}

func (e runner) engine() Engine {
	current := e.Store.Get()
	run, _ := current.Run(e.ID)
	return e.executor.Engine(current.Topology.Services[run.Service])
}

// AfterRollBack puts back what a run had changed before its revoked epoch was given back to the holder.
func (x *Executor) AfterRollBack(ctx context.Context, run state.Run) {
	x.Engine(x.Store.Get().Topology.Services[run.Service]).AfterRollBack(ctx, x.runner(run.ID).Execution, run)
	x.Scaler.Unscale(ctx, run)
}

// Execute carries a run on until it ends, is superseded or the leadership is lost.
func (x *Executor) Execute(leaderCtx context.Context, id model.RunID) {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cancel := context.WithCancel(leaderCtx)
	defer cancel()
	e := x.runner(id)
	run, _ := e.Look()
	if run.Status != model.RunRunning {
		return
	}
	service := run.Service
	watcher.Go(func() {
		x.Store.UntilService(ctx, service, func(current *state.State) bool {
			run, _ := current.Run(id)
			return run.Status != model.RunRunning
		})
		cancel()
	})
	if run.Drill != nil {
		watcher.Go(func() { x.Drills.Guard(ctx, e.Execution) })
	}
	err := executor.Execute(ctx, run.Runbook, run.Steps, e.act, e.journal)

	end := commands.EndRun{Run: id, Status: model.RunSucceeded}
	run, view := e.Look()
	switch _, failed := errors.AsType[*executor.StepError](err); {
	case run.Status == model.RunAborted:
		// A revoked epoch is scaled back with its rollback.
		if !run.Traits().Delegates && !view.IsRevoked() {
			x.Scaler.Unscale(leaderCtx, run)
		}
		return
	case err != nil && !failed:
		// It is started again, here or on the next leader.
		watch.Sleep(ctx, 4*store.Tick, nil)
		return
	case run.Drill != nil && run.Drill.Aborted:
		end.Status, end.Error = model.RunAborted, run.Drill.Failure
	case run.Drill != nil && run.Drill.Failure != "":
		end.Status, end.Error = model.RunFailed, run.Drill.Failure
	case !failed:
	case run.Promoted, view.IsRevoked(), run.Traits().Delegates, run.Traits().KeepsEpoch:
		end.Status, end.Error = model.RunFailed, err.Error()
	default:
		end.Status, end.Error = model.RunRolledBack, err.Error()
	}
	if _, err := x.Store.Propose(leaderCtx, "", end); err == nil && end.Status == model.RunRolledBack {
		x.Scaler.Unscale(leaderCtx, run)
	}
}

// Run is the leader's loop for the runs that no controller carries: evacuations,
// drills, and the undoing of those that were given up.
func (x *Executor) Run(ctx context.Context) {
	type work struct {
		run  model.RunID
		undo bool
	}
	watch.Each(ctx, &x.Store.Paced, func(current *state.State) (all []work) {
		for _, run := range current.Runs {
			if run.Traits().Delegates && run.Status == model.RunRunning {
				all = append(all, work{run.ID, false})
			} else if run.NeedsUndoing() {
				// An undo waits for the rollback, and for a later run, whose own steps it could otherwise undo halfway.
				if _, moving := current.ActiveRun(run.Service); !moving && !current.Service(run.Service).IsRevoked() {
					all = append(all, work{run.ID, true})
				}
			}
		}
		return all
	}, func(ctx context.Context, w work) {
		for e := x.runner(w.run); ctx.Err() == nil; watch.Sleep(ctx, 4*store.Tick, nil) {
			if run, _ := e.Look(); w.undo {
				_ = executor.Execute(ctx, run.Undoing(), run.Steps, e.act, e.journal) // The next round tries again.
			} else {
				x.Execute(ctx, w.run)
			}
		}
	})
}

func (e runner) journal(ctx context.Context, step runbooks.StepID, progress runbooks.Progress) error {
	const maxDetail = 2000
	progress.Started, progress.Ended = e.Store.Clock.At(progress.Started), e.Store.Clock.At(progress.Ended)
	progress.Detail = fmt.Sprintf("%.*s", maxDetail, progress.Detail)
	_, err := e.Store.Propose(ctx, "", commands.RecordStep{Run: e.ID, Step: step, Progress: progress})
	if err == nil {
		e.logStep(ctx, step, progress)
	}
	return err
}

func (e runner) logStep(ctx context.Context, step runbooks.StepID, progress runbooks.Progress) {
	level, message, took := slog.LevelDebug, "a step is "+string(progress.Status), slog.Attr{}
	switch progress.Status {
	case runbooks.Done:
		level = slog.LevelInfo
	case runbooks.Failed:
		level, message = slog.LevelWarn, "a step has failed"
	}
	if !progress.Ended.IsZero() {
		took = slog.Float64("duration_seconds", progress.Ended.Sub(progress.Started).Round(time.Millisecond).Seconds())
	}
	run, _ := e.Store.Get().Run(e.ID)
	e.Log.Log(ctx, level, message, "service", run.Service, "run", e.ID, "step", step, "attempts", progress.Attempts, "detail",
		progress.Detail, took)
}
