package repository

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/backup"
)

// retention says what may go.
type retention struct {
	due []backup.ID
	// before is the offset from which all WAL stays.
	before backup.LSN
	// spared are backups outside the window, which keep only their own WAL.
	spared []storedBackup
}

// anchor returns the backup that serves the beginning of a window: of those that
// had finished by then and can be restored, the one that stops last in the WAL.
// The newest would not do, since one from a standby that lagged may lie before a gap.
func (c *chain) anchor(ctx context.Context, horizon time.Time) (backup.Backup, bool, error) {
	old := slices.DeleteFunc(slices.Clone(c.Bases), func(b backup.Backup) bool { return b.Finished.After(horizon) || !c.Usable(b) })
	slices.SortFunc(old, func(a, b backup.Backup) int { return cmp.Or(cmp.Compare(b.Stop.LSN, a.Stop.LSN), byFinish(b, a)) })
	old, err := c.FromFirstWhole(ctx, old)
	if err != nil || len(old) == 0 {
		return backup.Backup{}, false, err
	}
	return old[0], true, nil
}

// retention decides what a window that begins at horizon does not need. With no
// anchor, everything stays.
func (c *chain) retention(ctx context.Context, horizon time.Time) (r retention, err error) {
	anchor, found, err := c.anchor(ctx, horizon)
	if !found {
		return r, err
	}
	r.before = anchor.Start.LSN
	all := c.inOrder()
	// The second differs if it lies on an abandoned branch.
	verifiedHere, verifiedAnywhere := lastVerified(c.Bases), lastVerified(all)
	for _, b := range all {
		switch {
		case b.ID == anchor.ID || b.Finished.After(horizon):
			r.keep(b)
		case b.ID == verifiedHere || b.ID == verifiedAnywhere:
			r.spared = append(r.spared, c.backups[b.ID])
		default:
			r.due = append(r.due, b.ID)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(c.damaged)) {
		if c.testedAfter(id, verifiedHere) {
			// Another repository may have its manifest. Which WAL it needs is unknown.
			r.before = 0
		} else if id < anchor.ID {
			r.due = append(r.due, id)
		}
	}
	return r, nil
}

// testedAfter reports whether a backup, readable or not, has passed a restore test and is later than another.
func (inv *inventory) testedAfter(id, other backup.ID) bool { return inv.verified[id] && id > other }

func lastVerified(backups []backup.Backup) backup.ID {
	for _, b := range slices.Backward(backups) {
		if b.Verified {
			return b.ID
		}
	}
	return ""
}

// keep holds all the WAL from a backup's start on.
func (r *retention) keep(b backup.Backup) { r.before = min(r.before, b.Start.LSN) }

func (r retention) needs(c *chain, segment string) bool {
	if r.before == 0 {
		return true
	}
	n := c.Size.Number(segment)
	return n >= c.Size.Holding(r.before) || slices.ContainsFunc(r.spared, func(b storedBackup) bool {
		own := b.SegmentBytes.Number(segment)
		return b.first() <= own && own <= b.last()
	})
}
