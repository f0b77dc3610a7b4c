package archiver

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/repository"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/provider/repositories"
)

const (
	// grace is how long a standby leaves a segment to the primary.
	grace       = 10 * time.Second
	copyTimeout = 5 * time.Minute
	// parallel is how many segments are copied at once.
	parallel = 4
)

// stream copies the log to one repository.
type stream struct {
	*Archiver
	status
	name model.RepositoryName
	spec model.BackupSpec

	archive  *repository.Archive
	settings *settingsLog
	size     wal.LSN
	// fresh is set if the stream had to make its slot.
	fresh bool
	// lineage is the node's own. Its history files are archived once histories is set.
	lineage   wal.Lineage
	histories bool
	// A standby copies what ends before ripe. At ripens, that becomes ripening.
	ripe, ripening wal.LSN
	ripens         time.Time

	audit  audit
	audits sync.WaitGroup
	// awaited, if set, is a position after whose segment the audit is repeated.
	awaited wal.LSN
	// conflict is about the last file that the archive had with other content.
	// Only a backup that starts from clean on does without it.
	conflict string
	clean    wal.LSN
}

func (s *stream) publish() {
	s.Repository = s.name
	s.statuses.Update(func(all *map[model.RepositoryName]status) bool {
		next := map[model.RepositoryName]status{}
		maps.Copy(next, *all)
		next[s.name] = s.status
		*all = next
		return true
	})
}

func (s *stream) run(ctx context.Context) {
	defer s.audits.Wait()
	for worked := false; ; {
		node, changed := s.Node.Watch()
		before := s.next
		err := s.step(ctx, node)
		if ctx.Err() != nil {
			return
		}
		if err != nil && s.failure == nil {
			s.Log.Warn("cannot archive WAL", "repository", s.name, "error", err)
		}
		if err == nil && s.failure != nil {
			// It may have come back with less than it had.
			s.audit.began = time.Time{}
			s.settings.renew()
		}
		if s.failure = err; err == nil {
			s.waiting = time.Time{}
		} else if s.waiting.IsZero() {
			s.waiting = time.Now()
		}
		s.publish()
		if err == nil && s.next != before {
			worked = true
			continue
		}
		if worked {
			// Compression's buffers would otherwise stay resident until the next segment.
			worked = false
			debug.FreeOSMemory()
		}
		if err != nil || !node.Primary {
			changed = nil
		}
		if !watch.Sleep(ctx, time.Second, changed) {
			return
		}
	}
}

func (s *stream) step(ctx context.Context, node Node) error {
	if node.Archiving == nil || node.End.LSN == 0 {
		return nil
	}
	// The slot comes first: it holds the log whatever is wrong with the repository.
	if s.next == 0 || s.failure != nil {
		if err := s.hold(ctx); err != nil {
			return err
		}
	}
	idle := s.next+s.size > node.End.LSN && s.histories && s.failure == nil && s.settings.last != nil
	if !idle {
		if err := s.noteSettings(ctx); err != nil {
			return err
		}
	}
	if err := s.open(ctx, node); err != nil {
		return err
	}
	if time.Now().After(s.ripens) {
		s.ripe, s.ripening, s.ripens = s.ripening, node.End.LSN, time.Now().Add(grace)
	}
	if s.next+s.size > node.End.LSN && s.histories && len(s.settings.unrecorded) == 0 {
		return s.keepAudited(ctx, node)
	}
	s.beginWaiting()
	ctx, cancel := context.WithTimeout(ctx, copyTimeout)
	defer cancel()
	if err := s.recordSettings(ctx); err != nil {
		return err
	}
	if err := s.copyHistories(ctx, node); err != nil {
		return err
	}
	before := s.next
	err := s.copySegments(ctx, node)
	if s.next != before {
		s.waiting = time.Now()
		err = errors.Join(err, s.hold(ctx))
	}
	return err
}

// beginWaiting comes before a call that may hang.
func (s *stream) beginWaiting() {
	if s.waiting.IsZero() {
		s.waiting = time.Now()
		s.publish()
	}
}

// hold moves the slot up to what is archived, or the stream up to a new slot.
func (s *stream) hold(ctx context.Context) error {
	return s.query(ctx, func(ctx context.Context, session *admin.Session) (err error) {
		if s.size == 0 {
			if s.size, err = session.SegmentSize(ctx); err != nil {
				return err
			}
		}
		held, fresh, err := session.HoldWAL(ctx, admin.ArchiveSlot(s.name), s.next)
		if err != nil {
			return fmt.Errorf("cannot hold WAL in the slot %s: %w", admin.ArchiveSlot(s.name), err)
		}
		if s.next = max(s.next, held-held%s.size); fresh {
			s.audit.began, s.fresh = time.Time{}, true
		}
		return nil
	})
}

func (s *stream) open(ctx context.Context, node Node) error {
	// The cure of a wrong key is another file.
	if s.archive != nil && !errors.Is(s.failure, backup.ErrWrongKey) {
		return nil
	}
	repositories, err := s.repositories(node)
	if err != nil {
		return err
	}
	if s.lineage, err = node.Instance.Lineage(node.End.Timeline); err != nil {
		return err
	}
	// A restored copy has no slot yet, and a new one holds only from the last checkpoint.
	if began := s.lineage[len(s.lineage)-1].LSN; s.archive == nil && s.fresh && began != 0 {
		if _, err := os.Stat(node.WALFile(s.lineage.Segment(began, s.size))); err == nil {
			s.next = min(s.next, began-began%s.size)
		}
	}
	s.beginWaiting()
	// A standby must not let go of a segment because another key's has its name.
	archive, err := repositories.Claim(ctx, s.name, node.SystemID)
	if err != nil {
		return err
	}
	s.archive = archive
	return nil
}

func (s *stream) repositories(node Node) (*repositories.Set, error) {
	key, err := s.Dir.BackupKey()
	return repositories.Open(s.spec, s.Dir.Path, key.Public()).Expecting(node.Archiving.BackedUp), err
}

// copyHistories comes before any segment of a timeline, which is of no use without them.
func (s *stream) copyHistories(ctx context.Context, node Node) error {
	for _, branch := range s.lineage[1:] {
		if s.histories {
			break
		}
		if _, err := s.copy(ctx, node, branch.Timeline.HistoryFile(), true); err != nil && !s.skips(err) {
			return err
		}
	}
	err := s.copyFork(ctx, node)
	s.histories = err == nil
	return err
}

// copySegments moves next past the segments that the archive now has.
func (s *stream) copySegments(ctx context.Context, node Node) error {
	type result struct {
		archived bool
		err      error
	}
	results := make([]result, min(4*parallel, (max(node.End.LSN, s.next)-s.next)/s.size))
	slots := make(chan struct{}, min(parallel, runtime.GOMAXPROCS(0)+1))
	var copies sync.WaitGroup
	for i := range results {
		start := s.next + wal.LSN(i)*s.size
		slots <- struct{}{}
		copies.Go(func() {
			defer func() { <-slots }()
			mayPush := node.Primary || start+s.size <= s.ripe
			results[i].archived, results[i].err = s.copy(ctx, node, s.lineage.Segment(start, s.size), mayPush)
		})
	}
	copies.Wait()
	for _, r := range results {
		if !r.archived && !s.skips(r.err) {
			return r.err
		}
		s.next += s.size
	}
	return nil
}

// copy reports whether the archive has a file, after pushing it if it may.
func (s *stream) copy(ctx context.Context, node Node, name string, mayPush bool) (bool, error) {
	if !node.Primary {
		if has, err := s.archive.HasWAL(ctx, name); has || err != nil || !mayPush {
			return has, err
		}
	}
	err := s.archive.PushWAL(ctx, node.WALFile(name))
	if _, statErr := os.Stat(node.WALFile(name)); err != nil && errors.Is(statErr, fs.ErrNotExist) {
		err = errGone
	}
	if err != nil {
		return false, fmt.Errorf("%s: %w", name, err)
	}
	return true, nil
}

var errGone = errors.New("it is no longer in pg_wal")

// skips reports whether an error is one that no retry cures, and that must
// not hold up the rest of the log. The audit makes it known.
func (s *stream) skips(err error) bool {
	if errors.Is(err, backup.ErrConflict) {
		s.conflict, s.clean = err.Error(), s.next+s.size
	} else if !errors.Is(err, errGone) {
		return false
	}
	s.Log.Warn("archiving goes on without a file", "repository", s.name, "error", err)
	s.audit.began = time.Time{}
	return true
}

// copyFork archives the first segments of a restored copy's timeline, which no slot holds.
func (s *stream) copyFork(ctx context.Context, node Node) error {
	dir := node.ForkDir(admin.ArchiveSlot(s.name))
	entries, _ := os.ReadDir(dir) // Most nodes have none.
	for _, entry := range entries {
		file := filepath.Join(dir, entry.Name())
		if err := s.archive.PushWAL(ctx, file); err != nil && !s.skips(err) {
			return fmt.Errorf("%s: %w", entry.Name(), err)
		}
		if err := os.Remove(file); err != nil {
			return err
		}
	}
	return nil
}
