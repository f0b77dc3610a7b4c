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
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/ledger"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// requireNoLoss is [traffic.requireFailover] for a move that may lose nothing.
func (w *traffic) requireNoLoss(from, to lab.Member, began time.Time) ledger.Verdict {
	w.t.Helper()
	verdict := w.requireFailover(from, to, began)
	equal(w.t, "commits lost", len(verdict.Lost), 0)
	return verdict
}

func (c cluster) scaled() string {
	calls, _ := os.ReadFile(filepath.Join(c.ScratchDir(), "scaled"))
	return string(calls)
}

func TestSwitchoverAndBackLosesNothing(t *testing.T) {
	c := start(t, lab.Options{Hooks: scaleHook, Edit: appending(scaleByCommand)})
	c.drctl("switchover", "orders", "--to", "sao-paulo", "--yes").expect(exitRefused, "db1 is the primary")
	c.drctl("switchover", "orders", "--dry-run").expect(exitDone, "db2 (fortaleza)", "loss  none")

	w, began := c.writeEverywhere(), time.Now()
	c.drctl("switchover", "orders", "--to", "fortaleza", "--yes").expect(exitDone, "no acknowledged commit was lost")
	w.requireNoLoss(lab.DB1, lab.DB2, began)
	c.awaitTrafficTo(lab.DB2, lab.App2, lab.S1, lab.S2, lab.S3)
	equal(t, "the scaling", c.scaled(), "orders fortaleza 10\norders sao-paulo 2\n")
	c.awaitState(model.Protected)
	w.stop()

	c.drctl("switchover", "orders", "--at", "in 1h", "--yes").expect(exitDone, "--cancel")
	c.drctl("status").expect(exitDone, "switches over to another region at")
	c.drctl("switchover", "orders", "--cancel", "--yes").expect(exitDone, "cancelled")
	w, began = c.writeEverywhere(), time.Now()
	c.drctl("switchover", "orders", "--to", "db1", "--at", "in 2s", "--yes").expect(exitDone)
	w.requireNoLoss(lab.DB2, lab.DB1, began)
	c.awaitSuccess(2)
	if started := c.runs()[0].Started; started.Sub(began) < 2*time.Second {
		t.Errorf("it started %s after it was scheduled", started.Sub(began))
	}
	c.awaitState(model.Protected)
	w.awaitCopies(lab.DB1, lab.DB2)
}

func TestSwitchoverThatCannotFinishLeavesThePrimaryWriting(t *testing.T) {
	c := start(t, lab.Options{})
	w := c.writeEverywhere()
	c.sql(lab.DB2, "select pg_wal_replay_pause()")
	c.sql(lab.DB1, "select pg_sleep(0.3)")
	c.drctl("switchover", "orders", "--yes", "--detach").expect(exitDone)
	w.awaitCommit(lab.DB1, time.Now().Add(time.Second))
	equal(t, "failed writes while the standby is behind", len(w.book.Entries().On(lab.DB1.Name).Failed()), 0)

	// The leader dies with the primary stopped, and the standby before the next goes on.
	must.Do(t, os.WriteFile(filepath.Join(c.ScratchDir(), "after-drain"), nil, 0o644))
	leader, err := c.Leader(t.Context())
	must.Do(t, err)
	c.sql(lab.DB2, "select pg_wal_replay_resume()")
	c.await("the leader to die", func(context.Context) error { return lab.Unless(!c.Running(leader.Part(lab.Server)), "it runs") })
	c.killHosts(lab.DB2)
	w.awaitCommit(lab.DB1, time.Now())
	equal(t, "the run", c.runs()[0].Status, model.RunRolledBack)

	must.Do(t, c.Start(leader, lab.DB2), c.Settle(t.Context()))
	w.awaitCopies(lab.DB1, lab.DB2)
	w.requireNoCommit(lab.DB2, time.Time{})
}

func TestRegionWithNoApplicationIsLeftAfterLeaveAfter(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Edit: func(_ *lab.Lab, topology string) string {
		return strings.Replace(topology, "mode: automatic", "mode: automatic\n      leave_after: 2s", 1)
	}})
	w := c.writeEverywhere()
	fault := c.killHosts(lab.App1)
	w.requireNoLoss(lab.DB1, lab.DB2, fault)
	c.awaitSuccess(1)
	c.awaitTrafficTo(lab.DB2, lab.App2, lab.S3)
	c.drctl("run", "show", "1").expect(exitDone, "switchover", "the application in sao-paulo is")
}

func TestLostHostIsReplacedWithinItsRegion(t *testing.T) {
	t.Parallel()
	for _, durability := range []model.Durability{model.Async, model.Sync} {
		t.Run(string(durability), func(t *testing.T) {
			c := start(t, lab.Options{LocalStandby: true, Durability: durability, Hooks: scaleHook, Edit: appending(scaleByCommand)})
			c.awaitStreaming(lab.DB2, lab.DB4)
			w := c.writeEverywhere()
			// The local standby falls behind the remote one, and must get the rest from there.
			receiver := c.backend(lab.DB1, "select pid from pg_stat_replication where application_name = 'db4'")
			must.Do(t, receiver.Signal(syscall.SIGSTOP))
			w.awaitCommit(lab.DB1, time.Now().Add(300*time.Millisecond))
			w.replicated = time.Now()
			w.awaitCopies(lab.DB2)
			verdict := w.requireFailover(lab.DB1, lab.DB4, c.killHosts(lab.DB1))
			if durability == model.Sync {
				equal(t, "commits lost", len(verdict.Lost), 0)
			}
			c.awaitSuccess(1)
			c.awaitTrafficTo(lab.DB4, lab.App1, lab.S3)
			equal(t, "the scaling", c.scaled(), "")
			c.awaitState(model.Protected)
		})
	}
}
