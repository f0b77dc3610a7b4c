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

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres/xlog"
)

// walChain is the backups and the WAL that lie on one lineage, and the [backup.ArchiveReader] of those.
type walChain struct {
	backup.Chain
	*archive
	system backup.SystemID
	// backups are the chain's bases, each with its repository.
	backups []baseBackup
}

func (t *walChain) findWAL(ctx context.Context) (err error) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(t.files)), wal.IsHistory)
	if t.Size, err = t.segmentSize(ctx, names); err != nil {
		return err
	}
	t.SetWAL(names, t.has)
	// repo-retention-archive leaves of an old backup's WAL just enough to make it consistent, and then nothing until the next backup.
	for _, hole := range t.Holes() {
		if !slices.ContainsFunc(t.Bases, func(b backup.Backup) bool { return t.Span(b).Last == hole.First-1 }) ||
			!slices.ContainsFunc(t.Bases, func(b backup.Backup) bool { return t.Span(b).First == hole.Last+1 }) {
			break
		}
		t.Expired = t.Size.Start(hole.Last + 1)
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

// ReadSegment fetches it, and passes over a record that began in the segment before.
func (t *walChain) ReadSegment(ctx context.Context, name string) (contents xlog.Contents, err error) {
	data, err := t.fetch(ctx, name)
	if err != nil {
		return contents, err
	}
	scanner, err := xlog.NewScanner(bytes.NewReader(data), int64(len(data)), name, t.system)
	if err == nil {
		scanner.Feed(data)
		contents, err = scanner.Finish(os.DevNull)
	}
	if err != nil {
		return xlog.Contents{}, fmt.Errorf("WAL segment %s: %w: %w", name, backup.ErrDamaged, err)
	}
	return contents, nil
}

// Points has no index, so it reads backwards, and only as far as the backup that the newest is restored from.
func (t *walChain) Points(ctx context.Context, name string) (map[backup.LSN]wal.Segment, error) {
	found := map[backup.LSN]wal.Segment{}
	floor := slices.MinFunc(t.Bases, func(a, b backup.Backup) int { return cmp.Compare(a.Start.LSN, b.Start.LSN) }).Start.LSN
	floor = t.Size.Start(t.Size.Holding(floor))
	for _, run := range slices.Backward(t.Runs) {
		for n := run.Last; n >= run.First && t.Size.Start(n+1) > floor; n-- {
			contents, err := t.Contents(ctx, n)
			if err != nil {
				return nil, err
			}
			for _, point := range slices.Backward(contents.Points) {
				if point.Name == name && point.LSN >= floor {
					found[point.LSN], floor = n, max(floor, t.lastStopBefore(point.LSN))
				}
			}
		}
	}
	return found, nil
}

func (t *walChain) lastStopBefore(lsn backup.LSN) (stop backup.LSN) {
	for _, b := range t.Bases {
		if b.Stop.LSN <= lsn {
			stop = b.Stop.LSN
		}
	}
	return stop
}

// Whole is true because only a restore shows otherwise.
func (*walChain) Whole(context.Context, backup.Backup) (bool, error) { return true, nil }

// Describe leaves out the window of a backup whose later WAL has expired.
func (t *walChain) Describe(_ context.Context, catalog *backup.Catalog) error {
	catalog.SystemID, catalog.WALBytes = t.system, t.bytes
	catalog.Windows = slices.DeleteFunc(catalog.Windows, func(w backup.Window) bool { return t.base(w.Backup).Start.LSN < t.Expired })
	return nil
}

// base returns the last of that name, as a plan prefers it: two repositories may each have one.
func (t *walChain) base(id backup.ID) (base baseBackup) {
	for _, b := range t.backups {
		if b.ID == id {
			base = b
		}
	}
	return base
}
