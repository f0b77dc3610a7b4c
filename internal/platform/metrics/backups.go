package metrics

import (
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/policy/scheduler"
)

var (
	backupSuccess = family{"backup_last_success_timestamp_seconds", "When the newest backup in a repository began.",
		[]string{"service", "repository"}}
	backupDue = family{"backup_due_timestamp_seconds", "When the schedule calls for the backup after the newest.",
		[]string{"service", "repository"}}

	archiveHealthy = family{
		"archive_healthy", "1 if the primary's WAL reaches a repository, which has no damage and can be restored to its end.",
		[]string{"service", "repository"},
	}
	archiveBacklog = family{"archive_backlog_bytes", "The primary's WAL that a repository lacks, with the segment that is being written.",
		[]string{"service", "repository"}}
	archiveLag = family{"archive_lag_seconds", "How long the primary has had WAL for a repository and copied none.",
		[]string{"service", "repository"}}

	testSuccess = family{"restore_test_last_success_timestamp_seconds", "When the last restore test that passed ended.",
		[]string{"service"}}
	testPassed = family{"restore_test_passed", "1 if the last restore test passed.", []string{"service"}}
	testDue    = family{"restore_test_due_timestamp_seconds",
		"When the schedule calls for the restore test after the last one.", []string{"service"}}
)

func writeBackups(s *samples, view policy.View) {
	service, spec := string(view.Name), view.Spec.Schedules()
	if spec == nil || view.Ownership.Released {
		return
	}
	last, success := latest(view.History, func(r *model.Record) bool { return r.Kind == model.RecordTest })
	if last.Kind != "" {
		s.flag(&testPassed, last.Succeeded(), service)
	}
	s.timestamp(&testSuccess, success.Ended, service)
	s.timestamp(&testDue, scheduler.Due(view, spec.Verify.Schedule, last.Started), service)
	if view.Spec.Backup == nil {
		return
	}
	archives := view.Reports[view.Holder].Archives
	for _, name := range view.Spec.Backup.Destinations() {
		repository, taken := string(name), view.Backups.Latest[name]
		s.timestamp(&backupSuccess, taken, service, repository)
		s.timestamp(&backupDue, scheduler.Due(view, spec.Schedule, taken), service, repository)
		at := slices.IndexFunc(archives, func(a model.ArchiveReport) bool { return a.Repository == name })
		if at < 0 {
			continue
		}
		archive := archives[at]
		whole := archive.Damage == "" && (archive.Broken == "" || !archive.AsOf.Equal(taken))
		s.flag(&archiveHealthy, archive.Trouble == "" && whole, service, repository)
		if spec.Traits().UsesRepositories {
			s.set(&archiveBacklog, float64(archive.Backlog), service, repository)
			s.duration(&archiveLag, archive.Waited.Std(), service, repository)
		}
	}
}
