package backup

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/failoverd/failoverd/internal/core/wal"
)

// chain is the part of an inventory that lies on one lineage.
type chain struct {
	*inventory
	from    *mirrors
	lineage Lineage
	size    wal.SegmentSize
	// bases are the backups, in the order in which they finished.
	bases []storedBackup
	// runs are the unbroken stretches of WAL, in order.
	runs  []segmentRun
	infos map[wal.Segment]segmentInfo
	// lastTrace is the last segment that was archived, though it may be damaged now.
	lastTrace wal.Segment
	// partFlaws has an entry for each backup whose parts have been looked at.
	partFlaws map[ID]partFlaw
	// flaws are the damaged headers and missing parts met so far.
	flaws []error
}

// partFlaw is the first part of a backup that cannot be used, if err is set.
type partFlaw struct {
	name string
	err  error
}

type segmentRun struct{ first, last wal.Segment }

func (r segmentRun) holds(b storedBackup) bool { return r.first <= b.first() && b.last() <= r.last }

func byFinish(a, b storedBackup) int {
	return cmp.Or(a.Finished.Compare(b.Finished), cmp.Compare(a.ID, b.ID))
}

func newChain(ctx context.Context, inv *inventory, from *mirrors, given Lineage) (*chain, error) {
	lineage, err := inv.lineage(ctx, from, given)
	if err != nil {
		return nil, err
	}
	c := &chain{inventory: inv, from: from, lineage: lineage, infos: map[wal.Segment]segmentInfo{}, partFlaws: map[ID]partFlaw{}}
	for _, b := range inv.backups {
		if lineage.Contains(b.Start) && lineage.Contains(b.Stop) {
			c.bases = append(c.bases, b)
		}
	}
	if len(c.bases) == 0 {
		return c, nil
	}
	slices.SortFunc(c.bases, byFinish)
	c.size = c.bases[len(c.bases)-1].SegmentBytes
	c.bases = slices.DeleteFunc(c.bases, func(b storedBackup) bool { return b.SegmentBytes != c.size })

	var segments []wal.Segment
	for _, file := range inv.traces() {
		if !wal.IsSegment(file) || c.name(c.size.Number(file)) != file {
			continue
		}
		c.lastTrace = max(c.lastTrace, c.size.Number(file))
		if _, intact := inv.files[file]; intact {
			segments = append(segments, c.size.Number(file))
		}
	}
	slices.Sort(segments)
	for _, n := range slices.Compact(segments) {
		if last := len(c.runs) - 1; last >= 0 && c.runs[last].last == n-1 {
			c.runs[last].last = n
		} else {
			c.runs = append(c.runs, segmentRun{n, n})
		}
	}
	return c, nil
}

func (c *chain) name(n wal.Segment) string { return c.lineage.Segment(c.size.Start(n), LSN(c.size)) }

// firstMissing returns the first segment from n on that is not archived.
func (c *chain) firstMissing(n wal.Segment) wal.Segment {
	i := sort.Search(len(c.runs), func(i int) bool { return c.runs[i].last >= n })
	if i < len(c.runs) && c.runs[i].first <= n {
		return c.runs[i].last + 1
	}
	return n
}

// usable reports whether the WAL that makes a backup consistent is there.
func (c *chain) usable(b storedBackup) bool { return c.firstMissing(b.first()) > b.last() }

// whole reports whether each part of a backup can be used in some archive. It takes
// a listing, so it is asked only of a backup on which an answer rests.
func (c *chain) whole(ctx context.Context, b storedBackup) (bool, error) {
	if flaw, known := c.partFlaws[b.ID]; known {
		return flaw.err == nil, nil
	}
	var lacking map[string]error
	flaw := partFlaw{name: b.ID.folder()}
	err := c.from.try(ctx, func(ctx context.Context, a *Archive) error {
		flaws, err := c.examinerOf(a).parts(ctx, b.manifest)
		if err != nil {
			return err
		} else if lacking == nil {
			lacking = flaws
		}
		if maps.DeleteFunc(lacking, func(name string, _ error) bool { return flaws[name] == nil }); len(lacking) == 0 {
			return nil
		}
		flaw.name = slices.Min(slices.Collect(maps.Keys(lacking)))
		return flaws[flaw.name]
	})
	if err != nil && !definite(err) {
		return false, err
	}
	flaw.err = err
	c.flaws, c.partFlaws[b.ID] = append(c.flaws, err), flaw
	return err == nil, nil
}

func (c *chain) examinerOf(a *Archive) *examiner {
	if inv := c.from.inventories[a]; inv != nil {
		return inv.examiner
	} else if len(c.from.inOrder()) == 1 {
		return c.examiner
	}
	return newExaminer(a, nil, false)
}

// fromFirstWhole drops backups from the front of a list until one is whole.
func (c *chain) fromFirstWhole(ctx context.Context, bases []storedBackup) ([]storedBackup, error) {
	for i, b := range bases {
		if whole, err := c.whole(ctx, b); whole || err != nil {
			return bases[i:], err
		}
	}
	return nil, nil
}

// end returns the last segment that is known to have been archived.
func (c *chain) end() wal.Segment {
	last := c.lastTrace
	for _, b := range c.bases {
		// A backup that ends just before a fork waits for the new timeline's first
		// segment, which is not lost, only unfinished.
		if wal.TimelineOf(c.name(b.last())) == b.Stop.Timeline {
			last = max(last, b.last())
		}
	}
	return last
}

// info reads a segment's header. A damaged one counts as holding no target: it
// must not stand in the way of a restore that does not need it.
func (c *chain) info(ctx context.Context, n wal.Segment) (segmentInfo, error) {
	if info, known := c.infos[n]; known {
		return info, nil
	}
	h, err := c.from.header(ctx, walName(c.name(n)))
	if errors.Is(err, ErrDamaged) || errors.Is(err, ErrWrongKey) {
		c.flaws = append(c.flaws, err)
	} else if err != nil && !errors.Is(err, ErrNotFound) {
		return segmentInfo{}, err
	}
	c.infos[n] = h.Segment
	return h.Segment, nil
}

// lastCommit returns the time of the last commit in r, or zero, and its segment.
func (c *chain) lastCommit(ctx context.Context, r segmentRun) (time.Time, wal.Segment, error) {
	for n := r.last + 1; n > r.first; n-- {
		if info, err := c.info(ctx, n-1); err != nil || !info.LastCommit.IsZero() {
			return info.LastCommit, n - 1, err
		}
	}
	return time.Time{}, r.first, nil
}

// commitAfter returns the first segment in r with a commit later than t. Recovery
// stops at such a commit, and fails without one. If clocks have stepped back it may
// return a later segment than the first, which does no harm.
func (c *chain) commitAfter(ctx context.Context, r segmentRun, t time.Time) (n wal.Segment, found bool, err error) {
	for low, high := r.first, r.last+1; low < high; {
		middle := low + (high-low)/2
		at, segment, err := c.lastCommit(ctx, segmentRun{low, middle})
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
