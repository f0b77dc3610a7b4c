//go:build e2e

package e2e

import (
	"context"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// harmless are faults that must not touch the primary. Each stays until the
// test restarts whatever has died.
var harmless = []struct {
	name  string
	fault func(*testing.T, cluster)
}{
	{"the leader dies", func(t *testing.T, c cluster) {
		leader, err := c.Leader(t.Context())
		must.Do(t, err)
		c.killHosts(leader)
	}},
	{"all servers die", func(_ *testing.T, c cluster) { c.killHosts(c.Of(lab.Server)...) }},
	{"the standby's region dies", func(_ *testing.T, c cluster) { c.killRegion(lab.Standby) }},
	{"the witness dies", func(_ *testing.T, c cluster) { c.killRegion(lab.Witness) }},
	{"the agents restart", func(t *testing.T, c cluster) {
		must.Do(t, c.Terminate(lab.DB1), c.Start(lab.DB1), c.Terminate(lab.DB2), c.Start(lab.DB2))
	}},
	{"the primary's agent crashes and restarts", func(t *testing.T, c cluster) {
		must.Do(t, c.Kill(lab.DB1.Part(lab.Agent)), c.Start(lab.DB1))
	}},
	{"the primary is cut off for half a lease", func(t *testing.T, c cluster) {
		needNamespaces(t)
		half := time.After(c.Lease.Std() / 2)
		must.Do(t, c.Partition(lab.Home))
		<-half
		must.Do(t, c.Heal(lab.Home))
	}},
}

func TestNoFailoverAndNoFailedWrite(t *testing.T) {
	c := start(t, lab.Options{Lease: 5 * time.Second})
	for _, test := range harmless {
		passed := t.Run(test.name, func(t *testing.T) {
			c := c.in(t)
			follower, pinned := c.write(c.Writer()), c.write(c.PinnedWriter(lab.DB1))
			follower.awaitCommit(lab.DB1, time.Time{})
			pinned.awaitCommit(lab.DB1, time.Time{})

			test.fault(t, c)
			// By then any lease from before the fault has run out.
			follower.awaitOutcome(time.Now().Add(c.Lease.Std() + time.Second))
			c.mend()

			for _, w := range []*traffic{follower, pinned} {
				w.awaitOutcome(time.Now())
				w.stop()
				w.awaitCopies(lab.DB1, lab.DB2)
			}
			equal(t, "runs", len(c.runs()), 0)
			equal(t, "the epoch", c.service().Epoch, 1)
		})
		if !passed {
			t.Fatal("the other faults need a sound lab")
		}
	}
}

// awaitOutcome waits for a commit that was sent after a moment, and fails the
// test if any write has failed.
func (w *traffic) awaitOutcome(since time.Time) {
	w.t.Helper()
	w.await("a commit", func(context.Context) error {
		entries := w.book.Entries()
		if failed := entries.Failed(); len(failed) > 0 {
			w.t.Fatalf("a write failed at %s: %v", failed[0].Answered.Format(time.StampMilli), failed[0].Err)
		}
		return lab.Unless(len(entries.Since(since)) > 0, "there is none")
	})
}

// mend restarts the regions that are frozen and the members that are dead.
func (c cluster) mend() {
	c.t.Helper()
	for _, region := range lab.Regions {
		processes, err := c.Processes(lab.Parts(c.In(region)...)...)
		must.Do(c.t, err)
		if len(processes) == 0 || processes[0].Stopped {
			must.Do(c.t, c.RestartRegion(region))
		}
	}
	must.Do(c.t, c.Start(c.Members...), c.Settle(c.t.Context()))
}
