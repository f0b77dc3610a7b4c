// Package rejoin makes a stopped node that has left its primary's history able
// to follow again. It saves what only the node has, and then rewinds its data,
// or else keeps that and leaves the directory empty for a clone.
package rejoin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/agent/kept"
	"github.com/failoverd/failoverd/internal/agent/rejoin/loss"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/xlog"
)

// maxKept is the number of kept directories at which a standby that has fallen
// behind waits for a person.
const maxKept = 3

// Node is a data directory and the primary that it should follow.
type Node struct {
	Name         model.MemberName
	Instance     postgres.Instance
	ProgressFile string
	Losses       loss.Store

	// Primary is a connection string, and the rest is the service's.
	Primary  string
	SystemID wal.SystemID
	Lineage  wal.Lineage
	// Hold, if not empty, is a reason to start on nothing.
	Hold string

	// Doing is told of work that may take long, and Reached of each point that a crash could find.
	Doing   func(what string)
	Reached func(step string)
}

// Outcome is how far a diverged node has come.
type Outcome struct {
	Loss *model.LossSummary
	// Follows is set if its data can follow the primary, and Empty if it has none.
	Follows, Empty bool
	// Waiting says why it cannot go on.
	Waiting string
}

// Step takes a diverged node one step on. PostgreSQL must be stopped.
func (n Node) Step(ctx context.Context) (Outcome, error) {
	p, empty, err := n.resume(ctx)
	if err != nil || empty {
		return Outcome{Loss: p.Loss, Empty: empty}, err
	}
	switch {
	case p.Stage == rewound && p.Timeline == n.Lineage.Current():
		return Outcome{Loss: p.Loss, Follows: true}, nil
	case p.Stage == cloning:
		p = progress{}
	}
	heartbeats, waiting := n.mayBegin(ctx)
	if waiting != "" {
		return Outcome{Loss: p.Loss, Waiting: waiting}, nil
	}
	if p.Stage != "" {
		return n.leave(p, "its rewind was interrupted, or was to a timeline that has since been left")
	}
	control, err := n.Instance.Control(ctx)
	if err != nil {
		return Outcome{}, err
	}
	own, err := n.ownLineage(control)
	if err != nil {
		return n.leave(p, fmt.Sprintf("its history cannot be read: %v", err))
	}
	fork, found := findFork(own, n.Lineage)
	if !found {
		return n.leave(p, "its history does not show where it left the primary's")
	}
	report, saved, err := n.Losses.Report(fork)
	if err != nil {
		return Outcome{}, err
	}
	if saved && report.End.Timeline != own.Current() {
		// The node has left the history at this very place before, and has written on another timeline since.
		if err := n.Losses.SetAside(fork, time.Now()); err != nil {
			return Outcome{}, err
		}
		saved = false
	}
	if !saved {
		n.Doing("saving what it has written since " + fork.String())
		if report, err = n.Losses.Save(ctx, loss.Diverged{
			Node: n.Name, Instance: n.Instance, Lineage: own, Redo: control.Redo.LSN, Fork: fork,
			Heartbeats: heartbeats, Reached: n.reached,
		}); err != nil {
			return Outcome{}, fmt.Errorf("cannot save what only this node has: %w", err)
		}
		n.reached("saved")
		return Outcome{Loss: &report.LossSummary, Follows: loss.Follows(report)}, nil
	}
	switch p.Loss = &report.LossSummary; {
	case loss.Follows(report):
		return Outcome{Loss: p.Loss, Follows: true}, nil
	case len(report.Gaps) > 0:
		return n.leave(p, report.Gaps[0])
	case own.Current() == n.Lineage.Current():
		return n.leave(p, "its timeline has the same number as the primary's, which pg_rewind cannot tell apart")
	case n.Instance.HoldsCopies() != "":
		return n.leave(p, "pg_rewind would delete the data that is kept in "+n.Instance.HoldsCopies())
	}
	if err := n.checkpoint(ctx); err != nil {
		return Outcome{Loss: p.Loss, Waiting: "waiting for the primary's first checkpoint: " + err.Error()}, nil
	}
	return n.rewind(ctx, p)
}

// mayBegin says why the data, which may be the only copy, must stay as it is.
func (n Node) mayBegin(ctx context.Context) (heartbeats xlog.File, waiting string) {
	if n.Hold != "" {
		return heartbeats, n.Hold
	}
	heartbeats, err := n.reachPrimary(ctx)
	if err != nil {
		return heartbeats, "it cannot reach the primary: " + strings.Join(strings.Fields(err.Error()), " ")
	}
	return heartbeats, ""
}

// resume finishes what needs no primary.
func (n Node) resume(ctx context.Context) (p progress, empty bool, err error) {
	if p, err = n.progress(); err != nil {
		return p, false, err
	}
	if p.Stage == leaving {
		return p, true, n.setAside(&p)
	}
	switch empty, err = n.Instance.Empty(); {
	case err != nil:
	case empty && p.Stage != "" && p.Stage != cloning:
		// A person has taken the data away.
		err = n.enter(cloning, &p)
	case !empty && p.Stage == mending:
		err = n.repairRewound(ctx, &p)
	}
	return p, empty, err
}

// Abandon keeps the data of a stopped node, whatever it is.
func (n Node) Abandon(known model.KeptOrigin) (Outcome, error) {
	p, err := n.progress()
	if err != nil {
		return Outcome{}, err
	}
	if empty, err := n.Instance.Empty(); err != nil || (empty && p.Stage != leaving) {
		return Outcome{Empty: empty}, err
	}
	if p.Stage == cloning {
		p = progress{}
	}
	if p.Stage != leaving {
		p.Origin = known
	}
	return n.leave(p, known.Why)
}

// MayAbandon says why a standby that has fallen behind cannot be cloned again.
func (n Node) MayAbandon() error {
	if old := n.Instance.KeptDirs(); len(old) >= maxKept {
		return fmt.Errorf("it already keeps %d old data directories; have drctl remove-kept delete one, such as %s", len(old), old[0])
	}
	return n.Instance.CanSetAside()
}

func (n Node) leave(p progress, why string) (Outcome, error) {
	var err error
	if p.Stage != leaving {
		if err := n.Instance.CanSetAside(); err != nil {
			return Outcome{Loss: p.Loss}, fmt.Errorf("it must be cloned again (%s), but %w", why, err)
		}
		n.Doing("keeping its data, to be cloned again: " + why)
		if p.Left, p.Origin.Why = time.Now(), why; p.Stage == rewound {
			p.Origin.Counted = true // The rewind has undone what only it had.
		} else if p.Loss != nil {
			report, saved, _ := n.Losses.Report(p.Loss.Fork)
			p.Origin.Lost, p.Origin.Counted = p.Loss.Transactions, saved && len(report.Gaps) == 0
		}
		if p.Files == "" {
			p.Files = n.stashConfiguration()
		}
		err = n.enter(leaving, &p)
	}
	if err == nil {
		err = n.setAside(&p)
	}
	return Outcome{Loss: p.Loss, Empty: err == nil}, err
}

func (n Node) setAside(p *progress) error {
	old, err := n.Instance.SetAside(p.Left)
	if err != nil {
		return err
	}
	n.reached("set-aside")
	if old = cmp.Or(old, n.Instance.KeptDir(p.Left)); p.Loss != nil {
		if err := n.Losses.NoteKept(p.Loss.Fork, old); err != nil {
			return err
		}
	}
	_ = kept.Note(old, p.Origin) // Without the note it is only known less well.
	p.Files = cmp.Or(p.Files, old)
	return n.enter(cloning, p)
}

// Finish comes before a stopped standby is cloned or started, and says why it must wait.
func (n Node) Finish(ctx context.Context) (waiting string, err error) {
	if p, err := n.progress(); err != nil || p.Stage == "" {
		return "", err
	}
	p, empty, err := n.resume(ctx)
	switch {
	case err != nil || empty:
		return "", err
	case p.Stage == cloning:
		if err := copyConfiguration(ctx, p.Files, n.Instance.DataDir); err != nil {
			return "", err
		}
		return "", n.Done()
	case p.Stage == rewound && p.Timeline == n.Lineage.Current():
		// Without its checkpoint, PostgreSQL does not run for long enough to be found stranded.
		if start, err := n.recoveryStart(ctx); err != nil || n.Hold != "" {
			return "", err
		} else if need, err := n.Need(ctx, start); err != nil || !need.Gone || need.At > start {
			return "", nil
		}
	}
	if _, waiting = n.mayBegin(ctx); waiting == "" {
		_, err = n.leave(p, "its rewound data cannot follow the primary")
	}
	return waiting, err
}

// ownLineage is that of the node's newest log. A standby's control file can lag behind that.
func (n Node) ownLineage(control postgres.Control) (wal.Lineage, error) {
	segments, err := xlog.Segments(n.Instance.WALFile(""))
	if err != nil {
		return nil, err
	}
	if len(segments) > 0 {
		if newest := wal.TimelineOf(segments[len(segments)-1]); newest > control.Timeline && newest != n.Lineage.Current() {
			if lineage, err := n.Instance.Lineage(newest); err == nil && lineage.Contains(control.Redo) {
				return lineage, nil
			}
		}
	}
	return n.Instance.Lineage(control.Timeline)
}

// findFork returns the last position that two lineages share. It is false if
// they are the same, or share nothing.
func findFork(a, b wal.Lineage) (wal.Position, bool) {
	shared := 0
	for shared < min(len(a), len(b)) && a[shared] == b[shared] {
		shared++
	}
	var ends []wal.LSN
	for _, lineage := range []wal.Lineage{a, b} {
		if shared < len(lineage) {
			ends = append(ends, lineage[shared].LSN)
		}
	}
	if shared == 0 || len(ends) == 0 || slices.Contains(ends, 0) {
		return wal.Position{}, false
	}
	return wal.Position{Timeline: a[shared-1].Timeline, LSN: slices.Min(ends)}, true
}
