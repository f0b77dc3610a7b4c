package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/policy/monitor"
	"github.com/failoverd/failoverd/internal/core/policy/scheduler"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

const (
	// settle is how long a state must last to be worth an event.
	settle = time.Second
	// runPause keeps automatic runs that fail at once from filling the history.
	runPause = 5 * time.Second
)

// lead is all the leader's work. Its context ends with the leadership.
func (s *server) lead(ctx context.Context) {
	s.log.Info("this server leads")
	s.leading.Store(true)
	var loops sync.WaitGroup
	defer loops.Wait()
	defer s.leading.Store(false)
	loops.Go(func() { s.keepVoters(ctx) })
	loops.Go(func() { s.warmConnections(ctx) })
	loops.Go(func() { s.schedule(ctx) })
	loops.Go(func() { s.conduct(ctx) })
	loops.Go(func() { s.keepSizes(ctx) })
	loops.Go(func() { s.scheduleDrills(ctx) })
	loops.Go(func() { s.keepReadiness(ctx) })
	loops.Go(func() { watch.Each(ctx, &s.changes.paced, remoteParts, s.reconcile) })
	loops.Go(func() { watch.Each(ctx, &s.changes.paced, repositoryNames, s.keepDocuments) })
	loops.Go(func() {
		watch.Each(ctx, &s.changes.paced, func(current *state.State) []model.ChannelName { return current.Topology.ChannelNames() }, s.deliver)
	})
	stewards := map[model.ServiceName]bool{}
	logged := s.state.Get().Events
	for ctx.Err() == nil {
		current, changed := s.watchAll()
		for name := range current.Topology.Services {
			if !stewards[name] {
				stewards[name] = true
				loops.Go(func() { (&steward{server: s, service: name}).run(ctx) })
			}
		}
		for _, event := range current.Events {
			if len(logged) == 0 || event.Seq > logged[len(logged)-1].Seq {
				s.logEvent(current, event)
			}
		}
		logged = current.Events
		select {
		case <-ctx.Done():
		case <-changed:
		}
	}
}

// steward is the leader's loop for one service.
type steward struct {
	*server
	service model.ServiceName
	// jobs are the run and the rollback in progress, which end with their context.
	jobs       sync.WaitGroup
	running    model.RunID
	runEnded   <-chan struct{}
	rollingEnd <-chan struct{}

	seen  model.ServiceState
	since time.Time
	// ailing is since when the service has had a reason to leave its region in ailingIn.
	ailing   time.Time
	ailingIn fencing.Epoch
}

func (w *steward) run(ctx context.Context) {
	defer w.jobs.Wait()
	// A new leader's first look could be at a board that is still filling.
	w.since, w.ailing = w.clock.now().Add(api.Freshness), time.Now()
	for ctx.Err() == nil {
		current, changed := w.watchService(w.service)
		posted := w.board.of(w.service)
		if _, exists := current.Topology.Services[w.service]; exists {
			if command, by := w.decide(ctx, w.view(current, w.service)); command != nil {
				if _, err := w.propose(ctx, by, command); err != nil && ctx.Err() == nil {
					w.log.Warn("a change was not made", "service", w.service, "error", err)
					watch.Sleep(ctx, 4*tick, nil)
				}
			}
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-posted:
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

func (w *steward) spawn(job func()) <-chan struct{} {
	done := make(chan struct{})
	w.jobs.Go(func() { defer close(done); job() })
	return done
}

// decide starts the work that the view calls for, and returns what to commit next.
func (w *steward) decide(ctx context.Context, view policy.View) (command state.Command, by string) {
	run, active := view.Cluster.ActiveRun(w.service)
	if active && (run.ID != w.running || !busy(w.runEnded)) {
		w.running, w.runEnded = run.ID, w.spawn(func() { w.execute(ctx, run.ID) })
	}
	if command := view.Reconcile(); command != nil {
		return command, ""
	}
	if view.ShouldRollBack() {
		if !busy(w.rollingEnd) {
			w.rollingEnd = w.spawn(func() { w.rollBack(ctx, view) })
		}
		return w.note(view), ""
	}
	justFailed := run.Traits().Unplanned && !run.Promoted && !run.Ended.IsZero() && view.Now.Sub(run.Ended).Abs() < runPause
	if lost := view.Lost(); lost != "" && (!active || run.YieldsTo(view.Service, state.Intent{Automatic: true})) && !justFailed {
		intent := state.Intent{Automatic: true}
		if target, refusal := view.Plan(intent); refusal == nil {
			return ownRun(view, intent, target, lost), scheduler.Automatic
		}
	}
	if command, by := w.planned(view, active); command != nil {
		return command, by
	}
	return w.note(view), ""
}

// planned returns a switchover that is scheduled, or that a stopped agent or leave_after calls for.
func (w *steward) planned(view policy.View, active bool) (command state.Command, by string) {
	if intent, target, drop := view.DueSwitchover(); target != nil {
		start := ownRun(view, intent, *target, cmp.Or(view.Scheduled.Reason, "scheduled by "+view.Scheduled.By))
		start.Scheduled = true
		return start, view.Scheduled.By
	} else if drop != nil {
		return drop, scheduler.BySchedule
	}
	if intent, target, obstacle := view.Handover(); obstacle == "" {
		return ownRun(view, intent, target, fmt.Sprintf("the agent of %s has been stopped", view.Holder)), scheduler.Automatic
	}
	why, after := view.ReasonToLeave(), view.Spec.Failover.LeaveAfter
	if why == "" || active || w.ailingIn != view.Epoch {
		w.ailing, w.ailingIn = time.Now(), view.Epoch
	} else if time.Since(w.ailing) >= after.Std() {
		intent := state.Intent{Kind: state.Switchover, Automatic: true}
		if target, refusal := view.Plan(intent); refusal == nil {
			return ownRun(view, intent, target, fmt.Sprintf("for %s, %s", after, why)), scheduler.Automatic
		}
	}
	return nil, ""
}

// ownRun starts one of the service's own runbooks, which apply has found fit.
func ownRun(view policy.View, intent state.Intent, target policy.Target, reason string) state.StartRun {
	run, _ := view.NewRun(intent, target, "", reason)
	return state.StartRun{Run: run}
}

// note returns the start or end of an outage, or the event for a change of state
// that has lasted. Runs and their approvals have events of their own.
func (w *steward) note(view policy.View) state.Command {
	if command := monitor.ChangedOutage(view); command != nil {
		return command
	}
	var status model.ServiceStatus
	status.State, status.Reason, status.Refusal = monitor.Summary(view)
	if status.State != w.seen {
		if w.seen = status.State; view.Now.After(w.since) {
			w.since = view.Now
		}
	}
	if run, _ := view.Cluster.ActiveRun(w.service); len(run.Awaited()) > 0 || string(status.State) == view.Noted || status.State == model.FailingOver || view.Now.Sub(w.since) < settle {
		return nil
	}
	if status.Refusal != nil && status.Refusal.Command != "" {
		status.Reason += "; to go ahead: " + status.Refusal.Command
	}
	return state.NoteState{Service: w.service, State: string(status.State), Reason: status.Reason}
}

// rollBack gives a revoked epoch's holder the next one, under the same proof as a promotion.
func (w *steward) rollBack(ctx context.Context, view policy.View) {
	fenceCtx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_, err := w.fence(fenceCtx, w.service, view.Epoch)
	if err == nil {
		_, err = w.propose(ctx, scheduler.Automatic, state.Grant{Service: w.service, Epoch: view.Epoch, To: view.Here()})
	}
	if err != nil {
		if !errors.Is(err, context.Canceled) {
			w.log.Warn("cannot roll back yet", "service", w.service, "epoch", view.Epoch, "error", err)
		}
		watch.Sleep(ctx, time.Second, nil)
		return
	}
	if run, ok := view.Cluster.LatestRun(w.service); ok {
		w.afterRollBack(ctx, run)
		w.unscale(ctx, run)
	}
}
