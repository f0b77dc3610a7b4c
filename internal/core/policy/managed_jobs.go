package policy

import (
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// managedRepository stands for the backups that RDS keeps.
const managedRepository model.RepositoryName = "rds"

// newManagedTest checks a request for a restore test, which is of the primary of the moment.
func (v View) newManagedTest(request model.JobRequest) (model.Job, error) {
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

func (v View) dueManagedTest() (command state.Command, by string) {
	_, moving := v.Cluster.ActiveRun(v.Name)
	job, err := v.newManagedTest(model.JobRequest{Kind: model.JobTest})
	if err != nil || moving || slices.ContainsFunc(v.Cluster.JobsOf(v.Name, model.JobTest), running) {
		return nil, ""
	}
	due := v.next(model.JobTest)
	if due.IsZero() || due.After(v.Now) {
		return nil, ""
	}
	job.Reason = "due at " + due.UTC().Format(time.DateTime+" UTC")
	return state.StartJob{Job: job, Due: due}, BySchedule
}

// HasTurn reports whether every earlier test of a job's service has ended.
func (v View) HasTurn(job model.Job) bool {
	return !slices.ContainsFunc(v.Cluster.JobsOf(v.Name, model.JobTest), func(other model.Job) bool { return other.ID < job.ID && running(other) })
}

func (v View) managedTestStatus() (status *model.BackupStatus, warnings []string) {
	if v.Spec.Managed.Tests == nil {
		return nil, nil
	}
	status = &model.BackupStatus{NextTest: v.next(model.JobTest), LastTest: v.lastTest(), Managed: true}
	if last := status.LastTest; last != nil && last.Status == model.JobFailed {
		warnings = append(warnings, state.JobSummary(*last))
	}
	return status, warnings
}

func (v View) managedTestAlerts() (alerts []state.Alert) {
	for _, scratch := range v.Cluster.Scratches {
		if job, _ := v.Cluster.Job(scratch.Job); scratch.Service == v.Name && scratch.Deleted.IsZero() && !running(job) && v.Now.Sub(job.Ended) > overdueAfter {
			left := alert(fmt.Sprintf("%s in %s is not deleted", scratch.Name(), scratch.Source.Region), "a restore test made it; the leader keeps trying, and its log says why it fails")
			left.Topic = model.TopicBackup
			alerts = append(alerts, left)
		}
	}
	return alerts
}
