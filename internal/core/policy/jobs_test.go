package policy_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/policy/monitor"
	"github.com/failoverd/failoverd/internal/core/policy/scheduler"
	"github.com/failoverd/failoverd/internal/core/state"
)

// backedUp gives the scene two repositories, which got a backup at 02:00 and are next due tomorrow.
func backedUp(v *policy.View) {
	v.Spec.Backup = &model.Backup{
		Repositories: []model.RepositoryName{"main", "vault"}, Schedule: model.Schedule{Cron: "0 2 * * *", Zone: "UTC"},
		Verify: model.Verify{Node: "db2", Schedule: model.Schedule{Cron: "0 4 15 * *", Zone: "UTC"}},
	}
	v.Cluster.Topology.Services[v.Name] = v.Spec
	fired := noon.Add(-10 * time.Hour)
	v.Backups = state.Backups{
		Since: noon.Add(-48 * time.Hour), Fired: map[model.JobKind]time.Time{model.JobBackup: fired},
		Latest: map[model.RepositoryName]time.Time{"main": fired, "vault": fired},
	}
}

func later(by time.Duration) change { return func(v *policy.View) { v.Now = v.Now.Add(by) } }

func pastJob(kind model.JobKind, status model.JobStatus, node model.MemberName, repository model.RepositoryName, ago time.Duration) change {
	return func(v *policy.View) {
		v.Cluster.Jobs = append(v.Cluster.Jobs, model.Job{
			ID: model.JobID(len(v.Cluster.Jobs) + 1), Service: v.Name, Node: node, Status: status, By: scheduler.Automatic,
			JobRequest: model.JobRequest{Kind: kind, Repositories: []model.RepositoryName{repository}},
			Started:    noon.Add(-ago), Ended: noon.Add(-ago), JobOutcome: model.JobOutcome{Error: "no luck"},
		})
	}
}

func archiving(node model.MemberName, archive model.ArchiveReport) change {
	return report(node, func(r *model.Report) { r.Archives = append(r.Archives, archive) })
}

func TestDueJobs(t *testing.T) {
	const day = 24 * time.Hour
	noVault := func(v *policy.View) { delete(v.Backups.Latest, "vault") }
	upToDate := func(v *policy.View) {
		v.Backups.Fired[model.JobBackup], v.Backups.Latest["main"], v.Backups.Latest["vault"] = v.Now, v.Now, v.Now
	}
	failed := func(ago time.Duration) change { return pastJob(model.JobBackup, model.JobFailed, "db2", "vault", ago) }
	first := all(pastJob(model.JobBackup, model.JobSucceeded, "db2", "vault", time.Minute), func(v *policy.View) {
		v.Cluster.Jobs[0].Backups = []model.BackupTaken{{Repository: "vault", Untested: true}}
	})
	skipped := func(ago time.Duration) change { return pastJob(model.JobTest, model.JobSkipped, "db2", "main", ago) }
	gap := model.ArchiveReport{Repository: "main", Broken: "a gap", AsOf: noon.Add(-10 * time.Hour)}
	for name, test := range map[string]struct {
		change change
		want   string
	}{
		"nothing is due":               {all(), ""},
		"one backup for days missed":   {later(3 * day), "backup on db2 of main, vault: due at 2026-01-02 02:00:00 UTC"},
		"the standby is not streaming": {all(later(day), standbyCutOff), "backup on db1 of main, vault: due at 2026-01-02 02:00:00 UTC"},
		"no primary":                   {all(later(day), regionLost), ""},
		"a new repository":             {noVault, "backup on db2 of vault: vault has no backup yet"},
		"just after a failure":         {all(noVault, failed(time.Second)), ""},
		"a failing node gives way":     {all(noVault, failed(20*time.Second)), "backup on db1 of vault: vault has no backup yet"},
		"the pause grows":              {all(noVault, failed(time.Hour), failed(20*time.Second)), ""},
		"a gap":                        {archiving("db1", gap), "backup on db1 of main: a gap"},
		"a gap that a backup has met":  {all(archiving("db1", gap), upToDate), ""},
		"the first test":               {all(later(15*day), upToDate), "restore-test on db2 of main: due at 2026-01-15 04:00:00 UTC"},
		"a first backup":               {first, "restore-test on db2 of vault: no backup of this database in vault has passed a test"},
		"which is tested once":         {all(first, pastJob(model.JobTest, model.JobFailed, "db2", "vault", 0)), ""},
		"unless tests are off":         {all(first, func(v *policy.View) { v.Spec.Backup.Verify.Schedule.Cron = "off" }), ""},
		"a test that was skipped":      {skipped(time.Minute), "restore-test on db2 of main: restore test 1 could not start"},
		"again and again":              {all(skipped(time.Hour), skipped(20*time.Second)), ""},
		"the next repository in turn": {
			all(later(15*day), upToDate, pastJob(model.JobTest, model.JobSucceeded, "db2", "main", day)),
			"restore-test on db2 of vault: due at 2026-01-15 04:00:00 UTC",
		},
	} {
		got := ""
		if command, _ := scheduler.DueJob(scene(backedUp, test.change)); command != nil {
			job := command.(commands.StartJob).Job
			got = fmt.Sprintf("%s on %s of %s: %s", job.Kind, job.Node, state.List(job.Repositories), job.Reason)
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestBackupWarnings(t *testing.T) {
	down := model.ArchiveReport{Repository: "vault", Trouble: "it is down"}
	failedTest := pastJob(model.JobTest, model.JobFailed, "db2", "main", time.Hour)
	tested := func(status model.JobStatus, backup string) change {
		return all(pastJob(model.JobTest, status, "db2", "main", 0), func(v *policy.View) {
			checks := []model.CheckResult{{Name: "amcheck", Passed: status == model.JobSucceeded}}
			v.Cluster.Jobs[len(v.Cluster.Jobs)-1].Test = &model.RestoreTest{Backup: backup, Checks: checks}
		})
	}
	for name, test := range map[string]struct {
		change change
		want   string
	}{
		"corrupt data, and a pass of an older backup": {all(tested(model.JobFailed, "B"), tested(model.JobSucceeded, "A")),
			"restore test 1 of main"},
		"corrupt data, and a pass of a later backup": {all(tested(model.JobFailed, "B"), tested(model.JobSucceeded, "C")), ""},

		"all is well":         {all(), ""},
		"the primary's WAL":   {archiving("db1", down), "WAL does not reach vault: it is down"},
		"the standby's WAL":   {archiving("db2", down), "db2 cannot use vault: it is down"},
		"a backup is overdue": {later(16 * time.Hour), "the backup to main is overdue: it was due at 2026-01-02 02:00:00 UTC"},
		"a test is overdue":   {later(15 * 24 * time.Hour), "the restore test is overdue: it was due at 2026-01-15 04:00:00 UTC"},
		"a pass elsewhere": {
			all(failedTest, pastJob(model.JobTest, model.JobSucceeded, "db2", "vault", 0)),
			"restore test 1 of main on db2 failed: no luck; to repeat it: drctl backup verify orders --repository main --keep",
		},
		"a test that was skipped":       {pastJob(model.JobTest, model.JobSkipped, "db2", "main", 0), ""},
		"damage":                        {archiving("db1", model.ArchiveReport{Repository: "main", Damage: "x"}), "main has damage"},
		"a pass in the same repository": {all(failedTest, pastJob(model.JobTest, model.JobSucceeded, "db2", "main", 0)), ""},
	} {
		got := strings.Join(monitor.Status(scene(backedUp, test.change)).Warnings, "\n")
		if !strings.Contains(got, test.want) || (test.want == "" && got != "") {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestBackupRemovesNothingWhileATestRuns(t *testing.T) {
	v := scene(backedUp, pastJob(model.JobTest, model.JobRunning, "db2", "main", 0),
		pastJob(model.JobBackup, model.JobRunning, "db2", "main", 0),
		pastJob(model.JobTest, model.JobRunning, "db2", "main", 0))
	if order, ready, err := scheduler.JobOrder(v, v.Cluster.Jobs[1]); err != nil || !ready || order.Expire {
		t.Errorf("the backup: ready %v, expires %v, %v", ready, order.Expire, err)
	}
	if _, ready, err := scheduler.JobOrder(v, v.Cluster.Jobs[2]); err != nil || ready {
		t.Errorf("the later test: ready %v, %v", ready, err)
	}
}
