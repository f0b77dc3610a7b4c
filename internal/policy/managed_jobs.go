package policy

import (
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/state"
)

// managedRepository stands for the backups that RDS keeps.
const managedRepository config.RepositoryName = "rds"

// newManagedTest checks a request for a restore test, which is of the primary of the moment.
func (v View) newManagedTest(request api.JobRequest) (api.Job, error) {
	switch {
	case v.Spec.Managed.Tests == nil:
		return api.Job{}, api.Errorf(api.CodeInvalid, "%s has no restore tests; give it a backup section in the topology file", v.Name)
	case request.Keep:
		return api.Job{}, api.Errorf(api.CodeInvalid, "the copy of a managed database is always deleted; leave out --keep")
	case slices.ContainsFunc(request.Repositories, func(name config.RepositoryName) bool { return name != managedRepository }):
		return api.Job{}, api.Errorf(api.CodeInvalid, "RDS keeps the backups of %s; leave out --repository", v.Name)
	}
	request.Repositories = []config.RepositoryName{managedRepository}
	return api.Job{Service: v.Name, JobRequest: request, Region: v.Managed.Primary.Region}, nil
}

func (v View) dueManagedTest() (command state.Command, by string) {
	_, moving := v.Cluster.ActiveRun(v.Name)
	job, err := v.newManagedTest(api.JobRequest{Kind: api.JobTest})
	if err != nil || moving || slices.ContainsFunc(v.Cluster.JobsOf(v.Name, api.JobTest), running) {
		return nil, ""
	}
	due := v.next(api.JobTest)
	if due.IsZero() || due.After(v.Now) {
		return nil, ""
	}
	job.Reason = "due at " + due.UTC().Format(time.DateTime+" UTC")
	return state.StartJob{Job: job, Due: due}, BySchedule
}

// HasTurn reports whether every earlier test of a job's service has ended.
func (v View) HasTurn(job api.Job) bool {
	return !slices.ContainsFunc(v.Cluster.JobsOf(v.Name, api.JobTest), func(other api.Job) bool { return other.ID < job.ID && running(other) })
}

func (v View) managedTestStatus() (status *api.BackupStatus, warnings []string) {
	if v.Spec.Managed.Tests == nil {
		return nil, nil
	}
	status = &api.BackupStatus{NextTest: v.next(api.JobTest), LastTest: v.lastTest(), Managed: true}
	if last := status.LastTest; last != nil && last.Status == api.JobFailed {
		warnings = append(warnings, state.Told(*last))
	}
	return status, warnings
}

func (v View) managedTestAlerts() (alerts []state.Alert) {
	for _, scratch := range v.Cluster.Scratches {
		if job, _ := v.Cluster.Job(scratch.Job); scratch.Service == v.Name && scratch.Deleted.IsZero() && !running(job) && v.Now.Sub(job.Ended) > overdueAfter {
			left := alert(fmt.Sprintf("%s in %s is not deleted", scratch.Name(), scratch.Source.Region), "a restore test made it; the leader keeps trying, and its log says why it fails")
			left.Topic = config.TopicBackup
			alerts = append(alerts, left)
		}
	}
	return alerts
}
