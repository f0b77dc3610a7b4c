package backup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/failoverd/failoverd/backup/internal/xlog"
)

// inventory is what one archive holds, or several together.
type inventory struct {
	backups map[ID]held
	// damaged are the backups whose manifest cannot be read.
	damaged map[ID]error
	// verified are the backups, readable or not, that passed a restore test.
	verified map[ID]bool
	// files are the segments and history files by name, with when each arrived.
	files map[string]time.Time
	// expired is the offset before which WAL was removed on purpose.
	expired LSN
	// walObjects and notes are the listings of walFolder and backupsFolder.
	walObjects, notes []Object
	// unanswered says why some archives are left out.
	unanswered error
}

// held is a backup and the archive that has it.
type held struct {
	manifest
	archive *Archive
	header  header
}

func (b held) first() xlog.Segment { return b.SegmentBytes.Holding(b.Start.LSN) }
func (b held) last() xlog.Segment  { return b.SegmentBytes.Holding(b.Stop.LSN - 1) }

// inventory lists the backups before the WAL, so that the WAL of each is seen.
func (a *Archive) inventory(ctx context.Context) (inv *inventory, err error) {
	inv = &inventory{backups: map[ID]held{}, damaged: map[ID]error{}, verified: map[ID]bool{}, files: map[string]time.Time{}}
	if inv.notes, err = a.list(ctx, backupsFolder); err != nil {
		return nil, err
	}
	if inv.walObjects, err = a.list(ctx, walFolder); err != nil {
		return nil, err
	}
	for _, o := range inv.walObjects {
		if file := path.Base(o.Key); (xlog.IsSegment(file) || xlog.IsHistory(file)) && o.Key == walName(file) {
			inv.files[file] = o.Modified
		}
	}
	var ids []ID
	for _, o := range inv.notes {
		name := strings.TrimPrefix(o.Key, backupsFolder)
		if id, found := strings.CutSuffix(name, verifiedSuffix); found {
			inv.verified[ID(id)] = true
		} else if strings.HasPrefix(o.Key, expiredPrefix) {
			inv.expired = max(inv.expired, hexLSN(o.Key[len(expiredPrefix):]))
		} else if ID(name).valid() {
			ids = append(ids, ID(name))
		}
	}
	return inv, a.readManifests(ctx, inv, ids)
}

func hexLSN(text string) LSN {
	lsn, _ := strconv.ParseUint(text, 16, 64)
	return LSN(lsn)
}

func (a *Archive) readManifests(ctx context.Context, inv *inventory, ids []ID) error {
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(smallCalls)
	for _, id := range ids {
		group.Go(func() error {
			h, err := a.header(ctx, id.manifestName())
			if err == nil && (h.Backup.ID != id || !h.Backup.possible()) {
				err = h.damaged(errors.New("it does not describe a backup"))
			}
			mu.Lock()
			defer mu.Unlock()
			switch {
			case err == nil:
				h.Backup.Verified = inv.verified[id]
				inv.backups[id] = held{h.Backup, a, h}
			case errors.Is(err, ErrDamaged):
				inv.damaged[id] = err
			case !errors.Is(err, ErrNotFound):
				return err
			}
			return nil
		})
	}
	return group.Wait()
}

// merge adds what only other has.
func (inv *inventory) merge(other *inventory) {
	for id, b := range other.backups {
		if _, have := inv.backups[id]; !have {
			inv.backups[id] = b
		}
	}
	maps.Copy(inv.damaged, other.damaged)
	maps.Copy(inv.files, other.files)
}

// highest returns the latest timeline of which there is any trace, or zero.
func (inv *inventory) highest() (highest Timeline) {
	for file := range inv.files {
		highest = max(highest, xlog.TimelineOf(file))
	}
	for _, b := range inv.backups {
		highest = max(highest, b.Stop.Timeline)
	}
	return highest
}

// lineage completes the given one from the archived history files, which know
// where each timeline began. With none given, it is that of the highest timeline.
func (inv *inventory) lineage(ctx context.Context, from *mirrors, given Lineage) (Lineage, error) {
	written := map[Timeline]bool{}
	lowest := ^Timeline(0)
	for file := range inv.files {
		timeline := xlog.TimelineOf(file)
		written[timeline] = true
		lowest = min(lowest, timeline)
	}
	if len(given) == 0 {
		given = Lineage{{Timeline: max(inv.highest(), 1)}}
	}
	var later Lineage
	for i, branch := range slices.Backward(given) {
		name := branch.Timeline.HistoryFile()
		_, archived := inv.files[name]
		switch {
		case archived:
			h, err := from.header(ctx, walName(name))
			if err == nil && h.Lineage.Current() != branch.Timeline {
				err = h.damaged(errors.New("it describes another timeline"))
			}
			return append(h.Lineage, later...), err
		case branch.LSN != 0 || i == 0 && (branch.Timeline <= lowest || len(given) > 1):
			later = slices.Insert(later, 0, branch)
		case written[branch.Timeline] || i == 0:
			return nil, fmt.Errorf("%w: %s is missing from the archive, so nothing says where timeline %d began", ErrUnreachable, name, branch.Timeline)
		}
	}
	return later, nil
}

// timelineAt returns the timeline that wrote the byte at lsn.
func timelineAt(lineage Lineage, lsn LSN) Timeline {
	for _, branch := range slices.Backward(lineage[1:]) {
		if branch.LSN <= lsn {
			return branch.Timeline
		}
	}
	return lineage[0].Timeline
}

// segmentName returns the file that recovery reads for a segment. Where a timeline
// forks, that is the new timeline's, which repeats the old one's part.
func segmentName(lineage Lineage, size xlog.Size, n xlog.Segment) string {
	return size.Name(timelineAt(lineage, size.Start(n+1)-1), n)
}
