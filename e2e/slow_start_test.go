//go:build e2e

package e2e

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/proc"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// freezeWorker stops the process of a node that has a phrase in its title, as soon as there is one.
func (c cluster) freezeWorker(node lab.Member, title string) (found proc.Table) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); len(found) == 0; {
		all, err := c.Processes(node.Part(lab.Postgres))
		must.Do(c.t, err, lab.Unless(time.Now().Before(deadline), "no process is called "+title))
		found = all.Where(func(p proc.Process) bool { return strings.Contains(p.Args()[0], title) })
	}
	must.Do(c.t, found.Signal(syscall.SIGSTOP))
	return found
}

// crawl lets a frozen process work in short bursts for a while, as on a slow disk, and then at full speed.
func (c cluster) crawl(worker proc.Table, length time.Duration) {
	c.t.Helper()
	for began := time.Now(); time.Since(began) < length; time.Sleep(200 * time.Millisecond) {
		must.Do(c.t, lab.Unless(worker[0].Alive(), "the process has ended"), worker.Signal(syscall.SIGCONT))
		time.Sleep(2 * time.Millisecond)
		must.Do(c.t, worker.Signal(syscall.SIGSTOP))
	}
	must.Do(c.t, worker.Signal(syscall.SIGCONT))
}

func TestPrimaryInCrashRecoveryIsLeftOnlyIfItMakesNoProgress(t *testing.T) {
	long(t)
	const budget, fill = 3 * time.Second, "insert into bulk select generate_series(1, 1000000)"
	c := start(t, lab.Options{Durability: model.Async, RestartBudget: budget, RPO: 5 * time.Minute})
	c.sql(lab.DB1, "create table bulk (n int)")
	c.killHosts(lab.DB2)
	c.sql(lab.DB1, fill)
	// PostgreSQL cannot start without this directory.
	needed := filepath.Join(c.DataDir(lab.DB1), "pg_notify")
	must.Do(t, os.Chmod(needed, 0), c.Kill(lab.DB1.Part(lab.Postgres)))
	c.awaitReason("restart budget")

	// The standby, which lacks the rows, is mended first.
	must.Do(t, c.Start(lab.DB2))
	c.awaitService(lab.Service, "with a standby", func(s summary.ServiceStatus) bool { return s.Nodes[1].Phase == string(model.PhaseStandby) })
	must.Do(t, os.Chmod(needed, 0o700))
	c.crawl(c.freezeWorker(lab.DB1, "startup"), 2*budget)
	c.awaitState(model.Protected)
	equal(t, "runs", len(c.runs()), 0)
	equal(t, "the rows", c.sql(lab.DB1, "select count(*) from bulk"), "1000000")

	c.sql(lab.DB1, "checkpoint")
	c.sql(lab.DB1, fill)
	c.await("the standby to have the rows", func(context.Context) error {
		return lab.Unless(c.sql(lab.DB2, "select count(*) from bulk") == "2000000", "it has not")
	})
	must.Do(t, c.Kill(lab.DB1.Part(lab.Postgres)))
	c.freezeWorker(lab.DB1, "startup")
	c.awaitSuccess(1)
	equal(t, "the rows", c.sql(lab.DB2, "select count(*) from bulk"), "2000000")
}
