package postgres

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/failoverd/failoverd/internal/durable"
	"github.com/failoverd/failoverd/internal/wal"
)

// RestoredDir is where a copy for a timeline is restored, beside the data directory.
func (i Instance) RestoredDir(timeline wal.Timeline) string {
	return fmt.Sprintf("%s.restored-%d", i.DataDir, timeline)
}

// SetAside moves a stopped instance's data to a new directory beside it, which it
// returns, and leaves the data directory absent. It can be repeated after a crash,
// and does nothing if there is no data.
func (i Instance) SetAside(now time.Time) (string, error) {
	if _, err := os.Lstat(i.DataDir); errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	kept := i.DataDir + ".kept-" + now.UTC().Format("20060102-150405")
	if err := os.Rename(i.DataDir, kept); err != nil {
		return "", err
	}
	return kept, durable.SyncDir(filepath.Dir(i.DataDir))
}
