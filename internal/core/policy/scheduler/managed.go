package scheduler

import (
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
)

// managedRepository stands for the backups that RDS keeps.
const managedRepository model.RepositoryName = "rds"

// newManagedTest checks a request for a restore test, which is of the primary of the moment.
func newManagedTest(v policy.View, request model.JobRequest) (model.Job, error) {
	switch {
	case v.Spec.Managed.Tests == nil:
		return model.Job{}, model.Errorf(model.CodeInvalid, "%s has no restore tests; give it a backup section in the topology file", v.Name)
	case request.Keep:
		return model.Job{}, model.Errorf(model.CodeInvalid, "the copy of a managed database is always deleted; leave out --keep")
	case slices.ContainsFunc(request.Repositories, func(name model.RepositoryName) bool { return name != managedRepository }):
		return model.Job{}, model.Errorf(model.CodeInvalid, "RDS keeps the backups of %s; leave out --repository", v.Name)
	}
	request.Repositories = []model.RepositoryName{managedRepository}
	return model.Job{Service: v.Name, JobRequest: request, Region: v.Managed.Primary.Region}, nil
}

func dueManagedTest(v policy.View) (command commands.Command, by string) {
	_, moving := v.Cluster.ActiveRun(v.Name)
	job, err := newManagedTest(v, model.JobRequest{Kind: model.JobTest})
	if err != nil || moving || slices.ContainsFunc(v.Cluster.JobsOf(v.Name, model.JobTest), Running) {
		return nil, ""
	}
	due := NextDue(v, model.JobTest)
	if due.IsZero() || due.After(v.Now) {
		return nil, ""
	}
	job.Reason = "due at " + due.UTC().Format(time.DateTime+" UTC")
	return commands.StartJob{Job: job, Due: due}, BySchedule
}

// HasTurn reports whether every earlier test of a job's service has ended.
func HasTurn(v policy.View, job model.Job) bool {
	return !slices.ContainsFunc(v.Cluster.JobsOf(v.Name, model.JobTest), func(other model.Job) bool {
		return other.ID < job.ID && Running(other)
	})
}
