package backup

import (
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/backup/internal/xlog"
)

// retention says what may go.
type retention struct {
	due []ID
	// before is the offset from which all WAL stays.
	before LSN
	// spared are backups outside the window, which keep only their own WAL.
	spared []held
}

// retention decides what a window that begins at horizon does not need. That rests
// on the anchor, the newest usable backup that had finished by then. With no
// anchor, everything stays.
func (c *chain) retention(horizon time.Time) (r retention) {
	var anchor, verifiedHere, verifiedAnywhere held
	for _, b := range c.bases {
		if c.usable(b) && !b.Finished.After(horizon) {
			anchor = b
		}
		if b.Verified {
			verifiedHere = b
		}
	}
	if anchor.ID == "" {
		return r
	}
	all := slices.SortedFunc(maps.Values(c.backups), byFinish)
	for _, b := range all {
		if b.Verified {
			verifiedAnywhere = b
		}
	}
	r.before = anchor.Start.LSN
	for _, b := range all {
		switch {
		case b.ID == anchor.ID || b.Finished.After(horizon) || b.Stop.Timeline > c.lineage.Current():
			// A later timeline may be news that the caller has not had.
			r.keep(b)
		case b.ID == verifiedHere.ID || b.ID == verifiedAnywhere.ID:
			r.spared = append(r.spared, b)
		default:
			r.due = append(r.due, b.ID)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(c.damaged)) {
		if id < anchor.ID {
			r.due = append(r.due, id)
		}
	}
	return r
}

// keep holds all the WAL from a backup's start on.
func (r *retention) keep(b held) { r.before = min(r.before, b.Start.LSN) }

func (r retention) needs(c *chain, segment string) bool {
	if r.before == 0 || xlog.TimelineOf(segment) > c.lineage.Current() {
		return true
	}
	n := c.size.Number(segment)
	return n >= c.size.Holding(r.before) || slices.ContainsFunc(r.spared, func(b held) bool {
		own := b.SegmentBytes.Number(segment)
		return b.first() <= own && own <= b.last()
	})
}
