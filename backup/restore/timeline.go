package restore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/engine/postgres"
)

// PostgreSQL runs restore_command once for every timeline that it skips.
const (
	timelineLead    = 100
	maxTimelineLead = 10_000
)

// newTimeline is the number that the copy will take.
func (j *job) newTimeline() (backup.Timeline, error) {
	from := j.summary.Timeline
	switch {
	case j.Timeline == 0:
		return max(from, j.present) + timelineLead, nil
	case j.Timeline <= from || j.Timeline-from > maxTimelineLead:
		return 0, fmt.Errorf("a copy of timeline %d cannot take timeline %d; choose one from %d to %d", from,
			j.Timeline, from+1, from+maxTimelineLead)
	}
	return j.Timeline, nil
}

// prepareTimeline fetches the history to follow, and gives each number to skip
// an empty history file: PostgreSQL takes the first that has none.
func (j *job) prepareTimeline(ctx context.Context, walDir string) error {
	for _, name := range j.summary.WAL {
		if strings.HasSuffix(name, ".history") {
			if err := j.fetchWAL(ctx, name, filepath.Join(walDir, name), 0); err != nil {
				return err
			}
		}
	}
	for skipped := j.summary.Timeline + 1; skipped < j.result.Timeline; skipped++ {
		if err := j.writeFile(filepath.Join(walDir, skipped.HistoryFile()), ""); unlessThere(err) != nil {
			return err
		}
		if skipped > j.present {
			continue
		}
		// The owner's archive has the real file of this timeline, which the empty one must not replace.
		status := filepath.Join(walDir, "archive_status")
		done := filepath.Join(status, skipped.HistoryFile()+".done")
		if err := errors.Join(unlessThere(j.mkdir(status)), j.writeFile(done, "")); err != nil {
			return err
		}
	}
	return nil
}

func unlessThere(err error) error {
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// settleTimeline returns where the recovered directory left the original's
// history, and removes what recovery alone needed from pg_wal.
func (j *job) settleTimeline(dir string) (backup.Position, error) {
	own, walDir := j.result.Timeline, filepath.Join(dir, "pg_wal")
	lineage, err := postgres.Instance{DataDir: dir}.Lineage(own)
	if err != nil || len(lineage) < 2 {
		return backup.Position{}, errors.Join(fmt.Errorf("recovery did not end on timeline %d", own), err)
	}
	// PostgreSQL lists every timeline that it was to follow, also those that begin
	// after the target.
	end := backup.Position{LSN: lineage[len(lineage)-1].LSN}
	var history strings.Builder
	for i := 0; end.Timeline == 0; i++ {
		until := min(lineage[i+1].LSN, end.LSN)
		var note string
		if until == end.LSN {
			end.Timeline, note = lineage[i].Timeline, j.forkNote()
		}
		fmt.Fprintf(&history, "%d\t%s\trestored from backup %s%s\n", lineage[i].Timeline, until, j.summary.Backup.ID, note)
	}
	if err := os.WriteFile(filepath.Join(walDir, own.HistoryFile()), []byte(history.String()), 0o600); err != nil {
		return end, err
	}
	entries, err := os.ReadDir(walDir)
	for _, entry := range entries {
		name := entry.Name()
		// The original's segments may be patched, so nobody must archive them. The skipped timelines' files
		// stay, since a standby that follows the copy asks for them, and so does a restore by plain PostgreSQL.
		if len(name) == len(j.feed.segments[0].name) && name[:8] != own.HistoryFile()[:8] {
			err = errors.Join(err, os.Remove(filepath.Join(walDir, name)))
		}
	}
	return end, err
}
