package policy

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// overdueAfter is the least time that a scheduled job gets to end.
const overdueAfter = time.Hour

// alerts lists what is wrong with the service, does not change its state, and has no event of its own.
func (v View) alerts() []state.Alert {
	return slices.Concat(v.backupAlerts(), v.slotAlerts(), v.durabilityAlerts(), v.managedAlerts(), v.overrideAlerts())
}

func alert(key, detail string) state.Alert {
	return state.Alert{Key: key, Message: key + ": " + detail}
}

func (v View) backupAlerts() (alerts []state.Alert) {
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
		if broken := v.broken(archive.Repository); broken != "" {
			add(fmt.Sprintf("%s needs a new backup", archive.Repository), broken)
		}
		if archive.Damage != "" {
			add(fmt.Sprintf("%s has damage that cannot be mended", archive.Repository),
				fmt.Sprintf("%s; for what can still be restored, see: drctl backup list %s", archive.Damage, v.Name))
		}
	}
	// A standby's slot holds its log just the same, and it is the next primary.
	for _, node := range v.standbys() {
		for _, archive := range v.Reports[node].Archives {
			if archive.Trouble != "" {
				add(fmt.Sprintf("%s cannot use %s", node, archive.Repository), archive.Trouble)
			}
		}
	}
	overdue := func(what string, schedule model.Schedule, last time.Time) {
		due := v.Due(schedule, last)
		if !due.IsZero() && v.Now.Sub(due) > max(overdueAfter, 4*v.Spec.Backup.Objectives.RTO.Std()) {
			add(what+" is overdue", "it was due at "+due.UTC().Format(time.DateTime+" UTC"))
		}
	}
	for _, name := range v.Repositories() {
		overdue(fmt.Sprintf("the backup to %s", name), v.Spec.Backup.Schedule, v.Backups.Latest[name])
	}
	var tested time.Time
	if test := v.lastTest(); test != nil {
		tested = test.Started
	}
	overdue("the restore test", v.Spec.Backup.Verify.Schedule, tested)
	return alerts
}

// Due is when a schedule of backups or tests calls for the job after one that began at last. It is zero if the schedule is off.
func (v View) Due(schedule model.Schedule, last time.Time) time.Time {
	return schedule.Next(slices.MaxFunc([]time.Time{last, v.Backups.Since}, time.Time.Compare))
}

// ChangedAlerts returns the command that records alerts that have begun or ended, and what is unprotected, or nil.
func (v View) ChangedAlerts() state.Command {
	alerts := v.alerts()
	// With no word from a primary, silence does not mean that all is well.
	if report, _ := v.Report(v.Holder); v.Spec.Managed == nil && report.Phase != model.PhasePrimary && len(alerts) <= len(v.Alerts) {
		return nil
	}
	unprotected := v.Unprotected()
	if slices.EqualFunc(alerts, v.Alerts, func(alert state.Alert, key string) bool { return alert.Key == key }) &&
		reflect.DeepEqual(unprotected, v.Service.Unprotected) {
		return nil
	}
	return state.SetAlerts{Service: v.Name, Alerts: alerts, Unprotected: unprotected}
}

// finished lists the jobs of a kind that ran to their end, newest first.
func (v View) finished(kind model.JobKind) []model.Job {
	jobs := slices.DeleteFunc(v.Cluster.JobsOf(v.Name, kind), func(j model.Job) bool {
		return j.Status != model.JobSucceeded && j.Status != model.JobFailed
	})
	slices.Reverse(jobs)
	return jobs
}

func (v View) lastTest() *model.Job {
	if tests := v.finished(model.JobTest); len(tests) > 0 {
		return &tests[0]
	}
	return nil
}

// backupStatus also returns the warnings. A failure stands until the same
// repository has a success: one in another says nothing of it.
func (v View) backupStatus() (*model.BackupStatus, []string) {
	if v.Spec.Managed != nil {
		return v.managedTestStatus()
	} else if v.Spec.Backup == nil {
		return nil, nil
	}
	status := &model.BackupStatus{NextBackup: v.next(model.JobBackup), NextTest: v.next(model.JobTest), LastTest: v.lastTest()}
	var warnings []string
	for _, name := range v.Repositories() {
		if test := v.corruptTest(name); test != nil {
			warnings = append(warnings, state.JobSummary(*test))
		}
		if latest := v.Backups.Latest[name]; latest.After(status.LastBackup) {
			status.LastBackup = latest
		}
		for _, kind := range []model.JobKind{model.JobBackup, model.JobTest} {
			jobs := v.finished(kind)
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
