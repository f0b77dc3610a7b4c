//go:build e2e

package e2e

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func (c cluster) awaitReason(phrase string) summary.ServiceStatus {
	c.t.Helper()
	return c.awaitService(lab.Service, "said to be: "+phrase, func(s summary.ServiceStatus) bool { return strings.Contains(s.Reason, phrase) })
}

func (c cluster) awaitNoCaretaker(node lab.Member) {
	c.t.Helper()
	c.await("the caretaker to end", func(context.Context) error { return lab.Unless(!c.Running(node.Part(lab.Caretaker)), "it runs") })
}

func (c cluster) stopPostgres(node lab.Member) {
	c.t.Helper()
	said, err := c.RunDaemon(c.t.Context(), node, "", "stop-postgres", "--dir", c.NodeDir(node.Name))
	must.Do(c.t, err, lab.Unless(said == "", said))
	equal(c.t, "PostgreSQL runs", c.Running(node.Part(lab.Postgres)), false)
}

// requireUndisturbed waits for a node to outlast its lease, and fails the test if it has refused any write since a moment.
func (w *traffic) requireUndisturbed(node lab.Member, since time.Time) {
	w.t.Helper()
	w.awaitCommit(node, time.Now().Add(w.Lease.Std()))
	if failed := w.book.Entries().On(node.Name).Since(since).Failed(); len(failed) > 0 {
		w.t.Fatalf("%d writes failed on %s, the first with: %v", len(failed), node.Name, failed[0].Err)
	}
}

func (c cluster) requireSwitchovers(count int) {
	c.t.Helper()
	c.awaitSuccess(count)
	for _, run := range c.runs() {
		equal(c.t, "the runbook", run.Runbook, "switchover")
	}
}

func TestStoppedAgentHandsTheServiceOverAndARestartedOneDoesNot(t *testing.T) {
	c := start(t, lab.Options{})
	w, began := c.writeEverywhere(), time.Now()

	// The restart takes longer than the lease.
	must.Do(t, c.Terminate(lab.DB1))
	w.requireUndisturbed(lab.DB1, began)
	equal(t, "the state", c.awaitReason("the agent of db1 is stopped").State, model.Degraded)
	must.Do(t, c.Start(lab.DB1))
	c.awaitState(model.Protected)
	c.awaitNoCaretaker(lab.DB1)
	w.requireUndisturbed(lab.DB1, began)
	equal(t, "runs", len(c.runs()), 0)

	began = time.Now()
	must.Do(t, c.Terminate(lab.DB1))
	w.requireNoLoss(lab.DB1, lab.DB2, began)
	t.Logf("a stop of the agent stopped writes for %s", w.longestGap(began))
	c.requireSwitchovers(1)
	c.awaitNoCaretaker(lab.DB1)
	w.awaitCopies(lab.DB1)
	must.Do(t, c.Start(lab.DB1))
	c.awaitState(model.Protected)
	w.stop()

	// This is what the units do as a host shuts down.
	w = c.writeEverywhere()
	began = time.Now()
	must.Do(t, c.Terminate(lab.DB2))
	c.stopPostgres(lab.DB2)
	w.requireNoLoss(lab.DB2, lab.DB1, began)
	t.Logf("a shutdown stopped writes for %s", w.longestGap(began))
	c.requireSwitchovers(2)
}

func TestDuringAPauseThePrimaryOutlivesItsAgent(t *testing.T) {
	c := start(t, lab.Options{})
	w, began := c.writeEverywhere(), time.Now()
	c.drctl("pause", "orders", "--yes").expect(exitDone)
	c.await("a caretaker to stand by", func(context.Context) error { return lab.Unless(c.Running(lab.DB1.Part(lab.Caretaker)), "none does") })
	must.Do(t, c.Kill(lab.DB1.Part(lab.Agent)))
	c.awaitNoCaretaker(lab.DB1)
	w.requireUndisturbed(lab.DB1, began)

	c.drctl("resume", "orders", "--yes").expect(exitDone)
	status := c.awaitReason("a failover would need --assume-fenced; start the agent of db1")
	equal(t, "the state", status.State, model.Degraded)
	equal(t, "the lease is suspended", status.LeaseSuspended, true)
	c.drctl("failover", "orders", "--yes", "--accept-data-loss").expect(exitRefused, "is suspended", "--assume-fenced")
	must.Do(t, c.Start(lab.DB1))
	equal(t, "the lease is suspended", c.awaitState(model.Protected).LeaseSuspended, false)

	c.drctl("pause", "orders", "--yes").expect(exitDone)
	must.Do(t, c.Terminate(lab.DB1))
	c.awaitNoCaretaker(lab.DB1)
	c.drctl("failover", "orders", "--yes", "--assume-fenced", "--accept-data-loss").expect(exitFailed, "still answers")
	w.requireUndisturbed(lab.DB1, began)

	fault := c.killHosts(lab.DB1)
	c.drctl("failover", "orders", "--yes", "--assume-fenced").expect(exitRefused, "may lack acknowledged commits")
	c.drctl("failover", "orders", "--yes", "--assume-fenced", "--accept-data-loss").expect(exitDone)
	w.requireNoLoss(lab.DB1, lab.DB2, fault)
	c.awaitEvent("gave their word")

	// The host comes back with the suspended terms on its disk, and nobody to tell it more.
	c.killHosts(lab.S1, lab.S2, lab.S3, lab.DB2)
	must.Do(t, c.Start(lab.DB1))
	c.awaitLog(lab.DB1, "waiting for the lease")
	equal(t, "the old primary runs", c.Running(lab.DB1.Part(lab.Postgres)), false)
}

func TestShutdownDuringAPauseLeavesAFailoverPossible(t *testing.T) {
	long(t)
	c := start(t, lab.Options{})
	w := c.writeEverywhere()
	c.drctl("pause", "orders", "--yes").expect(exitDone)
	must.Do(t, c.Terminate(lab.DB1))
	c.awaitNoCaretaker(lab.DB1)
	equal(t, "the lease is suspended", c.service().LeaseSuspended, true)
	fault := time.Now()
	c.stopPostgres(lab.DB1)
	c.drctl("resume", "orders", "--yes").expect(exitDone)
	w.requireNoLoss(lab.DB1, lab.DB2, fault)
}

func TestReturnedAgentArmsTheTimerAgain(t *testing.T) {
	long(t)
	c := start(t, lab.Options{})
	w := c.writeEverywhere()
	c.drctl("pause", "orders", "--yes").expect(exitDone)
	must.Do(t, c.Terminate(lab.DB1))
	c.awaitNoCaretaker(lab.DB1)
	c.drctl("resume", "orders", "--yes").expect(exitDone)
	must.Do(t, c.Start(lab.DB1))
	c.awaitState(model.Protected)
	fault := time.Now()
	must.Do(t, c.Kill(lab.DB1.Part(lab.Agent)))
	w.requireNoLoss(lab.DB1, lab.DB2, fault)
	equal(t, "the old primary runs", c.Running(lab.DB1.Part(lab.Postgres)), false)
}

func TestCaretakerKeepsAPrimaryThatCannotMove(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Mode: model.Manual})
	w, began := c.writeEverywhere(), time.Now()
	must.Do(t, c.Terminate(lab.DB1))
	c.awaitReason("the service stays, since orders is in manual mode")
	w.requireUndisturbed(lab.DB1, began)

	c.killHosts(lab.S1, lab.S2, lab.S3)
	w.requireUndisturbed(lab.DB1, began)
	must.Do(t, c.Start(lab.S1, lab.S2, lab.S3))

	c.killHosts(lab.DB2)
	c.awaitLossless(lab.Member{})
	c.applyEdited("mode: manual", "mode: automatic")
	c.awaitReason("has no healthy standby")
	w.requireUndisturbed(lab.DB1, began)

	began = time.Now()
	must.Do(t, c.Start(lab.DB2))
	w.requireNoLoss(lab.DB1, lab.DB2, began)
	c.requireSwitchovers(1)
}

func TestHandoverUnderSyncStrictLeavesAStandbyToWaitFor(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Durability: model.SyncStrict})
	w, began := c.writeEverywhere(), time.Now()
	must.Do(t, c.Terminate(lab.DB1))
	w.requireNoLoss(lab.DB1, lab.DB2, began)
	c.awaitNoCaretaker(lab.DB1)
	w.requireUndisturbed(lab.DB2, time.Now())
}
