package backup

import (
	"context"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/wal"
)

// Catalog lists what can be restored along a lineage, which is that of the highest
// timeline if it is empty. Backups and WAL of abandoned branches do not count. It
// reads a few listings and headers.
func (a *Archive) Catalog(ctx context.Context, lineage Lineage) (Catalog, error) {
	return NewSource(a).Catalog(ctx, lineage)
}

func (c *chain) catalog(ctx context.Context, system SystemID) (Catalog, error) {
	catalog := Catalog{SystemID: system, Timeline: c.lineage.Current(), Backups: []Backup{}, Windows: []Window{}, Gaps: []Gap{}}
	for _, o := range c.walObjects {
		catalog.WALBytes += o.Size
	}
	for _, b := range c.bases {
		catalog.Backups = append(catalog.Backups, b.Backup)
	}
	for _, r := range c.runs {
		if err := c.addWindow(ctx, &catalog, r); err != nil {
			return Catalog{}, err
		}
	}
	for _, hole := range c.holes() {
		after, err := c.momentBefore(ctx, hole.first)
		if err != nil {
			return Catalog{}, err
		}
		catalog.Gaps = append(catalog.Gaps, Gap{after, c.name(hole.first), c.name(hole.last)})
	}
	err := c.addDamage(ctx, &catalog)
	return catalog, err
}

func (c *chain) addWindow(ctx context.Context, catalog *Catalog, r segmentRun) error {
	bases, err := c.fromFirstWhole(ctx, slices.DeleteFunc(slices.Clone(c.bases), func(b storedBackup) bool { return !r.holds(b) }))
	if err != nil || len(bases) == 0 {
		return err
	}
	last, _, err := c.lastCommit(ctx, segmentRun{bases[0].last(), r.last})
	if err != nil || !last.After(bases[0].Finished) {
		return err
	}
	// A moment is reached only by meeting a later commit.
	catalog.Windows = append(catalog.Windows, Window{bases[0].Finished, last.Add(-time.Microsecond), bases[0].ID})
	for i, b := range bases {
		until := r.last
		if i+1 < len(bases) {
			until = max(b.last(), bases[i+1].last())
		}
		catalog.WorstReplayBytes = max(catalog.WorstReplayBytes, int64(c.size.Start(until+1)-b.Start.LSN))
	}
	return nil
}

// holes returns the missing stretches that matter: those after a backup's start
// that Expire did not make.
func (c *chain) holes() (holes []segmentRun) {
	if len(c.bases) == 0 {
		return nil
	}
	next := c.bases[0].first()
	for _, b := range c.bases {
		next = min(next, b.first())
	}
	next = max(next, c.size.Holding(c.expired))
	for _, r := range c.runs {
		if r.first > next {
			holes = append(holes, segmentRun{next, r.first - 1})
		}
		next = max(next, r.last+1)
	}
	if end := c.end(); next <= end {
		holes = append(holes, segmentRun{next, end})
	}
	return holes
}

// momentBefore returns the last commit before a missing segment or, failing that,
// the start of the backup that needs it.
func (c *chain) momentBefore(ctx context.Context, missing wal.Segment) (time.Time, error) {
	if i := slices.IndexFunc(c.runs, func(r segmentRun) bool { return r.last == missing-1 }); i >= 0 {
		if at, _, err := c.lastCommit(ctx, c.runs[i]); err != nil || !at.IsZero() {
			return at, err
		}
	}
	at := c.bases[0].Started
	for _, b := range c.bases {
		if b.first() <= missing {
			at = b.Started
		}
	}
	return at, nil
}

// unsettled reports whether the last hole may be only a segment on its way: they
// are pushed several at once, and the one after it arrived just now.
func (c *chain) unsettled() bool {
	holes := c.holes()
	return len(holes) > 0 && time.Since(c.files[c.name(holes[len(holes)-1].last+1)]).Abs() < 5*time.Second
}
