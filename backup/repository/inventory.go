package repository

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// inventory is what one archive holds, or several together.
type inventory struct {
	backups map[backup.ID]storedBackup
	// damaged are the backups whose manifest is lost or cannot be read.
	damaged map[backup.ID]error
	// verified are the backups, readable or not, that passed a restore test.
	verified map[backup.ID]bool
	// files are the segments and history files by name, with when each arrived.
	files map[string]time.Time
	// unusable are those that are there but damaged or under another key. They are not among files.
	unusable map[string]error
	// firstSegment and lastSegment are the ends of the archive's own WAL, by name.
	firstSegment, lastSegment string
	examiner                  *examiner
	// expired is the offset before which WAL was removed on purpose.
	expired backup.LSN
	// walObjects and notes are the listings of walFolder and backupsFolder.
	walObjects, notes []backup.Object
	// unanswered says why some archives are left out.
	unanswered error
}

// storedBackup is a backup and the archive that has it.
type storedBackup struct {
	seal.Manifest
	archive *Archive
	header  seal.Header
}

func (b storedBackup) first() wal.Segment { return b.SegmentBytes.Holding(b.Start.LSN) }
func (b storedBackup) last() wal.Segment  { return b.SegmentBytes.Holding(b.Stop.LSN - 1) }

// inventory lists the backups before the WAL, so that the WAL of each is seen.
func (a *Archive) inventory(ctx context.Context, thorough bool) (inv *inventory, err error) {
	if a, err = a.asOwner(ctx); err != nil {
		return nil, err
	}
	inv = &inventory{
		backups: map[backup.ID]storedBackup{}, damaged: map[backup.ID]error{}, verified: map[backup.ID]bool{},
		files: map[string]time.Time{}, unusable: map[string]error{},
	}
	if inv.notes, err = a.list(ctx, backupsFolder); err != nil {
		return nil, err
	}
	if inv.walObjects, err = a.list(ctx, walFolder); err != nil {
		return nil, err
	}
	inv.examiner = newExaminer(a, inv.notes, thorough)
	if err := inv.examineWAL(ctx); err != nil {
		return nil, err
	}
	for _, o := range inv.notes {
		name := strings.TrimPrefix(originalName(o.Key), backupsFolder)
		if id, found := strings.CutSuffix(name, verifiedSuffix); found {
			inv.verified[backup.ID(id)] = true
		} else if strings.HasPrefix(o.Key, expiredPrefix) {
			inv.expired = max(inv.expired, hexLSN(o.Key[len(expiredPrefix):]))
		}
	}
	ids := manifestIDs(inv.notes)
	// A leftover that cannot be read must not keep the whole backups from being restored.
	lost, _ := a.lostManifests(ctx, ids)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for _, id := range lost {
		inv.damaged[id] = a.about(manifestName(id), backup.ErrNotFound)
	}
	return inv, a.readManifests(ctx, inv, ids)
}

func (inv *inventory) examineWAL(ctx context.Context) error {
	objects := slices.DeleteFunc(slices.Clone(inv.walObjects), func(o backup.Object) bool {
		name, _, _ := strings.Cut(originalName(o.Key), pieceInfix)
		return checkWALName(path.Base(name)) != nil || name != walName(path.Base(name))
	})
	if err := inv.examiner.examine(ctx, objects); err != nil {
		return err
	}
	for _, o := range objects {
		name := originalName(o.Key)
		switch file, flaw := path.Base(name), inv.examiner.flaws[name]; {
		case strings.Contains(file, pieceInfix):
		case flaw != nil:
			inv.unusable[file] = flaw
		default:
			if inv.files[file] = o.Modified; wal.IsSegment(file) {
				inv.firstSegment, inv.lastSegment = min(cmp.Or(inv.firstSegment, file), file), max(inv.lastSegment, file)
			}
		}
	}
	return nil
}

func hexLSN(text string) backup.LSN {
	lsn, _ := strconv.ParseUint(text, 16, 64)
	return backup.LSN(lsn)
}

func (a *Archive) readManifests(ctx context.Context, inv *inventory, ids map[backup.ID]time.Time) error {
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(smallCalls)
	for id := range ids {
		group.Go(func() error {
			h, err := a.header(ctx, manifestName(id))
			if err == nil && (h.Backup.ID != id || !h.Backup.Possible()) {
				err = h.Damaged(errors.New("it does not describe a backup"))
			}
			mu.Lock()
			defer mu.Unlock()
			switch {
			case err == nil:
				h.Backup.Verified, h.Backup.Damaged = inv.verified[id], false
				inv.backups[id] = storedBackup{h.Backup, a, h}
			case errors.Is(err, backup.ErrDamaged), errors.Is(err, backup.ErrWrongKey):
				inv.damaged[id] = err
			case !errors.Is(err, backup.ErrNotFound):
				return err
			}
			return nil
		})
	}
	return group.Wait()
}

// merged returns an inventory of what either has, which prefers the first.
func merged(first, other *inventory) *inventory {
	inv := *first
	inv.backups, inv.damaged = maps.Clone(inv.backups), maps.Clone(inv.damaged)
	inv.files, inv.unusable = maps.Clone(inv.files), maps.Clone(inv.unusable)
	for id, b := range other.backups {
		if _, have := inv.backups[id]; !have {
			inv.backups[id] = b
		}
	}
	maps.Copy(inv.damaged, other.damaged)
	maps.Copy(inv.files, other.files)
	maps.Copy(inv.unusable, other.unusable)
	return &inv
}

// wrongKey is an error if the only backups are under another key.
func (inv *inventory) wrongKey() error {
	for _, id := range slices.Sorted(maps.Keys(inv.damaged)) {
		if len(inv.backups) == 0 && errors.Is(inv.damaged[id], backup.ErrWrongKey) {
			return inv.damaged[id]
		}
	}
	return nil
}
