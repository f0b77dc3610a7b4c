//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/ledger"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// audit is the load on a cluster, and the judge of what its clients were told.
type audit struct {
	cluster
	// followers look the database up. The pinned writers keep trying each node from
	// its own region, where no partition delays an answer, and so they time an overlap.
	followers, pinned *traffic
	proxied           *committers
	// commits are all that have been checked, and lost those of them that are gone.
	commits ledger.Entries
	lost    ledger.Rows
	// latest are the pinned writers' commits at the last check.
	latest ledger.Entries
	since  time.Time
}

func (c cluster) startAudit() *audit {
	sells := func(w *ledger.Writer) *ledger.Writer { w.Sells = true; return w }
	var pinned []*ledger.Writer
	for _, node := range c.Of(lab.Agent) {
		pinned = append(pinned, c.PinnedWriter(node), sells(c.PinnedWriter(node)))
	}
	return &audit{
		cluster: c, lost: ledger.Rows{}, proxied: c.startCommitters(),
		followers: c.write(c.Writer(), c.Writer(), sells(c.Writer())), pinned: c.write(pinned...),
	}
}

func (a *audit) forgetService() { a.since = time.Now() }

// served fails until a client that follows DNS has committed on a node, after [audit.forgetService].
func (a *audit) served(node lab.Member) error {
	if len(a.followers.commits().Since(a.since).On(node.Name)) == 0 {
		return fmt.Errorf("no client has committed on %s; %s", node.Name, a.followers.lastFailure())
	}
	return nil
}

func (a *audit) awaitService(when string) {
	a.t.Helper()
	a.forgetService()
	a.await("a commit "+when, func(context.Context) error {
		return lab.Unless(len(a.followers.commits().Since(a.since)) > 0, a.followers.lastFailure())
	})
}

// check holds what was acknowledged since the last check to the promises.
func (a *audit) check(primary lab.Member, durability model.Durability) string {
	proxied := a.proxied.take(a.cluster)
	pinned := a.pinned.book.Take().Acknowledged()
	if overlap := slices.Concat(a.latest, pinned).Overlap(); overlap > 0 {
		a.t.Fatalf("two nodes took writes for %s", overlap)
	}
	commits := slices.Concat(pinned, a.followers.book.Take().Acknowledged(), proxied.Acknowledged())
	slices.SortFunc(commits, func(a, b ledger.Entry) int { return a.Answered.Compare(b.Answered) })
	a.latest, a.commits = pinned, append(a.commits, commits...)

	var rows ledger.Rows
	a.await("the primary's rows", func(ctx context.Context) (err error) {
		rows, err = a.Rows(ctx, primary, slices.Concat(commits, proxied)...)
		return err
	})
	failures := a.proxied.checkFailures(a.cluster, proxied, rows)
	lost := commits.Missing(rows)
	if len(lost) > 0 && durability.Waits() {
		a.t.Fatalf("%d acknowledged commits are lost, the first being %+v", len(lost), lost[0])
	}
	saved := a.savedRows()
	for _, commit := range lost {
		if a.lost[commit.ID] = true; !strings.Contains(saved, fmt.Sprint(commit.ID)) {
			a.t.Fatalf("a commit is lost, and is not among the rows that were saved: %+v", commit)
		}
	}
	var gap time.Duration
	for i := 1; i < len(commits); i++ {
		gap = max(gap, commits[i].Answered.Sub(commits[i-1].Answered))
	}
	return fmt.Sprintf("no commit for %.1f s; %d of %d lost; failed COMMITs %v", gap.Seconds(), len(lost), len(commits), failures)
}

// savedRows is what drctl lost --rows would print.
func (a *audit) savedRows() string {
	var rows strings.Builder
	for _, node := range a.Of(lab.Agent) {
		files, err := filepath.Glob(filepath.Join(a.NodeDir(node.Name), "lost", "*", "rows.jsonl"))
		must.Do(a.t, err)
		for _, file := range files {
			content, err := os.ReadFile(file)
			must.Do(a.t, err)
			rows.Write(content)
		}
	}
	return rows.String()
}

// close goes over the whole run once more, on every node.
func (a *audit) close() string {
	a.followers.stop()
	a.pinned.stop()
	kept := slices.DeleteFunc(slices.Clone(a.commits), func(e ledger.Entry) bool { return a.lost[e.ID] })
	for _, node := range a.Of(lab.Agent) {
		a.awaitRows(node, kept)
	}
	if resold := kept.Resold(); len(resold) > 0 {
		a.t.Errorf("%d seats were sold twice with neither sale reported lost, the first being %+v", len(resold), resold[0])
	}
	sales := slices.DeleteFunc(slices.Clone(a.commits), func(e ledger.Entry) bool { return e.Seat == 0 })
	return fmt.Sprintf("no overlap of writers; %d of %d commits lost; %d of %d sales were of a seat already sold",
		len(a.lost), len(a.commits), len(sales.Resold()), len(sales))
}
