package server

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/policy"
	"github.com/failoverd/failoverd/internal/state"
	"github.com/failoverd/failoverd/internal/watch"
	"github.com/failoverd/failoverd/runbooks"
)

// execution is this leader's share of a run. Every step first looks in the
// state for what an earlier leader has already done.
type execution struct {
	*server
	id api.RunID
}

// execute carries a run on until it ends, is superseded or the leadership is lost.
func (s *server) execute(leaderCtx context.Context, id api.RunID) {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cancel := context.WithCancel(leaderCtx)
	defer cancel()
	watcher.Go(func() {
		_, _ = s.state.Until(ctx, func(current *state.State) bool {
			run, _ := current.Run(id)
			return run.Status != api.RunRunning
		})
		cancel()
	})
	e := execution{s, id}
	run, _ := e.look()
	if run.Status != api.RunRunning {
		return
	}
	err := runbooks.Execute(ctx, run.Runbook, run.Steps, e.act, func(ctx context.Context, step runbooks.StepID, progress runbooks.Progress) error {
		progress.Started, progress.Ended = s.clock.at(progress.Started), s.clock.at(progress.Ended)
		_, err := s.propose(ctx, "", state.RecordStep{Run: id, Step: step, Progress: progress})
		return err
	})
	end := state.EndRun{Run: id, Status: api.RunSucceeded}
	run, view := e.look()
	if _, failed := errors.AsType[*runbooks.StepError](err); failed {
		end.Status, end.Error = api.RunFailed, err.Error()
		if !run.Promoted && !view.IsRevoked() && run.Intent.Purpose != state.Restart {
			end.Status = api.RunRolledBack
		}
	} else if err != nil {
		// The steward starts it again, here or on the next leader.
		watch.Sleep(ctx, 4*tick, nil)
		return
	}
	if _, err := s.propose(leaderCtx, "", end); err == nil && end.Status == api.RunRolledBack {
		s.unscale(leaderCtx, run)
	}
}

func (e execution) look() (state.Run, policy.View) {
	current := e.state.Get()
	run, _ := current.Run(e.id)
	return run, e.view(current, run.Service)
}

func (e execution) act(ctx context.Context, step runbooks.Step) (string, error) {
	action, ok := map[runbooks.Kind]func(context.Context) (string, error){
		runbooks.Revoke: e.revokeEpoch, runbooks.Fence: e.proveFence, runbooks.Promote: e.promote,
		runbooks.FirstWrite: e.firstWrite, runbooks.Scale: e.scaleUp,
		runbooks.DatabaseDNS: e.pointDatabase, runbooks.DNS: e.activate, runbooks.Verify: e.verify,
		runbooks.Prepare: e.prepare, runbooks.Drain: e.drain, runbooks.ScaleDown: e.scaleDown,
		runbooks.Restore: e.restore, runbooks.Backup: e.backUp, runbooks.Restart: e.restartNodes,
	}[step.Kind]
	if !ok {
		return "", runbooks.Permanent(fmt.Errorf("this server does not know steps of the kind %q; upgrade it", step.Kind))
	}
	failpoint("before-" + string(step.Kind))
	detail, err := action(ctx)
	if err == nil {
		failpoint("after-" + string(step.Kind))
	} else if code := api.CodeOf(err); code == api.CodeConflict || code == api.CodeNotFound {
		// The state machine has refused.
		err = runbooks.Permanent(err)
	}
	return detail, err
}

// await calls check as things change until it has no objection. After patience,
// or when ctx ends, the last objection is the step's failure.
func (e execution) await(ctx context.Context, patience time.Duration, check func(state.Run, policy.View) error) error {
	for began := time.Now(); ; {
		_, changed := e.state.Watch()
		err := check(e.look())
		if err == nil {
			return nil
		}
		if (patience > 0 && time.Since(began) > patience) || !watch.Sleep(ctx, tick, changed) {
			return runbooks.Permanent(err)
		}
	}
}
