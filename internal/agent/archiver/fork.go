package archiver

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
)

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
