package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/state"
	"github.com/failoverd/failoverd/internal/wal"
	"github.com/failoverd/failoverd/internal/watch"
	"github.com/failoverd/failoverd/runbooks"
)

// restore has the planned node make its copy. Production runs on meanwhile.
func (e execution) restore(ctx context.Context) (string, error) {
	run, view := e.look()
	node := run.Planned.Node
	if len(run.Restored) == 0 {
		order, _, err := view.Order(api.Job{
			ID: api.JobID(run.ID), Service: run.Service, Node: node, Status: api.JobRunning, Started: run.Started,
			JobRequest: api.JobRequest{Kind: api.JobRestore, ToTime: run.Intent.ToTime},
		})
		if err != nil {
			return "", runbooks.Permanent(err)
		}
		order.DataDir, order.Timeline = view.Spec.Nodes()[node].DataDir, run.Timeline
		if key, ok := e.keys.LoadAndDelete(run.Service); ok {
			order.Key = key.([]byte)
		}
		lineage, err := e.insist(ctx, order)
		if err != nil {
			return "", runbooks.Permanent(err)
		}
		if _, err := e.propose(ctx, "", state.Restored{Run: e.id, Lineage: lineage}); err != nil {
			return "", err
		}
		run.Restored = lineage
	}
	return fmt.Sprintf("%s has a copy that ends at %s", node, run.Restored[len(run.Restored)-1].LSN), nil
}

// insist repeats an order until it has an outcome, and withdraws it if the run ends first.
func (e execution) insist(ctx context.Context, order api.JobOrder) (wal.Lineage, error) {
	for heard := time.Now(); watch.Sleep(ctx, tick, nil); {
		switch reply, err := askAgent[api.JobState](ctx, e.server, order.Job.Node, api.RouteNodeJob, order, 5*time.Second); {
		case err != nil && time.Since(heard) > agentPatience:
			return nil, fmt.Errorf("the agent of %s has not answered for %s: %w", order.Job.Node, agentPatience, err)
		case err != nil:
		case reply.Outcome == nil:
			heard = time.Now()
		case reply.Outcome.Error != "":
			return nil, errors.New(reply.Outcome.Error)
		default:
			return reply.Outcome.Restored, nil
		}
	}
	if run, _ := e.look(); run.Status != api.RunRunning {
		order.Job.Status = api.JobCancelled
		_, _ = askAgent[api.JobState](context.WithoutCancel(ctx), e.server, order.Job.Node, api.RouteNodeJob, order, time.Second)
	}
	return nil, ctx.Err()
}

// backUp gives the new timeline a backup of its own.
func (e execution) backUp(ctx context.Context) (string, error) {
	run, view := e.look()
	job, err := view.NewJob(api.JobRequest{Kind: api.JobBackup, Token: fmt.Sprintf("run-%d-%d", run.ID, run.Steps[runbooks.StepID(runbooks.Backup)].Started.Unix())})
	if err != nil {
		return "", errors.New(err.Error()) // The primary may not have reported yet, so this is no refusal.
	}
	job.Reason = fmt.Sprintf("run %d has replaced the data", run.ID)
	if _, err := e.propose(ctx, run.By, state.StartJob{Job: job}); err != nil {
		return "", err
	}
	_, err = e.state.Until(ctx, func(current *state.State) bool {
		jobs := current.JobsOf(run.Service, api.JobBackup)
		if at := slices.IndexFunc(jobs, func(j api.Job) bool { return j.Token == job.Token }); at >= 0 {
			job = jobs[at]
		}
		return job.Status != api.JobRunning
	})
	if err == nil && job.Status != api.JobSucceeded {
		err = runbooks.Permanent(errors.New(state.Told(job)))
	}
	return state.Told(job), err
}
