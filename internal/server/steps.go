package server

import (
	"context"
	"fmt"
	"strings"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/runbooks"
)

// rulePatience is how long a safety rule may refuse a step before the run
// fails. It outlasts a gap in the reports.
const rulePatience = 2 * api.Freshness

func refused(refusal *model.Refusal) error {
	if refusal == nil {
		return nil
	}
	return fmt.Errorf("the safety rule %s refuses: %s", refusal.Rule, strings.Join(append([]string{refusal.Reason}, refusal.Details...), "; "))
}

// revokeEpoch asks the safety rules again, since the run may have waited for a new leader.
func (e execution) revokeEpoch(ctx context.Context) (string, error) {
	err := e.await(ctx, rulePatience, func(run state.Run, view policy.View) error {
		if view.Revoked >= run.Epoch || !run.Traits().Unplanned {
			return nil
		}
		if run.Intent.Automatic && view.Lost() == "" {
			return fmt.Errorf("%s is no longer lost", state.Name(run.From))
		}
		_, refusal := view.Plan(run.Intent)
		return refused(refusal)
	})
	run, view := e.look()
	if report, _ := view.Report(view.Holder); err == nil && run.Restores() && report.Phase == model.PhasePrimary {
		// Whatever reaches the archive now is not lost, or can be restored later.
		_, _ = askAgent[api.Empty](ctx, e.server, view.Holder, api.RouteNodeFlush, api.Empty{}, api.FlushWait)
	}
	if err == nil && view.Revoked < run.Epoch && view.NeedsAssumeFenced() && run.Intent.AssumesFenced() {
		err = e.awaitSilence(ctx, view)
	}
	if err == nil && view.Revoked < run.Epoch {
		err = e.checkPromotable(ctx)
	}
	if err == nil && view.Revoked < run.Epoch {
		_, err = e.propose(ctx, "", state.Revoke{Run: e.id})
	}
	return fmt.Sprintf("epoch %d is revoked", run.Epoch), err
}

func (e execution) proveFence(ctx context.Context) (string, error) {
	run, view := e.look()
	if view.Revoked < run.Epoch {
		if _, err := e.revokeEpoch(ctx); err != nil {
			return "", err
		}
	} else if view.NeedsAssumeFenced() && run.Intent.AssumesFenced() {
		if err := e.awaitSilence(ctx, view); err != nil {
			return "", err
		}
	}
	return e.fenceFully(ctx)
}

func (e execution) firstWrite(ctx context.Context) (string, error) {
	if _, view := e.look(); view.Spec.Managed != nil {
		return e.promoteManaged(ctx)
	}
	err := e.await(ctx, 0, func(run state.Run, view policy.View) error {
		report, heard := view.Report(run.To.Node)
		switch {
		case view.IsRevoked():
			return fmt.Errorf("epoch %d of %s is revoked", view.Epoch, run.To.Node)
		case view.Writing:
			return nil
		case !heard:
			return fmt.Errorf("%s does not report", run.To.Node)
		default:
			return fmt.Errorf("%s is %s: %s", run.To.Node, report.Phase, report.Detail)
		}
	})
	run, view := e.look()
	if view.Spec.Database == nil {
		return "there is no database", err
	}
	return fmt.Sprintf("%s committed on timeline %d", run.To.Node, view.Lineage.Current()), err
}

func (e execution) pointDatabase(ctx context.Context) (string, error) {
	if _, err := e.firstWrite(ctx); err != nil {
		return "", err
	}
	run, view := e.look()
	if view.Named == view.Holder {
		return pointed(view, true, run.To), nil
	}
	_, err := e.propose(ctx, "", state.PointDatabase{Service: run.Service, Epoch: run.ExpectedEpoch()})
	return pointed(view, true, run.To), err
}

func (e execution) activate(ctx context.Context) (string, error) {
	run, view := e.look()
	if !run.Runbook.Has(runbooks.DatabaseDNS) || !view.Writing {
		if _, err := e.pointDatabase(ctx); err != nil {
			return "", err
		}
	}
	if run.To.Region != run.Planned.Region && run.Runbook.Has(runbooks.Scale) {
		// The standby with the most log was not in the region that was scaled beside the fence.
		if _, err := e.enter(ctx, run.To.Region); err != nil {
			return "", err
		}
		e.unscale(ctx, run)
	}
	run, _ = e.look() // A rollback may have come meanwhile.
	_, err := e.propose(ctx, "", state.Activate{Service: run.Service, Epoch: run.ExpectedEpoch(), Region: run.To.Region})
	return pointed(view, false, run.To), err
}

// pointed says where the records of one kind lead.
func pointed(view policy.View, primary bool, to model.Placement) string {
	var parts []string
	for i, record := range records(view.Cluster, view.Name, to)[:len(view.Spec.Records)] {
		if view.Spec.Records[i].Primary == primary {
			parts = append(parts, record.Name+" is "+state.List(record.Targets))
		}
	}
	if len(parts) == 0 {
		return "there is no such record"
	}
	return strings.Join(parts, ", ")
}
