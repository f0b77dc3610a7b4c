package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"
	"time"

	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres/xlog"
)

// Chain is the backups and the WAL of an archive that lie on one lineage. Every engine plans its restores with one.
type Chain struct {
	Reader  ArchiveReader
	Lineage Lineage
	// Bases are the backups, in the order in which they finished. Without any, the rest is unset.
	Bases []Backup
	Size  wal.SegmentSize
	// Expired is the offset before which WAL was removed on purpose.
	Expired LSN
	// Unusable are the segments that are there but are known to be of no use, by name.
	Unusable map[string]error
	// Runs are the unbroken stretches of WAL, in order.
	Runs []SegmentRun
	// Flaws are the damaged segments and backups met so far.
	Flaws []error
	// Stanza is set for the archive of pgBackRest, whose refusals are worded for it.
	Stanza string

	// lastTrace is the last segment that was archived, though it may be damaged now.
	lastTrace wal.Segment
	contents  map[wal.Segment]xlog.Contents
}

// ArchiveReader is what a [Chain] needs of an engine.
type ArchiveReader interface {
	// ReadSegment says what a segment holds.
	ReadSegment(ctx context.Context, name string) (xlog.Contents, error)
	// Points finds the restore points of a name, and the segment in which each ends. With an error, it may have found some.
	Points(ctx context.Context, name string) (map[LSN]wal.Segment, error)
	// Whole reports whether all of a backup's own data can be used.
	Whole(context.Context, Backup) (bool, error)
	// Describe adds to a catalog what only the engine knows.
	Describe(context.Context, *Catalog) error
}

// SegmentRun includes both ends.
type SegmentRun struct{ First, Last wal.Segment }

// Covers reports whether the other run lies within this one.
func (r SegmentRun) Covers(other SegmentRun) bool {
	return r.First <= other.First && other.Last <= r.Last
}

// SetWAL finds the runs among the files that have been archived.
func (c *Chain) SetWAL(files []string, intact func(file string) bool) {
	c.contents = map[wal.Segment]xlog.Contents{}
	var segments []wal.Segment
	for _, file := range files {
		if n, found := c.Number(file); found {
			if c.lastTrace = max(c.lastTrace, n); intact(file) {
				segments = append(segments, n)
			}
		}
	}
	slices.Sort(segments)
	for _, n := range slices.Compact(segments) {
		if last := len(c.Runs) - 1; last >= 0 && c.Runs[last].Last == n-1 {
			c.Runs[last].Last = n
		} else {
			c.Runs = append(c.Runs, SegmentRun{n, n})
		}
	}
}

// Name returns the file that holds a segment of the lineage.
func (c *Chain) Name(n wal.Segment) string { return c.Lineage.Segment(c.Size.Start(n), LSN(c.Size)) }

// Number is the inverse of Name. It is false for any other file.
func (c *Chain) Number(file string) (wal.Segment, bool) {
	if len(c.Bases) == 0 || !wal.IsSegment(file) {
		return 0, false
	}
	n := c.Size.Number(file)
	return n, c.Name(n) == file
}

// Span is the WAL that makes a backup consistent.
func (c *Chain) Span(b Backup) SegmentRun {
	return SegmentRun{c.Size.Holding(b.Start.LSN), c.Size.Holding(b.Stop.LSN - 1)}
}

// firstMissing returns the first segment from n on that is not archived.
func (c *Chain) firstMissing(n wal.Segment) wal.Segment {
	i := sort.Search(len(c.Runs), func(i int) bool { return c.Runs[i].Last >= n })
	if i < len(c.Runs) && c.Runs[i].First <= n {
		return c.Runs[i].Last + 1
	}
	return n
}

// Usable reports whether the WAL that makes a backup consistent is there.
func (c *Chain) Usable(b Backup) bool { return c.firstMissing(c.Span(b).First) > c.Span(b).Last }

// FromFirstWhole drops backups from the front of a list until one is whole.
func (c *Chain) FromFirstWhole(ctx context.Context, bases []Backup) ([]Backup, error) {
	for i, b := range bases {
		if whole, err := c.Reader.Whole(ctx, b); whole || err != nil {
			return bases[i:], err
		}
	}
	return nil, nil
}

// End returns the last segment that is known to have been archived.
func (c *Chain) End() wal.Segment {
	last := c.lastTrace
	for _, b := range c.Bases {
		// A backup that ends just before a fork waits for the new timeline's first
		// segment, which is not lost, only unfinished.
		if wal.TimelineOf(c.Name(c.Span(b).Last)) == b.Stop.Timeline {
			last = max(last, c.Span(b).Last)
		}
	}
	return last
}

// Contents reads a segment once. A damaged one counts as holding no target: it
// must not stand in the way of a restore that does not need it.
func (c *Chain) Contents(ctx context.Context, n wal.Segment) (xlog.Contents, error) {
	if contents, known := c.contents[n]; known {
		return contents, nil
	}
	contents, err := c.Reader.ReadSegment(ctx, c.Name(n))
	if errors.Is(err, ErrDamaged) || errors.Is(err, ErrWrongKey) {
		c.Flaws = append(c.Flaws, err)
	} else if err != nil {
		return contents, err
	}
	c.contents[n] = contents
	return contents, nil
}

// lastCommit returns the time of the last commit in r, or zero, and its segment.
func (c *Chain) lastCommit(ctx context.Context, r SegmentRun) (time.Time, wal.Segment, error) {
	for n := r.Last + 1; n > r.First; n-- {
		if info, err := c.Contents(ctx, n-1); err != nil || !info.LastCommit.IsZero() {
			return info.LastCommit, n - 1, err
		}
	}
	return time.Time{}, r.First, nil
}

// commitAfter returns the first segment in r with a commit later than t. Recovery
// stops at such a commit, and fails without one. If clocks have stepped back it may
// return a later segment than the first, which does no harm.
func (c *Chain) commitAfter(ctx context.Context, r SegmentRun, t time.Time) (n wal.Segment, found bool, err error) {
	for low, high := r.First, r.Last+1; low < high; {
		middle := low + (high-low)/2
		at, segment, err := c.lastCommit(ctx, SegmentRun{low, middle})
		switch {
		case err != nil:
			return 0, false, err
		case at.After(t):
			n, found, high = segment, true, segment
		default:
			low = middle + 1
		}
	}
	return n, found, nil
}

// CompleteLineage completes the given one from the archived history files, which know where each timeline began.
// Written are the timelines of which the archive has WAL. For a file that it lacks, history returns false and says so.
func CompleteLineage(given Lineage, written map[Timeline]bool, history func(Timeline) (Lineage, bool, error)) (Lineage, error) {
	lowest := ^Timeline(0)
	for timeline := range written {
		lowest = min(lowest, timeline)
	}
	var later Lineage
	for i, branch := range slices.Backward(given) {
		switch ancestors, archived, err := history(branch.Timeline); {
		case archived:
			return append(ancestors, later...), err
		case branch.LSN != 0 || i == 0 && (branch.Timeline <= lowest || len(given) > 1):
			later = slices.Insert(later, 0, branch)
		case written[branch.Timeline] || i == 0:
			return nil, fmt.Errorf("%w: %w, so nothing says where timeline %d began", ErrUnreachable, err, branch.Timeline)
		}
	}
	return later, nil
}

// WriteHistory makes up the history file of one of the lineage's timelines. The lineage says
// all that the file would, and an ancestor's may be older than the archive.
func WriteHistory(w io.Writer, lineage Lineage, file string) error {
	history := "# Written from the lineage of a restore.\n"
	for i := 0; lineage[i].Timeline != wal.TimelineOf(file); i++ {
		history += fmt.Sprintf("%d\t%s\tno reason recorded\n", lineage[i].Timeline, lineage[i+1].LSN)
	}
	_, err := io.WriteString(w, history)
	return err
}
