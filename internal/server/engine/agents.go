package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/observe"
	"github.com/failoverd/failoverd/internal/server/peers"
	"github.com/failoverd/failoverd/internal/server/runs"
	"github.com/failoverd/failoverd/internal/server/store"
	"github.com/failoverd/failoverd/runbooks"
)

// agents is the engine of PostgreSQL that failoverd's own agents run.
type agents struct {
	none
	store        *store.Store
	peers        *peers.Pool
	observations *observe.Observations
}

func (a agents) Choose(ctx context.Context, e runs.Execution, run state.Run, view policy.View, patient bool) (runs.Choice, error) {
	if !run.Traits().Drains {
		return a.none.Choose(ctx, e, run, view, patient)
	}
	// It has had its patience, so its failure ends the step.
	waiting, cancel := context.WithTimeout(ctx, runs.ChoicePatience)
	defer cancel()
	target, view, missed := awaitDrained(waiting, e, run.Planned.Node)
	return runs.Choice{Target: target, View: view, Failure: missed}, nil
}

func (agents) FirstWrite(ctx context.Context, e runs.Execution) (string, error) {
	err := awaitWriting(ctx, e)
	run, view := e.Look()
	return fmt.Sprintf("%s committed on timeline %d", run.To.Node, view.Lineage.Current()), err
}

func (agents) Health(view policy.View, at model.Placement) []runs.Probed {
	return []runs.Probed{{Name: string(at.Node), Health: view.Database(at.Node)}}
}

// CatchUp lets a failover's target take what the archive has, for as long as it gets on, and at most for half of the RTO.
func (agents) CatchUp(ctx context.Context, e runs.Execution) {
	run, view := e.Look()
	if view.Spec.Backup == nil || run.Restores() || run.Traits().Drains || view.HasLossless() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, view.Spec.Objectives.RTO.Std()/2)
	defer cancel()
	for {
		_, view := e.Look()
		// A target that the rules refuse now may pass once it has caught up.
		target, _ := view.ChooseNow(run.Intent)
		if target.Node == "" || target.Cold {
			return
		}
		if e.Observations.Inspect(ctx, view, target.Node); !view.CatchingUp(target.Node) || !watch.Sleep(ctx, 10*time.Millisecond, nil) {
			return
		}
	}
}

// compare looks at the standbys afresh. While it is patient, a target that is
// behind another standby is made to follow that one.
func compare(ctx context.Context, e runs.Execution, run state.Run, view policy.View, patient bool) (policy.Target, error) {
	e.Observations.Inspect(ctx, view, slices.DeleteFunc(view.Spec.NodeNames(), func(node model.MemberName) bool {
		return node == view.Holder || view.Reports[node].Phase != model.PhaseStandby
	})...)
	if !patient {
		target, refusal := view.ChooseNow(run.Intent)
		return target, cmp.Or(runs.Refused(refusal), needsData(target))
	}
	target, refusal := view.Choose(run.Intent)
	if refusal != nil || target.Donor == "" {
		return target, cmp.Or(runs.Refused(refusal), needsData(target))
	}
	if view.Source != target.Donor {
		if _, err := e.Store.Propose(ctx, "", commands.FollowDonor{Run: e.ID, Source: target.Donor}); err != nil {
			return target, err
		}
	}
	return target, fmt.Errorf("%s lacks log that %s has", target.Node, target.Donor)
}

func needsData(target policy.Target) error {
	if target.Cold {
		return fmt.Errorf("only %s is left, and this run has restored nothing there", target.Node)
	}
	return nil
}

// Rehearse has the target promote a copy of what it would in earnest: its
// standby, or the backups.
func (agents) Rehearse(ctx context.Context, e runs.Execution, step runbooks.Step) (string, error) {
	run, view := e.Look()
	node := run.Planned.Node
	if node == "" {
		return noDatabase, nil
	}
	if slices.Contains(view.Cold, node) {
		plan, _ := view.Cluster.BackupPlan(run.Service) // The job says so if there is none.
		return e.RunJob(ctx, step, model.JobRequest{
			Kind: model.JobTest, Repositories: plan.Spec.Outside(run.From.Region).Backup.Destinations()[:1],
		}, node, "for a rehearsal")
	}
	outcome, err := e.OrderJob(ctx, model.JobOrder{
		Job: model.Job{
			ID: model.JobID(run.ID), Service: run.Service, Node: node, Status: model.JobRunning, Started: run.Started,
			JobRequest: model.JobRequest{Kind: model.JobScratch},
		},
		Plan: model.BackupPlan{SystemID: view.SystemID, Lineage: view.Lineage},
	})
	if err != nil {
		return "", err
	}
	return outcome.Detail, nil
}
