package archiver

import (
	"errors"
	"fmt"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
)

const (
	// A stream is in trouble once it has failed for failingAfter, has copied
	// nothing of what waits for stalledAfter, or is maxBacklog behind.
	failingAfter = 3 * time.Second
	stalledAfter = 30 * time.Second
	maxBacklog   = 1 << 30
)

// status is what a stream last said. It is judged by whoever reads it, since the
// stream may be the one that hangs.
type status struct {
	model.ArchiveReport
	// next is the start of the first segment that is not known to be archived.
	next wal.LSN
	// waiting is since when there has been work and no progress.
	waiting time.Time
	failure error
}

func (s status) report(end wal.LSN, now time.Time) model.ArchiveReport {
	var held wal.LSN
	if s.next != 0 && end > s.next {
		held = end - s.next
	}
	report, waited := s.ArchiveReport, now.Sub(s.waiting)
	if report.Backlog = uint64(held); !s.waiting.IsZero() {
		report.Waited = model.Duration(waited)
	}
	switch {
	case s.failure != nil && waited > failingAfter:
		report.Trouble = s.failure.Error()
	case !s.waiting.IsZero() && waited > stalledAfter:
		report.Trouble = fmt.Sprintf("it has not answered for %s", waited.Round(time.Second))
	case held > maxBacklog:
		report.Trouble = "WAL is written faster than it is copied"
	default:
		return report
	}
	report.Trouble += fmt.Sprintf("; %d MiB wait in pg_wal, and past max_slot_wal_keep_size the archive gets a gap", held>>20)
	return report
}

// ErrNoWindow is the state of a repository until a commit is archived after its first backup.
var ErrNoWindow = errors.New("no backup has the WAL that it needs")

// CheckRestorable says why a repository cannot be restored up to the end of its log, or nil.
func CheckRestorable(catalog backup.Catalog) error {
	windows, gaps := len(catalog.Windows), len(catalog.Gaps)
	switch {
	case len(catalog.Backups) == 0:
		return errors.New("it holds no backup of this database")
	case len(catalog.GuidedWindows) > 0:
		return fmt.Errorf("it cannot be restored without the cluster: %s", catalog.Damage[0])
	case gaps > 0 && (windows == 0 || !catalog.Windows[windows-1].To.After(catalog.Gaps[gaps-1].After)):
		return fmt.Errorf("the WAL segments from %s to %s are missing or damaged", catalog.Gaps[gaps-1].First, catalog.Gaps[gaps-1].Last)
	case windows == 0 && catalog.Backups[len(catalog.Backups)-1].Damaged && len(catalog.Damage) > 0:
		return fmt.Errorf("its backups are damaged: %s", catalog.Damage[len(catalog.Damage)-1])
	case windows == 0:
		return ErrNoWindow
	}
	return nil
}
