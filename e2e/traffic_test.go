//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"time"

	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/ledger"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// traffic is writers at work on a cluster.
type traffic struct {
	cluster
	book *ledger.Ledger
	// replicated is a moment before which every commit has reached the standby.
	replicated time.Time
	stops      []func()
}

// write starts the given writers, which stop with the test at the latest.
func (c cluster) write(writers ...*ledger.Writer) *traffic {
	w := &traffic{cluster: c, book: ledger.New()}
	for _, writer := range writers {
		w.stops = append(w.stops, writer.Start(w.book))
	}
	c.t.Cleanup(w.stop)
	return w
}

// writeEverywhere starts a writer that follows DNS and one that is pinned to
// each node, so that no node can take a write unseen. It returns once every
// node has the first commits.
func (c cluster) writeEverywhere() *traffic {
	c.t.Helper()
	writers := []*ledger.Writer{c.Writer()}
	for _, node := range c.Of(lab.Agent) {
		writers = append(writers, c.PinnedWriter(node))
	}
	w := c.write(writers...)
	w.awaitAnyCommit(time.Time{})
	w.replicated = time.Now()
	w.awaitCopies(c.Of(lab.Agent)...)
	return w
}

func (w *traffic) stop() {
	for _, stop := range w.stops {
		stop()
	}
}

func (w *traffic) commits() ledger.Entries { return w.book.Entries().Acknowledged() }

func (w *traffic) lastFailure() string {
	failed := w.book.Entries().Failed()
	if len(failed) == 0 {
		return "no write has failed"
	}
	last := failed[len(failed)-1]
	return fmt.Sprintf("the last write to fail, on %q: %v", last.Node, last.Err)
}

// awaitAnyCommit returns the node that acknowledges a write sent after a moment.
func (w *traffic) awaitAnyCommit(since time.Time) (node lab.Member) {
	w.t.Helper()
	w.await("a commit", func(context.Context) error {
		commits := w.commits().Since(since)
		if len(commits) > 0 {
			node, _ = w.Member(commits[0].Node)
		}
		return lab.Unless(len(commits) > 0, w.lastFailure())
	})
	return node
}

// awaitCommit waits for a node to acknowledge a write sent after a moment.
func (w *traffic) awaitCommit(node lab.Member, since time.Time) {
	w.t.Helper()
	w.await("a commit on "+string(node.Name), func(context.Context) error {
		return lab.Unless(len(w.commits().On(node.Name).Since(since)) > 0, w.lastFailure())
	})
}

// awaitCopies waits for nodes to hold every commit so far.
func (w *traffic) awaitCopies(nodes ...lab.Member) {
	w.t.Helper()
	commits := w.commits()
	for _, node := range nodes {
		w.awaitRows(node, commits)
	}
}

func (c cluster) awaitRows(node lab.Member, commits ledger.Entries) {
	c.t.Helper()
	c.await(string(node.Name)+" to hold the commits", func(ctx context.Context) error {
		rows, err := c.Rows(ctx, node)
		if err != nil {
			return err
		}
		missing := commits.Missing(rows)
		return lab.Unless(len(missing) == 0, fmt.Sprintf("it lacks %d of %d", len(missing), len(commits)))
	})
}

// requireNoCommit keeps trying a node for one more lease, and fails the test if
// the node has acknowledged any write sent after a moment.
func (w *traffic) requireNoCommit(node lab.Member, since time.Time) {
	w.t.Helper()
	until := time.Now().Add(w.Lease.Std())
	w.await("more tries on "+string(node.Name), func(context.Context) error {
		return lab.Unless(len(w.book.Entries().On(node.Name).Since(until)) > 0, "no writer tries it")
	})
	if commits := w.commits().On(node.Name).Since(since); len(commits) > 0 {
		w.t.Fatalf("%s acknowledged %d writes, the first at %s", node.Name, len(commits), commits[0].Answered.Format(time.StampMilli))
	}
}

// requireFailover waits for writes to move from one node to another, and then
// holds the ledger to the promises: one writer, and no loss of what had been
// replicated. The writers go on.
func (w *traffic) requireFailover(from, to lab.Member, fault time.Time) ledger.Verdict {
	w.t.Helper()
	w.awaitCommit(to, fault)
	// An old primary that overstays needs time to show it.
	w.awaitCommit(to, time.Now().Add(time.Second))

	verdict, err := w.Judge(w.t.Context(), w.book.Entries(), fault)
	must.Do(w.t, err)
	w.t.Logf("%s to %s: outage %s, %d of %d commits lost, overlap %s",
		verdict.From, verdict.To, verdict.Outage.Round(time.Millisecond), len(verdict.Lost), verdict.Commits, verdict.Overlap)
	equal(w.t, "the old primary", verdict.From, from.Name)
	equal(w.t, "the new primary", verdict.To, to.Name)
	equal(w.t, "the time in which both took writes", verdict.Overlap, 0)
	for _, lost := range verdict.Lost {
		if lost.Node != from.Name || lost.Answered.Before(w.replicated) {
			w.t.Fatalf("%s has lost a commit that it once held: %+v", to.Name, lost)
		}
	}
	return verdict
}
