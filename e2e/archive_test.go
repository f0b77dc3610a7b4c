//go:build e2e

package e2e

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

const createSeats = "create table seats (n int primary key); insert into seats select generate_series(1, 1000)"

func TestDroppedTableComesBackAlsoWithTheClusterGone(t *testing.T) {
	c := start(t, lab.Options{Backups: true})
	equal(t, "the node of the first backup", c.awaitBackups(1).Node, lab.DB2.Name)
	c.sql(lab.DB1, createSeats)
	before := c.now(lab.DB1)
	c.sql(lab.DB1, "select pg_sleep(1); drop table seats")

	first := c.awaitJobs(model.JobTest, "the tests of the first backup", func(jobs []model.Job) bool { return len(jobs) == 2 })
	for i, repository := range lab.Repositories {
		job := first[i]
		equal(t, "the test", fmt.Sprint(job.By, " ", job.Status, job.Error), "automatic succeeded")
		equal(t, "the repository in turn", job.Repositories[0], repository)
		if test := job.Test; test.RTO <= 0 || test.RTO != test.Fetch+test.Replay+test.Start || len(test.Checks) != 3 {
			t.Errorf("the test measured %+v", test)
		}
		equal(t, "timelines that tests left in the archive", len(c.archived(repository, "*.history")), 0)
	}
	c.drctl("backup", "list", "orders").expect(exitDone, "repository main", "repository mirror", "restorable from", "passed")
	c.drctl("backup", "history").expect(exitDone, "restore-test", "succeeded")
	c.drctl("status").expect(exitDone, "last backup", "succeeded, RTO")

	equal(t, "seats in the copy", c.queryRestored("select count(*) from seats", "--to-time", before), "1000")
	equal(t, "the table in production", c.sql(lab.DB1, "select to_regclass('seats') is null"), "t")
	c.awaitState(model.Protected)

	c.killHosts(c.Members...)
	equal(t, "seats in a copy made with no cluster", c.queryRestored("select count(*) from seats", "--to-time", before,
		"--from", c.RepositoryDir("mirror"), "--key", filepath.Join(c.NodeDir("admin"), "backup.key"), "--dir", t.TempDir()), "1000")
}

func TestStandbyArchivesWhatALostPrimaryCouldNot(t *testing.T) {
	c := start(t, lab.Options{Backups: true, Edit: appending(noTests)})
	c.awaitBackups(1)
	c.sql(lab.DB1, "create table seats (n int)")
	mend := c.stall("main")
	var last string
	for range 5 {
		last = c.endSegment(lab.DB1, "insert into seats values (1)")
	}
	c.awaitArchived("mirror", "*/"+last)
	c.awaitWarning("WAL does not reach main")
	c.awaitEvent("wait in pg_wal")

	w := c.writeEverywhere()
	w.requireFailover(lab.DB1, lab.DB2, c.killRegion(lab.Home))
	w.stop()
	c.sql(lab.DB2, "checkpoint")
	mend()
	last = c.endSegment(lab.DB2, "insert into seats values (2)")
	c.awaitArchived("main", "*/"+last)

	equal(t, "seats from both timelines", c.queryRestored("select sum(n) from seats", "--repository", "main"), "7")
	listings, err := c.client.Backups(t.Context(), lab.Service)
	must.Do(t, err)
	for _, listing := range listings {
		if len(listing.Windows) != 1 || len(listing.Gaps) > 0 || len(listing.Backups) != 1 {
			t.Errorf("want one backup and one window, got %+v", listing)
		}
	}
}

func TestSegmentWhoseNameIsTakenOverwritesNothingAndJamsNothing(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Backups: true, Edit: func(_ *lab.Lab, topology string) string {
		return strings.Replace(topology, "archive_timeout: 10s", "archive_timeout: 1h", 1) + noTests
	}})
	c.awaitBackups(1)
	c.sql(lab.DB1, "create table seats (n int)")
	other := c.archived("main", "*/*")[0]
	content, err := os.ReadFile(other)
	planted := filepath.Join(filepath.Dir(other), c.sql(lab.DB1, "select pg_walfile_name(pg_current_wal_lsn())"))
	must.Do(t, err, os.WriteFile(planted, content, 0o644))

	c.endSegment(lab.DB1, "insert into seats values (1)")
	c.awaitEvent("main needs a new backup")
	equal(t, "the repository that is backed up again", fmt.Sprint(c.awaitBackups(2).Repositories), "[main]")
	c.sql(lab.DB1, "insert into seats values (2)")
	equal(t, "seats", c.queryRestored("select sum(n) from seats", "--repository", "main"), "3")
	if now, err := os.ReadFile(planted); err != nil || !bytes.Equal(now, content) {
		t.Errorf("the object that was there first has changed: %v", err)
	}
	equal(t, "copies kept beside it", len(c.archived("main", "*/*.conflict-*")), 1)
}

func TestFirstBackupFromThePrimaryRaisesNoAlert(t *testing.T) {
	c := start(t, lab.Options{Strategy: model.BackupRestore})
	c.awaitBackups(1)
	c.await("a window", func(ctx context.Context) error {
		listings, err := c.client.Backups(ctx, lab.Service)
		return cmp.Or(err, lab.Unless(err == nil && len(listings[0].Windows) > 0, "there is none"))
	})
	c.awaitState(model.Protected)
	if events := c.drctl("events").expect(exitDone).stdout; strings.Contains(events, "needs a new backup") {
		t.Errorf("the events are:\n%s", events)
	}
}

func TestScheduleFiresOnceAcrossLeadersAndCatchesUp(t *testing.T) {
	long(t)
	const period = 6 * time.Second
	c := start(t, lab.Options{Backups: true, Edit: appending(fmt.Sprintf("      schedule: \"@every %s\"\n      retain: 1s\n", period))})
	c.awaitJobs(model.JobBackup, "a scheduled backup to be under way", func(jobs []model.Job) bool {
		return len(jobs) > 0 && jobs[len(jobs)-1].By == "schedule" && jobs[len(jobs)-1].Status == model.JobRunning
	})
	leader, err := c.Leader(t.Context())
	must.Do(t, err)
	c.killHosts(leader)
	count := len(c.awaitJobs(model.JobBackup, "the next leader to finish it", func(jobs []model.Job) bool {
		return jobs[len(jobs)-1].Status == model.JobSucceeded
	}))

	down := c.killHosts(c.Of(lab.Server)...)
	c.await("two scheduled times to pass", func(context.Context) error { return lab.Unless(time.Since(down) > 2*period, "they have not") })
	back := time.Now()
	must.Do(t, c.Start(c.Of(lab.Server)...))
	// The backup that makes up for the downtime may end less than the retention before the next begins, which then removes nothing.
	removedOne := func(job model.Job) bool {
		return slices.ContainsFunc(job.Backups, func(taken model.BackupTaken) bool { return taken.Expired > 0 })
	}
	jobs := c.awaitJobs(model.JobBackup, "the schedule to go on, and retention to remove a backup", func(jobs []model.Job) bool {
		return len(jobs) > count+2 && jobs[len(jobs)-2].Status == model.JobSucceeded && slices.ContainsFunc(jobs, removedOne)
	})

	fired, caughtUp := map[string]bool{}, 0
	for _, job := range jobs {
		if due, err := time.Parse("due at "+time.DateTime+" UTC", job.Reason); err == nil {
			equal(t, "a second job "+job.Reason, fired[job.Reason], false)
			if fired[job.Reason] = true; due.Before(back) && job.Started.After(back) {
				caughtUp++
			}
		}
	}
	equal(t, "jobs that made up for the downtime", caughtUp, 1)
	equal(t, "a restore after retention", c.queryRestored("select count(*) from failoverd.heartbeat"), "1")
}
