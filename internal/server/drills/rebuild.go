package drills

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/runbooks"
)

// readRepository has the node that runs restore tests begin a rebuild, from a repository that would outlast the primary's region.
func (e drillRun) readRepository(ctx context.Context, _ runbooks.Step) (string, error) {
	run, view := e.Look()
	plan, err := view.Cluster.BackupPlan(run.Service)
	if err != nil {
		return "", err
	} else if len(view.Cluster.TopologyFile) == 0 {
		return "", errors.New("the cluster has no topology file to keep with the backups; give it one with: drctl apply -f FILE")
	}
	request := model.JobRequest{Kind: model.JobRebuild, Repositories: plan.Spec.Outside(run.From.Region).Backup.Destinations()[:1]}
	began := e.Store.Clock.Now()
	outcome, err := e.OrderJob(ctx, model.JobOrder{Plan: plan, Topology: view.Cluster.TopologyFile, Job: model.Job{
		ID: model.JobID(run.ID), Service: run.Service, Node: run.Planned.Node, Status: model.JobRunning,
		Started: run.Started, JobRequest: request,
	}})
	if err != nil {
		return "", err
	}
	_, err = e.Store.Propose(ctx, "", commands.AdvanceDrill{Run: e.ID, Rebuilt: &model.Rebuilt{
		Repository: request.Repositories[0], Reached: outcome.Reached,
		Preparation: model.Duration(e.Store.Clock.Now().Sub(began)), RPO: model.Duration(max(0, began.Sub(outcome.Reached))),
	}})
	return outcome.Detail, err
}

// restoreLatest ends the rebuild with a restore test of the newest moment, and judges the whole.
func (e drillRun) restoreLatest(ctx context.Context, step runbooks.Step) (string, error) {
	run, _ := e.Look()
	rebuilt := *run.Drill.Rebuilt
	request := model.JobRequest{Kind: model.JobTest, Repositories: []model.RepositoryName{rebuilt.Repository}, ToTime: rebuilt.Reached}
	if _, err := e.RunJob(ctx, step, request, run.Planned.Node, "for a rebuild drill"); err != nil {
		return "", err
	}
	for _, job := range slices.Backward(e.Store.Get().JobsOf(run.Service, model.JobTest)) {
		if job.ToTime.Equal(rebuilt.Reached) && job.Status == model.JobSucceeded {
			rebuilt.RTO = rebuilt.Preparation + job.Test.RTO
			break
		}
	}
	if _, err := e.Store.Propose(ctx, "", commands.AdvanceDrill{Run: e.ID, Rebuilt: &rebuilt}); err != nil {
		return "", err
	}
	return JudgeRebuild(run.Drill.Expect, rebuilt)
}

// rebuilder is where a rebuild is rehearsed: on the node that runs restore tests, which has the key.
func rebuilder(view policy.View) policy.Target {
	node := view.Spec.Backup.Verify.Node
	region := cmp.Or(view.Spec.Nodes()[node].Region, view.Cluster.Topology.Agents[node].Region)
	return policy.Target{Placement: model.Placement{Node: node, Region: region}}
}

// JudgeRebuild holds a rehearsed rebuild to the hypothesis.
func JudgeRebuild(expect model.Hypothesis, rebuilt model.Rebuilt) (summary string, err error) {
	summary = fmt.Sprintf("RTO %s of %s, RPO %s of %s", round(rebuilt.RTO), expect.RTO, round(rebuilt.RPO), expect.RPO)
	if rebuilt.RTO > expect.RTO || rebuilt.RPO > expect.RPO {
		err = fmt.Errorf("the hypothesis does not hold: %s", summary)
	}
	return summary, err
}
