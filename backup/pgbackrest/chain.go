package pgbackrest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres/xlog"
)

// walChain is the backups and the WAL that lie on one lineage.
type walChain struct {
	*archive
	system  backup.SystemID
	lineage backup.Lineage
	// bases are in the order in which they ended. Without any, the rest is unset.
	bases []baseBackup
	size  wal.SegmentSize
	// stretches are the unbroken runs of WAL, from the start of the oldest backup.
	// The first is empty if that start is missing.
	stretches []segmentRun
	// end is the last segment that is known to have been archived.
	end      wal.Segment
	contents map[wal.Segment]xlog.Contents
	// flaws are the damaged segments met so far.
	flaws []error
}

// segmentRun includes both ends.
type segmentRun struct{ first, last wal.Segment }

func (s segmentRun) covers(other segmentRun) bool {
	return s.first <= other.first && other.last <= s.last
}

// span is the WAL that makes a backup consistent.
func (t *walChain) span(b baseBackup) segmentRun {
	return segmentRun{t.size.Holding(b.Start.LSN), t.size.Holding(b.Stop.LSN - 1)}
}

func (t *walChain) name(n wal.Segment) string {
	return t.lineage.Segment(t.size.Start(n), backup.LSN(t.size))
}

func (t *walChain) findStretches(ctx context.Context) (err error) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(t.files)), wal.IsHistory)
	if t.size, err = t.segmentSize(ctx, names); err != nil {
		return err
	}
	first := t.span(t.bases[0]).first
	for _, b := range t.bases {
		first = min(first, t.span(b).first)
		// The segment in which a later timeline begins may be unfinished, which is not lost.
		if last := t.span(b).last; wal.TimelineOf(t.name(last)) == b.Stop.Timeline {
			t.end = max(t.end, last)
		}
	}
	t.stretches = []segmentRun{{first, first - 1}}
	// Along a lineage, the order of the names is that of the segments.
	for _, name := range names {
		n, current := t.size.Number(name), &t.stretches[len(t.stretches)-1]
		switch {
		case n < first || t.name(n) != name:
			continue
		case n == current.last+1:
			current.last = n
		default:
			t.stretches = append(t.stretches, segmentRun{n, n})
		}
		t.end = max(t.end, n)
	}
	return nil
}

// segmentSize measures one of the newest segments, as pgBackRest does not say.
func (t *walChain) segmentSize(ctx context.Context, names []string) (wal.SegmentSize, error) {
	const tries = 4
	errs := []error{fmt.Errorf("%w: the stanza %s has backups, but no WAL that can be read", backup.ErrUnreachable, t.stanza.Name)}
	for _, name := range slices.Backward(names[max(0, len(names)-tries):]) {
		data, err := t.fetch(ctx, name)
		if size := wal.SegmentSize(len(data)); size.Valid() {
			return size, nil
		}
		errs = append(errs, err)
	}
	return 0, errors.Join(errs...)
}

// read fetches a segment to see what it holds. A damaged one holds nothing, so
// that it does not stand in the way of a restore that has no need of it.
func (t *walChain) read(ctx context.Context, n wal.Segment) (xlog.Contents, error) {
	contents, known := t.contents[n]
	if known {
		return contents, nil
	}
	data, err := t.fetch(ctx, t.name(n))
	if err == nil {
		contents, err = scan(data, t.name(n), t.system)
	}
	if errors.Is(err, backup.ErrDamaged) {
		t.flaws = append(t.flaws, err)
	} else if err != nil {
		return contents, err
	}
	t.contents[n] = contents
	return contents, nil
}

// scan passes over a record that began in the segment before.
func scan(data []byte, name string, system backup.SystemID) (contents xlog.Contents, err error) {
	scanner, err := xlog.NewScanner(bytes.NewReader(data), int64(len(data)), name, system)
	if err == nil {
		scanner.Feed(data)
		contents, err = scanner.Finish(os.DevNull)
	}
	if err != nil {
		return xlog.Contents{}, fmt.Errorf("WAL segment %s: %w: %w", name, backup.ErrDamaged, err)
	}
	return contents, nil
}

// lastCommit returns the time of the last commit in s, or zero, and its segment.
func (t *walChain) lastCommit(ctx context.Context, s segmentRun) (time.Time, wal.Segment, error) {
	for n := s.last; n >= s.first && n > 0; n-- {
		if contents, err := t.read(ctx, n); err != nil || !contents.LastCommit.IsZero() {
			return contents.LastCommit, n, err
		}
	}
	return time.Time{}, 0, nil
}

// commitAfter returns the first segment in s with a commit after a moment, or zero.
func (t *walChain) commitAfter(ctx context.Context, s segmentRun, moment time.Time) (wal.Segment, error) {
	if s.first > s.last {
		return 0, nil
	}
	middle := s.first + (s.last-s.first)/2
	at, n, err := t.lastCommit(ctx, segmentRun{s.first, middle})
	if err != nil {
		return 0, err
	} else if !at.After(moment) {
		return t.commitAfter(ctx, segmentRun{middle + 1, s.last}, moment)
	}
	earlier, err := t.commitAfter(ctx, segmentRun{s.first, n - 1}, moment)
	return cmp.Or(earlier, n), err
}

// recordFrom returns the segment in s in which the first record from lsn on ends, or zero.
func (t *walChain) recordFrom(ctx context.Context, s segmentRun, lsn backup.LSN) (wal.Segment, error) {
	for n := max(s.first, t.size.Holding(lsn)); n <= s.last; n++ {
		if contents, err := t.read(ctx, n); err != nil || contents.LastRecord >= lsn {
			return n, err
		}
	}
	return 0, nil
}

// points returns the restore points of a name, newest first. There is no index, so it
// reads backwards, and only as far as the backup that the newest is restored from.
func (t *walChain) points(ctx context.Context, name string) (found []backup.LSN, err error) {
	var floor backup.LSN
	for _, s := range slices.Backward(t.stretches) {
		for n := s.last; n >= s.first && t.size.Start(n+1) > floor; n-- {
			contents, err := t.read(ctx, n)
			if err != nil {
				return nil, err
			}
			for _, point := range slices.Backward(contents.Points) {
				if point.Name == name && point.LSN >= floor {
					found = append(found, point.LSN)
					floor = t.lastStopBefore(found[0])
				}
			}
		}
	}
	return found, nil
}

func (t *walChain) lastStopBefore(lsn backup.LSN) (stop backup.LSN) {
	for _, b := range t.bases {
		if b.Stop.LSN <= lsn {
			stop = b.Stop.LSN
		}
	}
	return stop
}
