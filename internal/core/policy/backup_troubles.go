package policy

import (
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// addBackupTroubles says what a person must mend for the service to be backed up.
func (v View) addBackupTroubles(status *model.BackupStatus) {
	for _, alert := range v.alerts() {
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
	jobs := v.finished(model.JobBackup)
	for _, name := range v.Repositories() {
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
