package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/readiness"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/provider/repositories"
	"github.com/failoverd/failoverd/runbooks"
)

// promoteScratch has the target promote a copy of what it would in earnest: its
// standby, or the backups.
func (e execution) promoteScratch(ctx context.Context, step runbooks.Step) (string, error) {
	run, view := e.look()
	node := run.Planned.Node
	if view.Spec.Managed != nil {
		return "AWS lists the target as a replica of the primary; nothing was promoted", e.checkPromotable(ctx)
	} else if node == "" {
		return "there is no database", nil
	}
	if slices.Contains(view.Cold, node) {
		plan, _ := view.Cluster.BackupPlan(run.Service) // The job says so if there is none.
		return e.runJob(ctx, step, model.JobRequest{Kind: model.JobTest, Repositories: repositories.Repositories(plan.Spec.Outside(run.From.Region))[:1]}, node, "for a rehearsal")
	}
	outcome, err := e.insist(ctx, model.JobOrder{
		Job:  model.Job{ID: model.JobID(run.ID), Service: run.Service, Node: node, Status: model.JobRunning, Started: run.Started, JobRequest: model.JobRequest{Kind: model.JobScratch}},
		Plan: model.BackupPlan{SystemID: view.SystemID, Lineage: view.Lineage},
	})
	if err != nil {
		return "", err
	}
	return outcome.Detail, nil
}

// changeCanary sends a record that nothing uses the way that a failover's would go.
func (e execution) changeCanary(ctx context.Context, _ runbooks.Step) (detail string, err error) {
	run, view := e.look()
	if len(view.Spec.Records) == 0 {
		return "there is no record", nil
	}
	after, err := e.propose(ctx, "", state.AdvanceDrill{Run: e.id, Canary: true})
	if err != nil {
		return "", err
	}
	wanted := canaries(after, run.Service)
	err = e.await(ctx, runbooks.Deadline(runbooks.Verify)+view.Spec.TTL().Std(), func(_ state.Run, view policy.View) error {
		if err := unpublished(view, func(at state.Aim, _ model.DomainName) bool { return at.Canary == e.id }); err != nil {
			return err
		}
		found, err := checkAnswers(ctx, view, wanted, true)
		detail = fmt.Sprintf("%s is %s; %s", wanted[0].Name, wanted[0].Targets[0], found)
		return err
	})
	return detail, err
}

// tryCredentials has each member that would be left open what a failover needs,
// and try the target region's workloads. Hooks and webhooks, which cannot be
// tried, are asked for the size that the region should have anyway.
func (e execution) tryCredentials(ctx context.Context, _ runbooks.Step) (string, error) {
	run, view := e.look()
	gathered := e.gatherFacts(ctx, view, run.Planned, run.Drill.Runbook)
	if finding := readiness.Access(view, run.Planned, gathered); finding.Level == model.LevelFailure {
		return "", errors.New(finding.Message)
	}
	detail := "every hook, secret and repository can be used"
	if len(view.Spec.Capacity) == 0 || run.Planned.Region == view.ActiveRegion {
		return detail, nil
	}
	if tried, err := e.tryWorkloads(ctx, view, run.Planned.Region); err != nil {
		return "", err
	} else if tried > 0 {
		detail += fmt.Sprintf("; every workload in %s can be resized", run.Planned.Region)
	}
	if view.Spec.Strategy == model.ActiveActive {
		return detail, nil
	}
	scaled, err := e.standBy(ctx, run, run.Planned.Region)
	return strings.TrimSuffix(detail+"; "+scaled, "; "), err
}
