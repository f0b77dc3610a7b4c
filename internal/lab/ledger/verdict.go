package ledger

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

// Verdict is what one failover cost the writers.
type Verdict struct {
	From, To model.MemberName
	// Commits counts the acknowledged writes.
	Commits int
	// Outage runs from the fault to the new primary's first acknowledgement.
	Outage time.Duration
	// Lost are the acknowledged commits that the new primary does not hold.
	Lost Entries
	// Overlap is how long the old primary went on acknowledging after the new
	// one can first have committed. Anything but zero means two writers.
	Overlap time.Duration
}

// Judge gives the verdict on a ledger that spans one failover, from the moment
// of the fault and the rows of the new primary.
func (e Entries) Judge(fault time.Time, rows Rows) (Verdict, error) {
	commits := e.Acknowledged()
	if len(commits) == 0 || commits[0].Answered.After(fault) {
		return Verdict{}, errors.New("no commit was acknowledged before the fault")
	}
	from := commits[0].Node
	before, after := commits.On(from), commits.where(func(e Entry) bool { return e.Node != from })
	if len(after) == 0 {
		return Verdict{}, fmt.Errorf("no node but %s acknowledged a commit", from)
	}
	to := after[0].Node
	if len(after.On(to)) != len(after) {
		return Verdict{}, fmt.Errorf("a third node acknowledged commits, besides %s and %s", from, to)
	}
	// Doubt counts against the cluster: the old primary committed as late, and
	// the new one as early, as the writers' clocks allow.
	earliest := slices.MinFunc(after, func(a, b Entry) int { return a.Sent.Compare(b.Sent) }).Sent
	return Verdict{
		From: from, To: to, Commits: len(commits),
		Outage:  after[0].Answered.Sub(fault),
		Lost:    e.Missing(rows),
		Overlap: max(0, before[len(before)-1].Answered.Sub(earliest)),
	}, nil
}

// Overlap is the longest that a node went on acknowledging after another can
// first have committed, in a ledger that spans any number of moves. Doubt counts
// against the cluster, as in a [Verdict].
func (e Entries) Overlap() (longest time.Duration) {
	commits := e.Acknowledged()
	slices.SortFunc(commits, func(a, b Entry) int { return a.Sent.Compare(b.Sent) })
	// answered is the latest answer to any write that was sent earlier.
	answered := map[model.MemberName]time.Time{}
	for _, commit := range commits {
		for node, at := range answered {
			if node != commit.Node {
				longest = max(longest, at.Sub(commit.Sent))
			}
		}
		if commit.Answered.After(answered[commit.Node]) {
			answered[commit.Node] = commit.Answered
		}
	}
	return longest
}

// Resold keeps the acknowledged sales whose seat was later sold to another buyer.
func (e Entries) Resold() (resold Entries) {
	sales := map[Seat]Entry{}
	for _, sale := range e.where(func(e Entry) bool { return e.Err == nil && e.Seat != 0 }) {
		if earlier, sold := sales[sale.Seat]; sold {
			resold = append(resold, earlier)
		}
		sales[sale.Seat] = sale
	}
	return resold
}
