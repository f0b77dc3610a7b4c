package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy/scheduler"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/peers"
	"github.com/failoverd/failoverd/internal/server/runs"
	"github.com/failoverd/failoverd/internal/server/store"
)

// maxAttempts keeps a job that brings its agent down from doing so for ever.
const maxAttempts = 2

// runJob repeats a job's order until its agent gives the outcome. The agent does
// an order once, so a new leader simply goes on asking.
func (a agents) runJob(ctx context.Context, job model.Job, progress func(model.JobProgress)) {
	attempts := map[string]bool{}
	// A backup goes on to another node when one has a damaged page.
	node, badPages := job.Node, map[model.MemberName]string{}
	for heard := time.Now(); ; {
		current, changed := a.store.WatchAll()
		if latest, ok := current.Job(job.ID); ok {
			job = latest
		}
		job.Node = node
		view := a.observations.View(current, job.Service)
		order, ready, err := scheduler.JobOrder(view, job)
		var reply api.JobState
		switch {
		case job.Status != model.JobRunning:
			// The agent stops a job whose order says that it has ended.
			_, _ = peers.AskAgent[api.JobState](ctx, a.peers, job.Node, api.RouteNodeJob, order, runs.AgentPatience)
			return
		case err != nil:
			reply.Outcome = &model.JobOutcome{Error: err.Error()}
		case !ready:
			heard = time.Now()
		default:
			if reply, err = peers.AskAgent[api.JobState](ctx, a.peers, job.Node, api.RouteNodeJob, order, 5*time.Second); err == nil {
				heard, attempts[reply.Attempt] = time.Now(), true
				progress(reply.Progress)
			} else if time.Since(heard) > runs.AgentPatience {
				reply.Outcome = &model.JobOutcome{Error: fmt.Sprintf("its agent has not answered for %s: %v", runs.AgentPatience, err)}
				reply.Outcome.Skipped = job.Kind == model.JobTest
			}
			if len(attempts) > maxAttempts && reply.Outcome == nil {
				reply.Outcome = &model.JobOutcome{Error: fmt.Sprintf("the agent of %s restarted %d times during it", job.Node, maxAttempts)}
			}
		}
		if reply.Outcome != nil && reply.Outcome.BadPage {
			badPages[node] = reply.Outcome.Error
			others := slices.DeleteFunc(scheduler.BackupNodes(view), func(n model.MemberName) bool { return badPages[n] != "" })
			if len(others) > 0 {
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
			_, _ = a.store.Propose(ctx, "", commands.EndJob{Job: job.ID, Outcome: *outcome, Node: node}) // the next round tries again
		}
		if !watch.Sleep(ctx, 2*store.Tick, changed) {
			return
		}
	}
}
