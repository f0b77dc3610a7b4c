package repository

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// abandonedAfter is how long an incomplete backup may go without a new object. It
// is far longer than a backup waits for anything.
const abandonedAfter = 6 * time.Hour

// Expired says what [Archive.Expire] removed.
type Expired struct {
	Backups  []backup.ID `json:"backups"`
	Segments int         `json:"segments"`
	// Locked counts the objects that were due but that the store still protects.
	Locked int `json:"locked"`
}

// Expire removes what is not needed to restore any moment of the lineage since
// now minus retain. It keeps the newest verified backup, with the WAL that makes it
// consistent, and backups in progress. It removes nothing unless every listing
// succeeded and the lineage reaches the archive's highest timeline. It may be
// interrupted at any point.
func (a *Archive) Expire(ctx context.Context, lineage backup.Lineage, retain time.Duration, now time.Time) (Expired, error) {
	if retain <= 0 {
		return Expired{}, fmt.Errorf("the time to retain backups is %s, and must be positive", retain)
	}
	if err := a.Claim(ctx); err != nil {
		return Expired{}, err
	}
	e := &expiry{archive: a, now: now}
	if err := e.survey(ctx, lineage); err != nil {
		return Expired{}, err
	}
	r, err := e.chain.retention(ctx, now.Add(-retain))
	if err == nil {
		err = e.run(ctx, r)
	}
	return e.result, err
}

type expiry struct {
	archive *Archive
	now     time.Time
	chain   *chain
	points  []backup.Object
	// leftovers are the objects of backups that have no manifest and no writer.
	leftovers []backup.Object
	// writing is where each backup in progress started.
	writing []backup.LSN
	// data lists the folder of each backup that is due.
	data   [][]backup.Object
	result Expired
}

func (e *expiry) survey(ctx context.Context, lineage backup.Lineage) error {
	a := e.archive
	// The folders are listed first: a backup that completes meanwhile is then seen
	// either way.
	folders, err := a.dataFolders(ctx)
	if err != nil {
		return err
	}
	inv, err := a.inventory(ctx, false)
	if err != nil {
		return err
	}
	if e.chain, err = newChain(ctx, inv, newMirrors(a), lineage); err != nil {
		return err
	}
	// A later timeline may have forked before the backup that this lineage would keep.
	if highest, known := inv.highest(), e.chain.Lineage.Current(); highest > known {
		return fmt.Errorf("repository %s has timeline %d and the database is known to be on %d, so nothing was removed; "+
			"check that no other cluster writes there", a.repo.name, highest, known)
	}
	for _, id := range folders {
		if _, complete := inv.backups[id]; !complete && inv.damaged[id] == nil {
			if err := e.surveyIncomplete(ctx, id); err != nil {
				return err
			}
		}
	}
	e.points, err = a.list(ctx, pointsFolder)
	return err
}

func (e *expiry) surveyIncomplete(ctx context.Context, id backup.ID) error {
	objects, err := e.archive.list(ctx, dataFolderOf(id))
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(objects, func(o backup.Object) bool { return e.now.Sub(o.Modified) < abandonedAfter }) {
		// A listing alone is too little to condemn a backup on.
		if complete, err := e.archive.has(ctx, manifestName(id)); err != nil {
			return err
		} else if complete {
			return e.archive.about(manifestName(id), errors.New("it exists but was not listed, so nothing was removed"))
		}
		if slices.ContainsFunc(objects, func(o backup.Object) bool { return o.Key == receiptName(id) }) {
			return e.archive.about(receiptName(id), errors.New("it was listed but could not be read, so nothing was removed"))
		}
		e.leftovers = append(e.leftovers, objects...)
		return nil
	}
	// With no readable notice the start is zero, which spares all the WAL.
	notice, err := e.archive.header(ctx, dataFolderOf(id)+startedName)
	if err != nil && !definite(err) {
		return err
	}
	e.writing = append(e.writing, notice.Backup.Start.LSN)
	return nil
}

// run removes a backup's manifest before its data, and all backups before any WAL,
// so that whatever is listed at any moment can be restored.
func (e *expiry) run(ctx context.Context, r retention) error {
	for _, id := range r.due {
		objects, err := e.archive.list(ctx, dataFolderOf(id))
		if err != nil {
			return err
		}
		e.data = append(e.data, objects)
	}
	for i, id := range r.due {
		if removed, err := e.removeManifest(ctx, id); err != nil {
			return err
		} else if !removed {
			r.keep(e.chain.backups[id].Backup)
			continue
		}
		e.result.Backups = append(e.result.Backups, id)
		e.leftovers = append(e.leftovers, e.data[i]...)
		delete(e.chain.backups, id)
		delete(e.chain.damaged, id)
	}
	if _, err := e.remove(ctx, e.leftovers); err != nil {
		return err
	}
	r.before = slices.Min(append(e.writing, r.before))
	if err := e.removeWAL(ctx, r); err != nil {
		return err
	}
	_, err := e.remove(ctx, slices.DeleteFunc(e.chain.notes, e.noteNeeded))
	return err
}

// removeManifest leaves one that is locked, or whose backup has passed a test since
// the survey.
func (e *expiry) removeManifest(ctx context.Context, id backup.ID) (bool, error) {
	if !e.chain.verified[id] {
		if passed, err := e.archive.has(ctx, verifiedName(id)); passed || err != nil {
			return false, err
		}
	}
	// The receipt and the copies go first: they are the newer, so the last to be unlocked.
	copies := slices.DeleteFunc(slices.Clone(e.chain.notes), func(o backup.Object) bool {
		return !strings.HasPrefix(o.Key, manifestName(id)+mendedInfix)
	})
	for _, objects := range [][]backup.Object{{{Key: receiptName(id)}}, copies, {{Key: manifestName(id)}}} {
		if removed, err := e.remove(ctx, objects); err != nil || len(removed) < len(objects) {
			return false, err
		}
	}
	return true, nil
}

func (e *expiry) noteNeeded(o backup.Object) bool {
	if before, found := strings.CutPrefix(o.Key, expiredPrefix); found {
		return hexLSN(before) >= e.chain.expired
	}
	id, isMark := strings.CutSuffix(path.Base(o.Key), verifiedSuffix)
	_, kept := e.chain.backups[backup.ID(id)]
	return !isMark || kept || e.chain.damaged[backup.ID(id)] != nil
}

func (e *expiry) removeWAL(ctx context.Context, r retention) error {
	due := slices.DeleteFunc(slices.Concat(e.chain.walObjects, e.points), func(o backup.Object) bool {
		file, _, _ := strings.Cut(path.Base(o.Key), ".")
		return !wal.IsSegment(file) || r.needs(e.chain, file)
	})
	if len(due) == 0 {
		return nil
	}
	if r.before > e.chain.expired {
		if err := e.archive.note(ctx, seal.Header{Name: expiredName(r.before)}); err != nil {
			return err
		}
		e.chain.expired = r.before
	}
	removed, err := e.remove(ctx, due)
	for _, name := range removed {
		if wal.IsSegment(path.Base(name)) {
			e.result.Segments++
		}
	}
	return err
}

// remove returns the names of the objects that are gone, and counts the locked.
func (e *expiry) remove(ctx context.Context, objects []backup.Object) (removed []string, err error) {
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(smallCalls)
	for _, o := range objects {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, callTimeout)
			defer cancel()
			err := e.archive.repo.store.Delete(ctx, e.archive.prefix+o.Key)
			mu.Lock()
			defer mu.Unlock()
			if errors.Is(err, backup.ErrLocked) {
				e.result.Locked++
				return nil
			} else if err == nil {
				removed = append(removed, o.Key)
			}
			return e.archive.about(o.Key, err)
		})
	}
	err = group.Wait()
	return removed, err
}
