package basebackup

import (
	"context"
	"fmt"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/repository"
	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// lastSegmentTimeout is how long a standby waits for its last segment to end.
const lastSegmentTimeout = 10 * time.Minute

// FollowEvery is how often a backup archives the WAL that it holds. It is shorter in tests.
var FollowEvery = 5 * time.Second

// followWAL keeps a long backup from holding all its WAL on the server's disk, and
// notices early when the server is gone or promoted. It stays one round behind, to
// leave the pushing to an archiver if there is one.
func (t *backupInProgress) followWAL(ctx context.Context, copied <-chan struct{}) error {
	for complete := t.next; ; {
		select {
		case <-copied:
			return nil
		case <-time.After(FollowEvery):
		}
		now, err := t.session.progress(ctx)
		if err != nil {
			return err
		}
		if err := t.archiveBefore(complete, now.lineage); err != nil {
			return err
		}
		t.session.release(ctx, t.session.size.Start(t.next))
		complete = t.session.size.Holding(now.flushed)
	}
}

// finishWAL sees to it that the archives have all the WAL up to the backup's stop.
func (t *backupInProgress) finishWAL(ctx context.Context) error {
	end := t.session.size.Holding(t.manifest.Stop.LSN-1) + 1
	now, err := t.awaitWAL(ctx, t.session.size.Start(end))
	if err != nil {
		return err
	}
	var histories []string
	for _, branch := range now.lineage {
		name := branch.Timeline.HistoryFile()
		if info, err := os.Stat(t.session.walPath(name)); err == nil && info.Size() > 0 {
			histories = append(histories, name)
		}
	}
	if err := t.archive(histories); err != nil {
		return err
	}
	return t.archiveBefore(end, now.lineage)
}

// awaitWAL waits until the server has its WAL up to lsn. A primary ends its segment
// in pg_backup_stop, but a standby cannot.
func (t *backupInProgress) awaitWAL(ctx context.Context, lsn backup.LSN) (progress, error) {
	ctx, cancel := context.WithTimeout(ctx, lastSegmentTimeout)
	defer cancel()
	for asked := false; ; asked = true {
		now, err := t.session.progress(ctx)
		if err != nil || now.flushed >= lsn {
			return now, err
		}
		if !asked && t.session.standby && t.db.SwitchWAL != nil {
			if err := t.db.SwitchWAL(ctx); err != nil {
				return now, fmt.Errorf("asking the primary to end the backup's last segment: %w", err)
			}
		}
		if !watch.Sleep(ctx, 20*time.Millisecond, nil) {
			return now, fmt.Errorf("the backup needs WAL up to %s and the server has it up to %s; check that it is streaming: %w",
				lsn, now.flushed, ctx.Err())
		}
	}
}

func (t *backupInProgress) archiveBefore(end wal.Segment, lineage backup.Lineage) error {
	var names []string
	for ; t.next < end; t.next++ {
		names = append(names, lineage.Segment(t.session.size.Start(t.next), backup.LSN(t.session.size)))
	}
	return t.archive(names)
}

// archive pushes those of the files that an archive lacks.
func (t *backupInProgress) archive(names []string) error {
	t.uploads.each(func(u *upload) {
		var group errgroup.Group
		group.SetLimit(min(repository.MaxPushes, seal.WorkerCount(t.options.Workers)))
		for _, name := range names {
			group.Go(func() error {
				u.do(func(ctx context.Context) error { return u.archive.PushIfMissing(ctx, name, t.session.walPath(name)) })
				return nil
			})
		}
		_ = group.Wait()
	})
	return t.uploads.err()
}
