package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
)

// owedTest returns the restore test that must not wait for the schedule, or nil.
func owedTest(v policy.View) commands.Command {
	tests, backups := v.Cluster.JobsOf(v.Name, model.JobTest), v.Cluster.JobsOf(v.Name, model.JobBackup)
	if report, _ := v.Report(v.Holder); report.Phase != model.PhasePrimary || NextDue(v, model.JobTest).IsZero() ||
		slices.ContainsFunc(tests, Running) || slices.ContainsFunc(backups, Running) || restingFromTests(v, tests) {
		return nil
	}
	for _, name := range v.Spec.Backup.Destinations() {
		reason := owed(name, backups, tests)
		if reason == "" || v.Backups.Latest[name].IsZero() {
			continue
		}
		if job, err := NewJob(v, model.JobRequest{Kind: model.JobTest, Repositories: []model.RepositoryName{name}}); err == nil {
			job.Reason = reason
			return commands.StartJob{Job: job}
		}
	}
	return nil
}

// owed says why a repository needs a test: one that nobody asked for was skipped, or its newest backup has never had one.
func owed(name model.RepositoryName, backups, tests []model.Job) string {
	var tested model.JobID
	for _, test := range slices.Backward(tests) {
		if !slices.Contains(test.Repositories, name) {
			continue
		} else if test.Status != model.JobSkipped {
			tested = test.ID
			break
		} else if test.By == BySchedule || test.By == Automatic {
			return test.Title() + " could not start"
		}
	}
	for _, job := range slices.Backward(backups) {
		at := slices.IndexFunc(job.Backups, func(b model.BackupTaken) bool { return b.Repository == name })
		if at >= 0 && job.Backups[at].Untested && job.ID > tested {
			return fmt.Sprintf("no backup of this database in %s has passed a test", name)
		} else if at >= 0 {
			break
		}
	}
	return ""
}

// restingFromTests spaces out the tests that cannot start.
func restingFromTests(v policy.View, tests []model.Job) bool {
	var pause time.Duration
	for _, test := range slices.Backward(tests) {
		if test.Status != model.JobSkipped {
			break
		}
		pause = min(max(3*pause, firstRetry), lastRetry)
	}
	return pause > 0 && v.Now.Sub(tests[len(tests)-1].Ended).Abs() < pause
}
