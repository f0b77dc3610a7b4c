package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy/scheduler"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/peers"
	"github.com/failoverd/failoverd/internal/server/store"
	"github.com/failoverd/failoverd/runbooks"
	"github.com/failoverd/failoverd/runbooks/executor"
)

// AgentPatience is how long a job's agent may be silent before the job fails.
const AgentPatience = 30 * time.Second

// started names one try at a step: a change of leader keeps it, and a retry of the run does not.
func (e Execution) started(ctx context.Context, step runbooks.Step) (at time.Time, err error) {
	_, err = e.Store.Until(ctx, func(current *state.State) bool {
		run, _ := current.Run(e.ID)
		at = run.Steps[step.ID].Started
		return !at.IsZero()
	})
	return at, err
}

// OrderJob repeats an order until it has an outcome, and withdraws it if the run ends first.
func (e Execution) OrderJob(ctx context.Context, order model.JobOrder) (*model.JobOutcome, error) {
	for heard := time.Now(); watch.Sleep(ctx, store.Tick, nil); {
		switch reply, err := peers.AskAgent[api.JobState](ctx, e.Peers, order.Job.Node, api.RouteNodeJob, order, 5*time.Second); {
		case err != nil && time.Since(heard) > AgentPatience:
			return nil, fmt.Errorf("the agent of %s has not answered for %s: %w", order.Job.Node, AgentPatience, err)
		case err != nil:
		case reply.Outcome == nil:
			heard = time.Now()
		case reply.Outcome.Error != "":
			return nil, errors.New(reply.Outcome.Error)
		default:
			return reply.Outcome, nil
		}
	}
	if run, _ := e.Look(); run.Status != model.RunRunning || (run.Drill != nil && run.Drill.Failure != "") {
		order.Job.Status = model.JobCancelled
		_, _ = peers.AskAgent[api.JobState](context.WithoutCancel(ctx), e.Peers, order.Job.Node, api.RouteNodeJob, order, time.Second)
	}
	return nil, ctx.Err()
}

// RunJob starts a step's job, once, and waits for its end. An empty node is the usual one.
func (e Execution) RunJob(
	ctx context.Context, step runbooks.Step, request model.JobRequest, node model.MemberName, why string,
) (string, error) {
	started, err := e.started(ctx, step)
	if err != nil {
		return "", err
	}
	run, view := e.Look()
	request.Token = fmt.Sprintf("run-%d-%d", run.ID, started.Unix())
	job, err := scheduler.NewJob(view, request)
	if err != nil {
		return "", errors.New(err.Error()) // The primary may not have reported yet, so this is no refusal.
	}
	job.Node, job.Reason = cmp.Or(node, job.Node), fmt.Sprintf("run %d: %s", run.ID, why)
	if _, err := e.Store.Propose(ctx, run.By, commands.StartJob{Job: job}); err != nil {
		return "", err
	}
	_, err = e.Store.Until(ctx, func(current *state.State) bool {
		jobs := current.JobsOf(run.Service, job.Kind)
		if at := slices.IndexFunc(jobs, func(j model.Job) bool { return j.Token == job.Token }); at >= 0 {
			job = jobs[at]
		}
		return job.Status != model.JobRunning
	})
	if err == nil && job.Status != model.JobSucceeded {
		err = executor.Permanent(errors.New(state.JobSummary(job)))
	}
	return state.JobSummary(job), err
}
