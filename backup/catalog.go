package backup

import (
	"context"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/wal"
)

// Catalog says what can be restored along the chain.
func (c *Chain) Catalog(ctx context.Context) (Catalog, error) {
	catalog := Catalog{Timeline: c.Lineage.Current(), Backups: append([]Backup{}, c.Bases...), Windows: []Window{}, Gaps: []Gap{}}
	for _, r := range c.Runs {
		if err := c.addWindow(ctx, &catalog, r); err != nil {
			return Catalog{}, err
		}
	}
	for _, hole := range c.Holes() {
		after, err := c.momentBefore(ctx, hole.First)
		if err != nil {
			return Catalog{}, err
		}
		catalog.Gaps = append(catalog.Gaps, Gap{after, c.Name(hole.First), c.Name(hole.Last)})
	}
	err := c.Reader.Describe(ctx, &catalog)
	return catalog, err
}

func (c *Chain) addWindow(ctx context.Context, catalog *Catalog, r SegmentRun) error {
	bases, err := c.FromFirstWhole(ctx, slices.DeleteFunc(slices.Clone(c.Bases), func(b Backup) bool { return !r.Covers(c.Span(b)) }))
	if err != nil || len(bases) == 0 {
		return err
	}
	last, _, err := c.lastCommit(ctx, SegmentRun{c.Span(bases[0]).Last, r.Last})
	if err != nil || !last.After(bases[0].Finished) {
		return err
	}
	// A moment is reached only by meeting a later commit.
	catalog.Windows = append(catalog.Windows, Window{bases[0].Finished, last.Add(-time.Microsecond), bases[0].ID})
	for i, b := range bases {
		until := r.Last
		if i+1 < len(bases) {
			until = max(c.Span(b).Last, c.Span(bases[i+1]).Last)
		}
		catalog.WorstReplayBytes = max(catalog.WorstReplayBytes, int64(c.Size.Start(until+1)-b.Start.LSN))
	}
	return nil
}

// Holes returns the missing stretches that matter: those after a backup's start
// that expiry did not make.
func (c *Chain) Holes() (holes []SegmentRun) {
	if len(c.Bases) == 0 {
		return nil
	}
	next := c.Span(c.Bases[0]).First
	for _, b := range c.Bases {
		next = min(next, c.Span(b).First)
	}
	next = max(next, c.Size.Holding(c.Expired))
	for _, r := range c.Runs {
		if r.First > next {
			holes = append(holes, SegmentRun{next, r.First - 1})
		}
		next = max(next, r.Last+1)
	}
	if end := c.End(); next <= end {
		holes = append(holes, SegmentRun{next, end})
	}
	return holes
}

// momentBefore returns the last commit before a missing segment or, failing that,
// the start of the backup that needs it.
func (c *Chain) momentBefore(ctx context.Context, missing wal.Segment) (time.Time, error) {
	if i := slices.IndexFunc(c.Runs, func(r SegmentRun) bool { return r.Last == missing-1 }); i >= 0 {
		if at, _, err := c.lastCommit(ctx, c.Runs[i]); err != nil || !at.IsZero() {
			return at, err
		}
	}
	at := c.Bases[0].Started
	for _, b := range c.Bases {
		if c.Span(b).First <= missing {
			at = b.Started
		}
	}
	return at, nil
}
