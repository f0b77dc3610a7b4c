package postgres

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/platform/disk"
)

// ForkDir holds the first segments of a restored copy's timeline until a slot's repository has them.
func (i Instance) ForkDir(slot string) string { return i.Path(LogEntry, "failoverd.fork", slot) }

// KeepFork copies the segments of a stopped copy's own timeline that its slots came too late for. The first of them
// is the only one from which a later restore can reach the moments just before the fork.
func (i Instance) KeepFork(ctx context.Context, slots []string) error {
	const nameLength, timelineLength = 24, 8
	control, err := i.Control(ctx)
	entries, readErr := os.ReadDir(i.Path(LogEntry))
	if err := cmp.Or(err, readErr); err != nil {
		return err
	}
	for _, entry := range entries {
		name := entry.Name()
		info, err := entry.Info()
		if err != nil || len(name) != nameLength || info.Size() == 0 {
			continue
		}
		held := wal.Lineage{{Timeline: control.Timeline}}.Segment(control.Redo.LSN, wal.LSN(info.Size()))
		if !strings.HasPrefix(name, held[:timelineLength]) || name >= held {
			continue
		}
		// PostgreSQL writes over a segment when it recycles it, so only the copies may be links to each other.
		from, copier := i.WALFile(name), disk.Copier{}
		for _, slot := range slots {
			to := filepath.Join(i.ForkDir(slot), name)
			if err := os.MkdirAll(i.ForkDir(slot), 0o750); err != nil {
				return err
			}
			if err := copier.Copy(ctx, from, to); err != nil {
				return err
			}
			from, copier = to, linking
		}
	}
	return nil
}
