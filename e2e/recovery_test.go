//go:build e2e

package e2e

import (
	"context"
	"errors"
	"syscall"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/proc"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func TestEmptiedHomeNodeNeverBecomesAnEmptyPrimary(t *testing.T) {
	t.Parallel()
	for name, wholeHost := range map[string]bool{"new data disk": false, "new host": true} {
		t.Run(name, func(t *testing.T) {
			const identify = "select system_identifier from pg_control_system()"
			c := start(t, lab.Options{})
			w := c.writeEverywhere()
			identifier := c.sql(lab.DB1, identify)

			// It is back within its lease, so the cluster still takes it for the primary.
			fault := c.killHosts(lab.DB1)
			c.emptyDataDir(lab.DB1)
			if wholeHost {
				c.copyAfresh(lab.DB1)
			}
			back := time.Now()
			must.Do(t, c.Start(lab.DB1))

			w.requireFailover(lab.DB1, lab.DB2, fault)
			c.awaitRows(lab.DB1, w.commits().On(lab.DB2.Name))
			equal(t, "the database on db1", c.sql(lab.DB1, identify), identifier)
			w.requireNoCommit(lab.DB1, back)
			c.awaitState(model.Protected)
		})
	}
}

func TestCrashedBackendLeavesThePrimaryWritable(t *testing.T) {
	c := start(t, lab.Options{})
	w := c.writeEverywhere()

	conn, err := c.Connect(t.Context(), lab.DB1)
	must.Do(t, err)
	defer conn.Close(t.Context())
	processes, err := c.Processes(lab.DB1.Part(lab.Postgres))
	must.Do(t, err)
	backend := processes.Where(func(p proc.Process) bool { return p.PID == int(conn.PgConn().PID()) })
	equal(t, "backends to crash", len(backend), 1)
	must.Do(t, backend.Signal(syscall.SIGKILL))

	c.await("PostgreSQL to stop", func(context.Context) error {
		return lab.Unless(len(processes.Where(proc.Process.Alive)) == 0, "it is still there")
	})
	w.awaitCommit(lab.DB1, time.Now().Add(c.Lease.Std()))
	w.awaitCopies(lab.DB1, lab.DB2)
	c.awaitState(model.Protected)
	equal(t, "runs", len(c.runs()), 0)
}

func TestCrashLoopUsesUpTheRestartBudgetAndFailsOver(t *testing.T) {
	c := start(t, lab.Options{RestartBudget: 5 * time.Second})
	w := c.writeEverywhere()

	// PostgreSQL gets as far as a commit each time, which must not reset the budget.
	fault, crashes := time.Now(), 0
	crashed := fault
	c.await("the crashes to end in a failover", func(context.Context) (err error) {
		commits := w.commits().Since(crashed)
		if len(commits.On(lab.DB1.Name)) > 0 {
			err = c.Kill(lab.DB1.Part(lab.Postgres))
			crashed = time.Now()
			crashes++
		}
		return errors.Join(err, lab.Unless(len(commits.On(lab.DB2.Name)) > 0, "db2 takes no writes"))
	})
	if crashes < 2 {
		t.Error("the primary was never restarted in place")
	}
	w.requireFailover(lab.DB1, lab.DB2, fault)
	c.awaitSuccess(1)
}

func TestWholeClusterRestartKeepsItsState(t *testing.T) {
	c := start(t, lab.Options{})
	w := c.writeEverywhere()
	w.requireFailover(lab.DB1, lab.DB2, c.killHosts(lab.DB1))
	c.awaitSuccess(1)
	c.drctl("pause", "orders", "--yes").expect(exitDone)

	c.killHosts(c.Members...)
	back := time.Now()
	must.Do(t, c.Start(c.Members...))

	w.awaitCommit(lab.DB2, back)
	c.awaitRows(lab.DB2, w.commits().On(lab.DB2.Name))
	w.requireNoCommit(lab.DB1, back)
	c.awaitDig(lab.DatabaseName, lab.DB2, lab.S1, lab.S2, lab.S3)
	c.awaitSuccess(1)
	service := c.service()
	equal(t, "the epoch", service.Epoch, 2)
	equal(t, "paused", service.Paused, true)
}
