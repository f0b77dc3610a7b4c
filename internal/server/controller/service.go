package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/policy/monitor"
	"github.com/failoverd/failoverd/internal/core/policy/scheduler"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/store"
)

const (
	// settle is how long a state must last to be worth an event.
	settle = time.Second
	// runPause keeps automatic runs that fail at once from filling the history.
	runPause = 5 * time.Second
)

// serviceLoop is the leader's loop for one service.
type serviceLoop struct {
	*Controller
	service model.ServiceName
	// jobs are the run and the rollback in progress, which end with their context.
	jobs       sync.WaitGroup
	running    model.RunID
	runEnded   <-chan struct{}
	rollingEnd <-chan struct{}

	seen  model.ServiceState
	since time.Time
	// leavingSince is since when the service has had a reason to leave its region in leavingIn.
	leavingSince time.Time
	leavingIn    fencing.Epoch
}

func (l *serviceLoop) run(ctx context.Context) {
	defer l.jobs.Wait()
	// A new leader's first look could be at observations that are still coming in.
	l.since, l.leavingSince = l.Store.Clock.Now().Add(api.Freshness), time.Now()
	for ctx.Err() == nil {
		current, changed := l.Store.WatchService(l.service)
		observed := l.Observations.Changed(l.service)
		if _, exists := current.Topology.Services[l.service]; exists {
			if command, by := l.decide(ctx, l.Observations.View(current, l.service)); command != nil {
				if _, err := l.Store.Propose(ctx, by, command); err != nil && ctx.Err() == nil {
					l.Log.Warn("a change was not made", "service", l.service, "error", err)
					watch.Sleep(ctx, 4*store.Tick, nil)
				}
			}
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-observed:
		}
	}
}

func busy(done <-chan struct{}) bool {
	select {
	case <-done:
		return false
	default:
		return done != nil
	}
}

func (l *serviceLoop) spawn(job func()) <-chan struct{} {
	done := make(chan struct{})
	l.jobs.Go(func() { defer close(done); job() })
	return done
}

// decide starts the work that the view calls for, and returns what to commit next.
func (l *serviceLoop) decide(ctx context.Context, view policy.View) (command commands.Command, by string) {
	run, active := view.Cluster.ActiveRun(l.service)
	if active && (run.ID != l.running || !busy(l.runEnded)) {
		l.running, l.runEnded = run.ID, l.spawn(func() { l.Executor.Execute(ctx, run.ID) })
	}
	if command := view.Reconcile(); command != nil {
		return command, ""
	}
	if view.ShouldRollBack() {
		if !busy(l.rollingEnd) {
			l.rollingEnd = l.spawn(func() { l.rollBack(ctx, view) })
		}
		return l.note(view), ""
	}
	justFailed := run.Traits().Unplanned && !run.Promoted && !run.Ended.IsZero() && view.Now.Sub(run.Ended).Abs() < runPause
	if lost := view.Lost(); lost != "" && (!active || run.YieldsTo(view.Service, state.Intent{Automatic: true})) && !justFailed {
		intent := state.Intent{Automatic: true}
		if target, refusal := view.Plan(intent); refusal == nil {
			return OwnRun(view, intent, target, lost), scheduler.Automatic
		}
	}
	if command, by := l.planned(view, active); command != nil {
		return command, by
	}
	return l.note(view), ""
}

// planned returns a switchover that is scheduled, or that a stopped agent or leave_after calls for.
func (l *serviceLoop) planned(view policy.View, active bool) (command commands.Command, by string) {
	if intent, target, drop := view.DueSwitchover(); target != nil {
		start := OwnRun(view, intent, *target, cmp.Or(view.Scheduled.Reason, "scheduled by "+view.Scheduled.By))
		start.Scheduled = true
		return start, view.Scheduled.By
	} else if drop != nil {
		return drop, scheduler.BySchedule
	}
	if intent, target, obstacle := view.Handover(); obstacle == "" {
		return OwnRun(view, intent, target, fmt.Sprintf("the agent of %s has been stopped", view.Holder)), scheduler.Automatic
	}
	why, after := view.ReasonToLeave(), view.Spec.Failover.LeaveAfter
	if why == "" || active || l.leavingIn != view.Epoch {
		l.leavingSince, l.leavingIn = time.Now(), view.Epoch
	} else if time.Since(l.leavingSince) >= after.Std() {
		intent := state.Intent{Kind: state.Switchover, Automatic: true}
		if target, refusal := view.Plan(intent); refusal == nil {
			return OwnRun(view, intent, target, fmt.Sprintf("for %s, %s", after, why)), scheduler.Automatic
		}
	}
	return nil, ""
}

// OwnRun starts one of the service's own runbooks, which apply has found fit.
func OwnRun(view policy.View, intent state.Intent, target policy.Target, reason string) commands.StartRun {
	run, _ := view.NewRun(intent, target, "", reason)
	return commands.StartRun{Run: run}
}

// note returns the start or end of an outage, or the event for a change of state
// that has lasted. Runs and their approvals have events of their own.
func (l *serviceLoop) note(view policy.View) commands.Command {
	if command := monitor.ChangedOutage(view); command != nil {
		return command
	}
	var status summary.ServiceStatus
	status.State, status.Reason, status.Refusal = monitor.Summary(view)
	if status.State != l.seen {
		if l.seen = status.State; view.Now.After(l.since) {
			l.since = view.Now
		}
	}
	run, _ := view.Cluster.ActiveRun(l.service)
	if len(run.Awaited()) > 0 || string(status.State) == view.Noted || status.State == model.FailingOver || view.Now.Sub(l.since) < settle {
		return nil
	}
	if status.Refusal != nil && status.Refusal.Command != "" {
		status.Reason += "; to go ahead: " + status.Refusal.Command
	}
	return commands.NoteState{Service: l.service, State: string(status.State), Reason: status.Reason}
}

// rollBack gives a revoked epoch's holder the next one, under the same proof as a promotion.
func (l *serviceLoop) rollBack(ctx context.Context, view policy.View) {
	fenceCtx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_, err := l.Executor.Fence(fenceCtx, l.service, view.Epoch)
	if err == nil {
		_, err = l.Store.Propose(ctx, scheduler.Automatic, commands.Grant{Service: l.service, Epoch: view.Epoch, To: view.Here()})
	}
	if err != nil {
		if !errors.Is(err, context.Canceled) {
			l.Log.Warn("cannot roll back yet", "service", l.service, "epoch", view.Epoch, "error", err)
		}
		watch.Sleep(ctx, time.Second, nil)
		return
	}
	if run, ok := view.Cluster.LatestRun(l.service); ok {
		l.Executor.AfterRollBack(ctx, run)
	}
}
