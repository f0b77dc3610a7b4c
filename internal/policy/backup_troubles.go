package policy

import (
	"slices"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/state"
)

// addBackupTroubles says what a person must mend for the service to be backed up.
func (v View) addBackupTroubles(status *api.BackupStatus) {
	for _, alert := range v.alerts() {
		if alert.Topic == config.TopicBackup {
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
	jobs := v.finished(api.JobBackup)
	for _, name := range v.Repositories() {
		at := slices.IndexFunc(jobs, func(j api.Job) bool { return slices.Contains(j.Repositories, name) })
		took := func(b api.BackupTaken) bool { return b.Repository == name }
		if at < 0 || jobs[at].Status != api.JobFailed || slices.ContainsFunc(jobs[at].Backups, took) {
			continue
		}
		if status.Failed = append(status.Failed, name); !slices.Contains(status.Troubles, state.Told(jobs[at])) {
			status.Troubles = append(status.Troubles, state.Told(jobs[at]))
		}
	}
}
