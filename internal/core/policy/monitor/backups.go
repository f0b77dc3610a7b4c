package monitor

import (
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/policy/scheduler"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// overdueAfter is the least time that a scheduled job gets to end.
const overdueAfter = time.Hour

func backupAlerts(v policy.View) (alerts []state.Alert) {
	if v.Spec.Backup == nil {
		return nil
	}
	add := func(key, detail string) {
		alerts = append(alerts, alert(key, detail))
		alerts[len(alerts)-1].Topic = model.TopicBackup
	}
	for _, archive := range v.Reports[v.Holder].Archives {
		if archive.Trouble != "" {
			add(fmt.Sprintf("WAL does not reach %s", archive.Repository), archive.Trouble)
		}
		if broken := scheduler.Broken(v, archive.Repository); broken != "" {
			add(fmt.Sprintf("%s needs a new backup", archive.Repository), broken)
		}
		if archive.Damage != "" {
			add(fmt.Sprintf("%s has damage that cannot be mended", archive.Repository),
				fmt.Sprintf("%s; for what can still be restored, see: drctl backup list %s", archive.Damage, v.Name))
		}
	}
	// A standby's slot holds its log just the same, and it is the next primary.
	for _, node := range v.Standbys() {
		for _, archive := range v.Reports[node].Archives {
			if archive.Trouble != "" {
				add(fmt.Sprintf("%s cannot use %s", node, archive.Repository), archive.Trouble)
			}
		}
	}
	overdue := func(what string, schedule model.Schedule, last time.Time) {
		due := scheduler.Due(v, schedule, last)
		if !due.IsZero() && v.Now.Sub(due) > max(overdueAfter, 4*v.Spec.Backup.Objectives.RTO.Std()) {
			add(what+" is overdue", "it was due at "+due.UTC().Format(time.DateTime+" UTC"))
		}
	}
	for _, name := range v.Spec.Backup.Destinations() {
		overdue(fmt.Sprintf("the backup to %s", name), v.Spec.Backup.Schedule, v.Backups.Latest[name])
	}
	var tested time.Time
	if test := lastTest(v); test != nil {
		tested = test.Started
	}
	overdue("the restore test", v.Spec.Backup.Verify.Schedule, tested)
	return alerts
}

// finished lists the jobs of a kind that ran to their end, newest first.
func finished(v policy.View, kind model.JobKind) []model.Job {
	jobs := slices.DeleteFunc(v.Cluster.JobsOf(v.Name, kind), func(j model.Job) bool {
		return j.Status != model.JobSucceeded && j.Status != model.JobFailed
	})
	slices.Reverse(jobs)
	return jobs
}

func lastTest(v policy.View) *model.Job {
	if tests := finished(v, model.JobTest); len(tests) > 0 {
		return &tests[0]
	}
	return nil
}

// backups lets a failure stand until the same
// repository has a success: one in another says nothing of it.
func (postgres) backups(v policy.View) (*summary.BackupStatus, []string) {
	if v.Spec.Backup == nil {
		return nil, nil
	}
	status := &summary.BackupStatus{
		NextBackup: scheduler.NextDue(v, model.JobBackup), NextTest: scheduler.NextDue(v, model.JobTest), LastTest: lastTest(v),
	}
	var warnings []string
	for _, name := range v.Spec.Backup.Destinations() {
		if test := corruptTest(v, name); test != nil {
			warnings = append(warnings, state.JobSummary(*test))
		}
		if latest := v.Backups.Latest[name]; latest.After(status.LastBackup) {
			status.LastBackup = latest
		}
		for _, kind := range []model.JobKind{model.JobBackup, model.JobTest} {
			jobs := finished(v, kind)
			at := slices.IndexFunc(jobs, func(j model.Job) bool { return slices.Contains(j.Repositories, name) })
			if at < 0 {
				continue
			}
			job := jobs[at]
			if job.Status == model.JobFailed && !slices.ContainsFunc(job.Backups, func(b model.BackupTaken) bool { return b.Repository == name }) {
				warnings = append(warnings, state.JobSummary(job))
			}
			for _, warning := range job.Warnings {
				warnings = append(warnings, job.Title()+": "+warning)
			}
		}
	}
	slices.Sort(warnings)
	return status, slices.Compact(warnings)
}

// addBackupTroubles says what a person must mend for the service to be backed up.
func addBackupTroubles(v policy.View, alerts []state.Alert, status *summary.BackupStatus) {
	for _, alert := range alerts {
		if alert.Topic == model.TopicBackup {
			status.Troubles = append(status.Troubles, alert.Message)
		}
	}
	for _, archive := range v.Reports[v.Holder].Archives {
		if archive.Trouble != "" {
			status.Stalled = append(status.Stalled, archive.Repository)
		}
	}
	if status.Managed {
		return
	}
	jobs := finished(v, model.JobBackup)
	for _, name := range v.Spec.Backup.Destinations() {
		at := slices.IndexFunc(jobs, func(j model.Job) bool { return slices.Contains(j.Repositories, name) })
		took := func(b model.BackupTaken) bool { return b.Repository == name }
		if at < 0 || jobs[at].Status != model.JobFailed || slices.ContainsFunc(jobs[at].Backups, took) {
			continue
		}
		if status.Failed = append(status.Failed, name); !slices.Contains(status.Troubles, state.JobSummary(jobs[at])) {
			status.Troubles = append(status.Troubles, state.JobSummary(jobs[at]))
		}
	}
}

// corruptTest returns a test that found corrupt data in a repository's backup. No check of the
// objects shows that, so it stands until that backup or a later one has passed.
func corruptTest(v policy.View, name model.RepositoryName) *model.Job {
	var passed string
	for _, job := range finished(v, model.JobTest) {
		if job.Test == nil || !slices.Contains(job.Repositories, name) {
			continue
		}
		corrupt := slices.ContainsFunc(job.Test.Checks, func(c model.CheckResult) bool { return c.Name == "amcheck" && !c.Passed })
		if corrupt && job.Test.Backup > passed {
			return &job
		} else if job.Status == model.JobSucceeded {
			passed = max(passed, job.Test.Backup)
		}
	}
	return nil
}
