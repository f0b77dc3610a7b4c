package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy/scheduler"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/runbooks"
)

func (s *server) replace(ctx context.Context, r api.Request[api.ReplaceRequest]) (model.Run, error) {
	view, err := serviceView(s, r)
	if err != nil {
		return model.Run{}, err
	}
	backups, err := view.Cluster.BackupPlan(view.Name)
	if err != nil {
		return model.Run{}, err
	}
	intent, err := replaceIntent(r.Body, view.Now)
	if err != nil {
		return model.Run{}, err
	}
	if !r.Body.DryRun {
		if intent.Record, err = s.lostRecord(ctx, view, intent, api.RecordOrder{Plan: backups, Key: r.Body.Key}); err != nil {
			return model.Run{}, err
		}
		s.keys.Store(view.Name, r.Body.Key)
	}
	run, err := s.startRun(ctx, view, r.Caller, intent, r.Body.RunRequest)
	if err != nil && !r.Body.DryRun {
		s.keys.Delete(view.Name)
	} else if err == nil && r.Body.DryRun {
		err = s.checkReplace(ctx, view, intent, r.Body.Key, &run)
	}
	return run, err
}

func replaceIntent(request api.ReplaceRequest, now time.Time) (intent state.Intent, err error) {
	intent = state.Intent{Kind: state.Replace, ToTime: request.ToTime.UTC(), ToLSN: request.ToLSN, ToName: request.ToName}
	switch timed, named := !intent.ToTime.IsZero(), intent.ToName != ""; {
	case timed && named, (timed || named) && intent.ToLSN != 0:
		err = model.Errorf(model.CodeInvalid, "a restore has one target: to_time, to_lsn or to_name")
	case intent.ToTime.After(now):
		err = model.Errorf(model.CodeInvalid, "to_time is %s; expected a moment that has passed", intent.ToTime.Format(time.RFC3339))
	case len(intent.ToName) > api.MaxRestorePoint || strings.ContainsFunc(intent.ToName, unicode.IsControl):
		err = model.Errorf(model.CodeInvalid, "to_name is %.80q; expected one line of at most %d bytes", intent.ToName, api.MaxRestorePoint)
	}
	return intent, err
}

// restore has the planned node make its copy. In a replacement, production runs on meanwhile.
func (e execution) restore(ctx context.Context, step runbooks.Step) (string, error) {
	run, view := e.look()
	node := run.Planned.Node
	if !run.Restores() {
		return state.Name(run.Planned) + " needs no restore", nil
	}
	var warnings []string
	if len(run.Restored) == 0 {
		started, err := e.started(ctx, step)
		if err != nil {
			return "", err
		}
		order, err := restoreOrder(view, run.Intent, node)
		if err != nil {
			return "", runbooks.Permanent(err)
		}
		order.Job.ID, order.Job.Started, order.Timeline = model.JobID(run.ID), started, run.Timeline
		if run.Cold {
			order.Primary, order.Plan.Spec = "", order.Plan.Spec.Outside(run.From.Region)
		} else if key, ok := e.keys.LoadAndDelete(run.Service); ok {
			order.Key = key.([]byte)
		}
		outcome, err := e.insist(ctx, order)
		if err != nil {
			return "", runbooks.Permanent(err)
		}
		if _, err := e.propose(ctx, "", state.Restored{Run: e.id, Lineage: outcome.Restored, Reached: outcome.Reached}); err != nil {
			return "", err
		}
		run.Restored, warnings = outcome.Restored, outcome.Warnings
	}
	done := fmt.Sprintf("%s has a copy that ends at %s", node, run.Restored[len(run.Restored)-1].LSN)
	return strings.Join(append([]string{done}, warnings...), "; "), nil
}

// started names one try at a step: a change of leader keeps it, and a retry of the run does not.
func (e execution) started(ctx context.Context, step runbooks.Step) (at time.Time, err error) {
	_, err = e.state.Until(ctx, func(current *state.State) bool {
		run, _ := current.Run(e.id)
		at = run.Steps[step.ID].Started
		return !at.IsZero()
	})
	return at, err
}

// insist repeats an order until it has an outcome, and withdraws it if the run ends first.
func (e execution) insist(ctx context.Context, order model.JobOrder) (*model.JobOutcome, error) {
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
			return reply.Outcome, nil
		}
	}
	if run, _ := e.look(); run.Status != model.RunRunning || (run.Drill != nil && run.Drill.Failure != "") {
		order.Job.Status = model.JobCancelled
		_, _ = askAgent[api.JobState](context.WithoutCancel(ctx), e.server, order.Job.Node, api.RouteNodeJob, order, time.Second)
	}
	return nil, ctx.Err()
}

// backUp gives the new timeline a backup of its own.
func (e execution) backUp(ctx context.Context, step runbooks.Step) (string, error) {
	return e.runJob(ctx, step, model.JobRequest{Kind: model.JobBackup}, "", "the data was replaced")
}

// runJob starts a step's job, once, and waits for its end. An empty node is the usual one.
func (e execution) runJob(ctx context.Context, step runbooks.Step, request model.JobRequest, node model.MemberName, why string) (string, error) {
	started, err := e.started(ctx, step)
	if err != nil {
		return "", err
	}
	run, view := e.look()
	request.Token = fmt.Sprintf("run-%d-%d", run.ID, started.Unix())
	job, err := scheduler.NewJob(view, request)
	if err != nil {
		return "", errors.New(err.Error()) // The primary may not have reported yet, so this is no refusal.
	}
	job.Node, job.Reason = cmp.Or(node, job.Node), fmt.Sprintf("run %d: %s", run.ID, why)
	if _, err := e.propose(ctx, run.By, state.StartJob{Job: job}); err != nil {
		return "", err
	}
	_, err = e.state.Until(ctx, func(current *state.State) bool {
		jobs := current.JobsOf(run.Service, job.Kind)
		if at := slices.IndexFunc(jobs, func(j model.Job) bool { return j.Token == job.Token }); at >= 0 {
			job = jobs[at]
		}
		return job.Status != model.JobRunning
	})
	if err == nil && job.Status != model.JobSucceeded {
		err = runbooks.Permanent(errors.New(state.JobSummary(job)))
	}
	return state.JobSummary(job), err
}
