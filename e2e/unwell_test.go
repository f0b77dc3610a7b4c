//go:build e2e

package e2e

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/tickets"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func TestPrimaryWithNoFreeConnectionIsDegradedAndCanStillBeFenced(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Edit: func(_ *lab.Lab, topology string) string {
		return strings.Replace(topology, "max_connections: 50", "max_connections: 20", 1)
	}})
	c.sql(lab.DB1, "alter role "+tickets.Role+" superuser")
	w := c.writeEverywhere()
	c.await("the service to be degraded", func(ctx context.Context) error {
		// A probe's slot is taken as soon as it is free, the reserved ones too.
		for conn, err := c.Connect(ctx, lab.DB1); err == nil; conn, err = c.Connect(ctx, lab.DB1) {
			t.Cleanup(func() { _ = conn.Close(context.Background()) })
		}
		service := c.service()
		return lab.Unless(service.State == model.Degraded && strings.Contains(service.Reason, "refuses connections"), service.Reason)
	})
	w.awaitCommit(lab.DB1, time.Now().Add(c.Lease.Std()))
	equal(t, "runs", len(c.runs()), 0)

	began := time.Now()
	c.drctl("failover", "orders", "--yes").expect(exitDone)
	w.requireFailover(lab.DB1, lab.DB2, began)
}

func TestPrimaryThatCannotWriteItsLogIsLeft(t *testing.T) {
	c := start(t, lab.Options{RestartBudget: 3 * time.Second})
	w := c.writeEverywhere()
	c.awaitLossless(lab.DB2)
	fault := time.Now()
	files, err := filepath.Glob(filepath.Join(c.DataDir(lab.DB1), "pg_wal", "0*"))
	for _, file := range append(files, filepath.Dir(files[0])) {
		must.Do(t, err, os.Chmod(file, 0o500))
	}
	_, _ = c.SQL(t.Context(), lab.DB1, "select pg_switch_wal()") // It may be the first to find out.
	w.requireFailover(lab.DB1, lab.DB2, fault)
	c.awaitSuccess(1)
	c.drctl("run", "show", "1").expect(exitDone, "Permission denied")
}

func TestStepOfTheWallClockChangesNoLeaseNoMeasureAndNoSchedule(t *testing.T) {
	long(t)
	hold := "#!/bin/sh\nprintf '5m' >\"$(dirname \"$0\")/../../../scratch/clock\"\nsleep 1\n"
	c := start(t, lab.Options{Backups: true, Hooks: map[string]string{"scale": hold}, Edit: appending("      schedule: \"@every 4m\"\n" + scaleByCommand)})
	c.awaitBackups(1)
	w := c.writeEverywhere()
	step := func(by string) {
		clock := filepath.Join(c.ScratchDir(), "clock")
		must.Do(t, os.WriteFile(clock, []byte(by), 0o666), c.HandOver(clock))
		w.awaitCommit(lab.DB1, time.Now().Add(1500*time.Millisecond))
	}
	step("5m")
	c.awaitJobs(model.JobBackup, "the schedule to fire", func(jobs []model.Job) bool {
		last := jobs[len(jobs)-1]
		return last.By == "schedule" && last.Status == model.JobSucceeded && time.Until(last.Started) > time.Minute
	})
	fired := len(c.awaitJobs(model.JobBackup, "the jobs", func([]model.Job) bool { return true }))
	for _, by := range []string{"0s", "-5m", "4m30s", "0s"} {
		step(by)
	}
	equal(t, "backups after the clock went back and forth", len(c.awaitJobs(model.JobBackup, "the jobs", func([]model.Job) bool { return true })), fired)
	equal(t, "failed writes", len(w.book.Entries().On(lab.DB1.Name).Failed()), 0)

	// The hook steps the clock in the middle of the run.
	fault := c.killRegion(lab.Home)
	w.requireFailover(lab.DB1, lab.DB2, fault)
	c.awaitSuccess(1)
	run, took := c.runs()[0], time.Since(fault)
	if run.Duration.Std() < time.Second || run.Duration.Std() > took || run.LossBound.Std() > took {
		t.Errorf("within %s the run measured %s, and a loss of %s", took, run.Duration, run.LossBound)
	}
}
