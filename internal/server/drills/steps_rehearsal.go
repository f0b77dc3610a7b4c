package drills

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/readiness"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/server/routing"
	"github.com/failoverd/failoverd/runbooks"
)

func (e drillRun) promoteScratch(ctx context.Context, step runbooks.Step) (string, error) {
	_, view := e.Look()
	return e.drills.Engines.Of(view.Spec).Rehearse(ctx, e.Execution, step)
}

// changeCanary sends a record that nothing uses the way that a failover's would go.
func (e drillRun) changeCanary(ctx context.Context, _ runbooks.Step) (detail string, err error) {
	run, view := e.Look()
	if len(view.Spec.Records) == 0 {
		return "there is no record", nil
	}
	after, err := e.Store.Propose(ctx, "", commands.AdvanceDrill{Run: e.ID, Canary: true})
	if err != nil {
		return "", err
	}
	wanted := routing.Canaries(after, run.Service)
	err = e.Await(ctx, runbooks.Deadline(runbooks.Verify)+view.Spec.TTL().Std(), func(_ state.Run, view policy.View) error {
		if err := routing.Unpublished(view, func(at state.DNSTarget, _ model.DomainName) bool { return at.Canary == e.ID }); err != nil {
			return err
		}
		found, err := routing.CheckAnswers(ctx, view, wanted, true)
		detail = fmt.Sprintf("%s is %s; %s", wanted[0].Name, wanted[0].Targets[0], found)
		return err
	})
	return detail, err
}

// tryCredentials has each member that would be left open what a failover needs,
// and try the target region's workloads. Hooks and webhooks, which cannot be
// tried, are asked for the size that the region should have anyway.
func (e drillRun) tryCredentials(ctx context.Context, _ runbooks.Step) (string, error) {
	run, view := e.Look()
	gathered := e.drills.Assessor.GatherFacts(ctx, view, run.Planned, run.Drill.Runbook)
	if finding := readiness.Access(view, run.Planned, gathered); finding.Level == summary.LevelFailure {
		return "", errors.New(finding.Message)
	}
	detail := "every hook, secret and repository can be used"
	if len(view.Spec.Capacity) == 0 || run.Planned.Region == view.ActiveRegion {
		return detail, nil
	}
	if tried, err := e.drills.Scaler.TryWorkloads(ctx, view, run.Planned.Region); err != nil {
		return "", err
	} else if tried > 0 {
		detail += fmt.Sprintf("; every workload in %s can be resized", run.Planned.Region)
	}
	if view.Spec.Strategy == model.ActiveActive {
		return detail, nil
	}
	scaled, err := e.drills.Scaler.StandBy(ctx, run, run.Planned.Region)
	return strings.TrimSuffix(detail+"; "+scaled, "; "), err
}
