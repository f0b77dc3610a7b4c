package repository

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres/xlog"
)

// chain is the part of an inventory that lies on one lineage, and the [ArchiveReader] of that.
type chain struct {
	backup.Chain
	*inventory
	from *mirrors
	// partFlaws has an entry for each backup whose parts have been looked at.
	partFlaws map[backup.ID]partFlaw
}

// partFlaw is the first part of a backup that cannot be used, if err is set.
type partFlaw struct {
	name string
	err  error
}

func byFinish(a, b backup.Backup) int {
	return cmp.Or(a.Finished.Compare(b.Finished), cmp.Compare(a.ID, b.ID))
}

// inOrder lists the backups as they finished.
func (inv *inventory) inOrder() (all []backup.Backup) {
	for _, b := range inv.backups {
		all = append(all, b.Backup)
	}
	slices.SortFunc(all, byFinish)
	return all
}

func newChain(ctx context.Context, inv *inventory, from *mirrors, given backup.Lineage) (*chain, error) {
	lineage, err := inv.lineage(ctx, from, given)
	if err != nil {
		return nil, err
	}
	c := &chain{inventory: inv, from: from, partFlaws: map[backup.ID]partFlaw{}}
	c.Chain = backup.Chain{Reader: c, Lineage: lineage, Expired: inv.expired, Unusable: inv.unusable}
	c.Bases = slices.DeleteFunc(inv.inOrder(), func(b backup.Backup) bool {
		return !lineage.Contains(b.Start) || !lineage.Contains(b.Stop)
	})
	if len(c.Bases) == 0 {
		return c, nil
	}
	c.Size = inv.backups[c.Bases[len(c.Bases)-1].ID].SegmentBytes
	c.Bases = slices.DeleteFunc(c.Bases, func(b backup.Backup) bool { return inv.backups[b.ID].SegmentBytes != c.Size })
	c.SetWAL(inv.traces(), func(file string) bool {
		_, intact := inv.files[file]
		return intact
	})
	return c, nil
}

// traces lists the WAL that our key has written, whether or not it is still intact.
func (inv *inventory) traces() []string {
	files := slices.Collect(maps.Keys(inv.files))
	for file, flaw := range inv.unusable {
		if !errors.Is(flaw, backup.ErrWrongKey) {
			files = append(files, file)
		}
	}
	return files
}

func (inv *inventory) written() map[backup.Timeline]bool {
	written := map[backup.Timeline]bool{}
	for _, file := range inv.traces() {
		written[wal.TimelineOf(file)] = true
	}
	return written
}

// highest returns the latest timeline of which there is any trace, or zero.
func (inv *inventory) highest() (highest backup.Timeline) {
	for timeline := range inv.written() {
		highest = max(highest, timeline)
	}
	for _, b := range inv.backups {
		highest = max(highest, b.Stop.Timeline)
	}
	return highest
}

// lineage completes the given one. With none given, it is that of the highest timeline.
func (inv *inventory) lineage(ctx context.Context, from *mirrors, given backup.Lineage) (backup.Lineage, error) {
	if len(given) == 0 {
		given = backup.Lineage{{Timeline: max(inv.highest(), 1)}}
	}
	var flaw error
	lineage, err := backup.CompleteLineage(given, inv.written(), func(timeline backup.Timeline) (backup.Lineage, bool, error) {
		name := timeline.HistoryFile()
		if _, archived := inv.files[name]; !archived {
			flaw = inv.unusable[name]
			return nil, false, fmt.Errorf("%s is missing from the archive", name)
		}
		h, err := from.header(ctx, walName(name))
		if err == nil && h.Lineage.Current() != timeline {
			err = h.Damaged(errors.New("it describes another timeline"))
		}
		return h.Lineage, true, err
	})
	if errors.Is(err, backup.ErrUnreachable) {
		err = errors.Join(err, flaw)
	}
	return lineage, err
}

// Whole reports whether each part of a backup can be used in some archive. It takes
// a listing, so it is asked only of a backup on which an answer rests.
func (c *chain) Whole(ctx context.Context, b backup.Backup) (bool, error) {
	if flaw, known := c.partFlaws[b.ID]; known {
		return flaw.err == nil, nil
	}
	var lacking map[string]error
	flaw := partFlaw{name: dataFolderOf(b.ID)}
	err := c.from.try(ctx, func(ctx context.Context, a *Archive) error {
		flaws, err := c.examinerOf(a).parts(ctx, c.backups[b.ID].Manifest)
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
	c.Flaws, c.partFlaws[b.ID] = append(c.Flaws, err), flaw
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

// ReadSegment needs only the header.
func (c *chain) ReadSegment(ctx context.Context, name string) (xlog.Contents, error) {
	h, err := c.from.header(ctx, walName(name))
	if errors.Is(err, backup.ErrNotFound) && !errors.Is(err, backup.ErrDamaged) && !errors.Is(err, backup.ErrWrongKey) {
		err = nil
	}
	return xlog.Contents{LastCommit: h.Segment.LastCommit, LastRecord: h.Segment.LastRecord}, err
}

func (c *chain) Points(ctx context.Context, name string) (points map[backup.LSN]wal.Segment, failures error) {
	points = map[backup.LSN]wal.Segment{}
	for _, a := range c.from.inOrder() {
		listing, cancel := context.WithTimeout(ctx, a.repo.patience)
		objects, err := a.list(listing, pointFolder(a.system, name))
		cancel()
		failures = errors.Join(failures, err)
		for _, o := range objects {
			file, lsn, _ := strings.Cut(path.Base(o.Key), ".")
			if n, found := c.Number(file); found {
				points[hexLSN(lsn)] = n
			}
		}
	}
	return points, failures
}

// unsettled reports whether the last hole may be only a segment on its way: they
// are pushed several at once, and the one after it arrived just now.
func (c *chain) unsettled() bool {
	holes := c.Holes()
	return len(holes) > 0 && time.Since(c.files[c.Name(holes[len(holes)-1].Last+1)]).Abs() < 5*time.Second
}
