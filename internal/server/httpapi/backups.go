package httpapi

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/policy/scheduler"
	"github.com/failoverd/failoverd/internal/server/peers"
)

func (a *API) backupPlan(_ context.Context, _ api.Request[api.Empty], view policy.View) (model.BackupPlan, error) {
	return view.Cluster.BackupPlan(view.Name)
}

// listBackups asks an agent, since servers have no access to repositories.
func (a *API) listBackups(ctx context.Context, _ api.Request[api.Empty], view policy.View) ([]api.Listing, error) {
	plan, err := view.Cluster.BackupPlan(view.Name)
	if err != nil {
		return nil, err
	}
	nodes := slices.DeleteFunc(append([]model.MemberName{view.Holder}, view.Spec.NodeNames()...), func(node model.MemberName) bool {
		_, heard := view.Reports[node]
		return !heard
	})
	listings, err := peers.AskAgent[[]api.Listing](ctx, a.Peers, append(nodes, plan.Spec.Backup.Verify.Node)[0], api.RouteNodeList, plan,
		api.ListingWait+5*time.Second)
	return listings, final(err)
}

// final keeps a client from taking an agent's silence for a server's, and asking again.
func final(err error) error {
	if model.CodeOf(err) == model.CodeUnavailable {
		return errors.New(err.Error())
	}
	return err
}

func (a *API) flush(ctx context.Context, _ api.Request[api.Empty], view policy.View) (api.Empty, error) {
	if report, _ := view.Report(view.Holder); report.Phase != model.PhasePrimary {
		return api.Empty{}, model.Errorf(model.CodeConflict, "%s has no running primary", view.Name)
	}
	_, err := peers.AskAgent[api.Empty](ctx, a.Peers, view.Holder, api.RouteNodeFlush, api.Empty{}, api.FlushWait+time.Second)
	return api.Empty{}, final(err)
}

func (a *API) startJob(ctx context.Context, r api.Request[model.JobRequest], view policy.View) (model.Job, error) {
	if r.Body.Token = cmp.Or(r.Body.Token, rand.Text()); len(r.Body.Token) > 64 {
		return model.Job{}, model.Errorf(model.CodeInvalid, "a token has at most 64 characters")
	}
	job, err := scheduler.NewJob(view, r.Body)
	if err != nil {
		return model.Job{}, err
	}
	after, err := a.Store.Propose(ctx, r.Caller.String(), commands.StartJob{Job: job})
	if err != nil {
		return model.Job{}, err
	}
	jobs := after.JobsOf(job.Service, job.Kind)
	return jobs[slices.IndexFunc(jobs, func(j model.Job) bool { return j.Token == job.Token })], nil
}

func (a *API) jobs(_ context.Context, r api.Request[api.Empty]) ([]model.Job, error) {
	current := a.Store.Get()
	service, err := serviceFilter(current, r)
	jobs := []model.Job{}
	for _, job := range slices.Backward(current.Jobs) {
		if service == "" || job.Service == service {
			jobs = append(jobs, job)
		}
	}
	return jobs, err
}

func (a *API) job(_ context.Context, r api.Request[api.Empty]) (model.Job, error) {
	id, _ := strconv.ParseUint(r.HTTP.PathValue("id"), 10, 64)
	job, ok := a.Store.Get().Job(model.JobID(id))
	if !ok {
		return job, model.Errorf(model.CodeNotFound, "there is no job %.30q", r.HTTP.PathValue("id"))
	}
	if job.Status == model.JobRunning {
		job.Progress = a.Backups.Progress(job.ID)
	}
	return job, nil
}

func (a *API) cancelJob(ctx context.Context, r api.Request[api.Empty]) (model.Job, error) {
	job, err := a.job(ctx, r)
	if err != nil {
		return job, err
	}
	if _, err := a.Store.Propose(ctx, r.Caller.String(), commands.EndJob{Job: job.ID, Cancelled: true}); err != nil {
		return job, err
	}
	return a.job(ctx, r)
}
