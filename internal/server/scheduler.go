package server

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy/monitor"
	"github.com/failoverd/failoverd/internal/core/policy/scheduler"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

const (
	// agentPatience is how long a job's agent may be silent before the job fails.
	agentPatience = 30 * time.Second
	// maxAttempts keeps a job that brings its agent down from doing so for ever.
	maxAttempts = 2
)

// schedule is the leader's loop for backups and restore tests. It is apart from
// the stewards, so that nothing here can delay a failover.
func (s *server) schedule(ctx context.Context) {
	var drivers sync.WaitGroup
	defer drivers.Wait()
	drivers.Go(func() { s.sweep(ctx) })
	var driven model.JobID
	for {
		current, changed := s.watchAll()
		for _, job := range current.Jobs {
			if job.ID > driven && job.Status == model.JobRunning {
				driven = job.ID
				drivers.Go(func() { s.drive(ctx, job) })
			}
		}
		for name := range current.Topology.Services {
			view := s.view(s.state.Get(), name)
			if command := monitor.ChangedAlerts(view); command != nil {
				_, _ = s.propose(ctx, "", command) // the next round tries again
			}
			if command, by := scheduler.DueJob(view); command != nil {
				if _, err := s.propose(ctx, by, command); err != nil && ctx.Err() == nil {
					s.log.Warn("a job was not started", "service", name, "error", err)
				}
			}
		}
		if !watch.Sleep(ctx, 500*time.Millisecond, changed) {
			return
		}
	}
}

// drive repeats a job's order until its agent gives the outcome. The agent does
// an order once, so a new leader simply goes on asking.
func (s *server) drive(ctx context.Context, job model.Job) {
	defer s.progress.Delete(job.ID)
	if job.Region != "" {
		s.driveManagedTest(ctx, job)
		return
	}
	attempts := map[string]bool{}
	// A backup goes on to another node when one has a damaged page.
	node, badPages := job.Node, map[model.MemberName]string{}
	for heard := time.Now(); ; {
		current, changed := s.watchAll()
		if latest, ok := current.Job(job.ID); ok {
			job = latest
		}
		job.Node = node
		view := s.view(current, job.Service)
		order, ready, err := scheduler.JobOrder(view, job)
		var reply api.JobState
		switch {
		case job.Status != model.JobRunning:
			// The agent stops a job whose order says that it has ended.
			_, _ = askAgent[api.JobState](ctx, s, job.Node, api.RouteNodeJob, order, agentPatience)
			return
		case err != nil:
			reply.Outcome = &model.JobOutcome{Error: err.Error()}
		case !ready:
			heard = time.Now()
		default:
			if reply, err = askAgent[api.JobState](ctx, s, job.Node, api.RouteNodeJob, order, 5*time.Second); err == nil {
				heard, attempts[reply.Attempt] = time.Now(), true
				s.progress.Store(job.ID, reply.Progress)
			} else if time.Since(heard) > agentPatience {
				reply.Outcome = &model.JobOutcome{Error: fmt.Sprintf("its agent has not answered for %s: %v", agentPatience, err)}
				reply.Outcome.Skipped = job.Kind == model.JobTest
			}
			if len(attempts) > maxAttempts && reply.Outcome == nil {
				reply.Outcome = &model.JobOutcome{Error: fmt.Sprintf("the agent of %s restarted %d times during it", job.Node, maxAttempts)}
			}
		}
		if reply.Outcome != nil && reply.Outcome.BadPage {
			badPages[node] = reply.Outcome.Error
			if others := slices.DeleteFunc(scheduler.BackupNodes(view), func(n model.MemberName) bool { return badPages[n] != "" }); len(others) > 0 {
				node, attempts = others[0], map[string]bool{}
				continue
			}
		}
		if outcome := reply.Outcome; outcome != nil {
			for _, damaged := range slices.Sorted(maps.Keys(badPages)) {
				if damaged != node {
					outcome.Warnings = append(outcome.Warnings, fmt.Sprintf("%s; the backup went on to %s", badPages[damaged], node))
				}
			}
			_, _ = s.propose(ctx, "", state.EndJob{Job: job.ID, Outcome: *outcome, Node: node}) // the next round tries again
		}
		if !watch.Sleep(ctx, 2*tick, changed) {
			return
		}
	}
}

// askAgent calls a node's agent, or one with no database.
func askAgent[Out, In any](ctx context.Context, s *server, name model.MemberName, route api.Route, in In, timeout time.Duration) (Out, error) {
	address, ok := s.state.Get().Topology.AgentAddress(name)
	if !ok {
		return *new(Out), fmt.Errorf("%s is no longer in the topology", name)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return api.Call[Out](ctx, s.agents.get(name, address), route, in)
}
