package server

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/runbooks"
)

// execution is this leader's share of a run. Every step first looks in the
// state for what an earlier leader has already done.
type execution struct {
	*server
	id model.RunID
}

// execute carries a run on until it ends, is superseded or the leadership is lost.
func (s *server) execute(leaderCtx context.Context, id model.RunID) {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cancel := context.WithCancel(leaderCtx)
	defer cancel()
	e := execution{s, id}
	run, _ := e.look()
	if run.Status != model.RunRunning {
		return
	}
	service := run.Service
	watcher.Go(func() {
		s.untilService(ctx, service, func(current *state.State) bool {
			run, _ := current.Run(id)
			return run.Status != model.RunRunning
		})
		cancel()
	})
	if run.Drill != nil {
		watcher.Go(func() { e.guardDrill(ctx) })
	}
	err := runbooks.Execute(ctx, run.Runbook, run.Steps, e.act, e.journal)

	end := state.EndRun{Run: id, Status: model.RunSucceeded}
	run, view := e.look()
	switch _, failed := errors.AsType[*runbooks.StepError](err); {
	case run.Status == model.RunAborted:
		// A revoked epoch is scaled back with its rollback.
		if !run.Traits().Delegates && !view.IsRevoked() {
			s.unscale(leaderCtx, run)
		}
		return
	case err != nil && !failed:
		// It is started again, here or on the next leader.
		watch.Sleep(ctx, 4*tick, nil)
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
	if _, err := s.propose(leaderCtx, "", end); err == nil && end.Status == model.RunRolledBack {
		s.unscale(leaderCtx, run)
	}
}

func (e execution) journal(ctx context.Context, step runbooks.StepID, progress runbooks.Progress) error {
	const maxDetail = 2000
	progress.Started, progress.Ended = e.clock.at(progress.Started), e.clock.at(progress.Ended)
	progress.Detail = fmt.Sprintf("%.*s", maxDetail, progress.Detail)
	_, err := e.propose(ctx, "", state.RecordStep{Run: e.id, Step: step, Progress: progress})
	if err == nil {
		e.logStep(ctx, step, progress)
	}
	return err
}

// conduct is the leader's loop for the runs that no steward has: evacuations,
// drills, and the undoing of those that were given up.
func (s *server) conduct(ctx context.Context) {
	type work struct {
		run  model.RunID
		undo bool
	}
	watch.Each(ctx, &s.changes.paced, func(current *state.State) (all []work) {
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
		for e := (execution{s, w.run}); ctx.Err() == nil; watch.Sleep(ctx, 4*tick, nil) {
			if run, _ := e.look(); w.undo {
				_ = runbooks.Execute(ctx, run.Undoing(), run.Steps, e.act, e.journal) // The next round tries again.
			} else {
				s.execute(ctx, w.run)
			}
		}
	})
}

func (e execution) look() (state.Run, policy.View) {
	current := e.state.Get()
	run, _ := current.Run(e.id)
	return run, e.view(current, run.Service)
}

// changed closes soon after the run or its service has.
func (e execution) changed() <-chan struct{} {
	run, _ := e.state.Get().Run(e.id)
	return e.changes.of(run.Service)
}

func (e execution) act(ctx context.Context, step runbooks.Step) (string, error) {
	with := func(do func(context.Context, runbooks.Step) (string, error)) func(context.Context) (string, error) {
		return func(ctx context.Context) (string, error) { return do(ctx, step) }
	}
	action, ok := map[runbooks.Kind]func(context.Context) (string, error){
		runbooks.Revoke: e.revokeEpoch, runbooks.Fence: e.proveFence, runbooks.Promote: e.promote,
		runbooks.FirstWrite: e.firstWrite, runbooks.Scale: e.scaleUp,
		runbooks.DatabaseDNS: e.published(step, e.pointDatabase), runbooks.DNS: e.published(step, e.activate), runbooks.Verify: e.verify,
		runbooks.Prepare: e.prepare, runbooks.Drain: e.drain, runbooks.ScaleDown: e.scaleDown,
		runbooks.Restore: with(e.restore), runbooks.Backup: with(e.backUp), runbooks.Restart: e.restartNodes,
		runbooks.Approval: with(e.awaitApproval), runbooks.Wait: with(e.wait), runbooks.Notify: with(e.notify),
		runbooks.HTTP: with(e.reachOut), runbooks.SQL: with(e.reachOut), runbooks.Command: with(e.reachOut),
		runbooks.Call: with(e.call), runbooks.Drill: with(e.drill),
	}[step.Kind]
	if !ok {
		return "", runbooks.Permanent(fmt.Errorf("this server does not know steps of the kind %q; upgrade it", step.Kind))
	}
	e.host.Reach(ctx, "before-"+string(step.Kind))
	detail, err := action(ctx)
	if err == nil {
		e.host.Reach(ctx, "after-"+string(step.Kind))
		return detail, nil
	}
	e.host.Reach(ctx, "failed-"+string(step.Kind))
	if code := model.CodeOf(err); code == model.CodeConflict || code == model.CodeNotFound {
		// The state machine has refused.
		err = runbooks.Permanent(err)
	}
	return detail, err
}

// await calls check as things change until it has no objection. After patience,
// or when ctx ends, the last objection is the step's failure.
func (e execution) await(ctx context.Context, patience time.Duration, check func(state.Run, policy.View) error) error {
	for began := time.Now(); ; {
		changed := e.changed()
		err := check(e.look())
		if err == nil {
			return nil
		}
		if (patience > 0 && time.Since(began) > patience) || !watch.Sleep(ctx, tick, changed) {
			return runbooks.Permanent(err)
		}
	}
}
