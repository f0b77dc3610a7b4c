package policy

import (
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// owedTest returns the restore test that must not wait for the schedule, or nil.
func (v View) owedTest() state.Command {
	tests, backups := v.Cluster.JobsOf(v.Name, model.JobTest), v.Cluster.JobsOf(v.Name, model.JobBackup)
	if report, _ := v.Report(v.Holder); report.Phase != model.PhasePrimary || v.next(model.JobTest).IsZero() ||
		slices.ContainsFunc(tests, running) || slices.ContainsFunc(backups, running) || v.restingFromTests(tests) {
		return nil
	}
	for _, name := range v.Repositories() {
		reason := owed(name, backups, tests)
		if reason == "" || v.Backups.Latest[name].IsZero() {
			continue
		}
		if job, err := v.NewJob(model.JobRequest{Kind: model.JobTest, Repositories: []model.RepositoryName{name}}); err == nil {
			job.Reason = reason
			return state.StartJob{Job: job}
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
func (v View) restingFromTests(tests []model.Job) bool {
	var pause time.Duration
	for _, test := range slices.Backward(tests) {
		if test.Status != model.JobSkipped {
			break
		}
		pause = min(max(3*pause, firstRetry), lastRetry)
	}
	return pause > 0 && v.Now.Sub(tests[len(tests)-1].Ended).Abs() < pause
}

// corruptTest returns a test that found corrupt data in a repository's backup. No check of the
// objects shows that, so it stands until that backup or a later one has passed.
func (v View) corruptTest(name model.RepositoryName) *model.Job {
	var passed string
	for _, job := range v.finished(model.JobTest) {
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
