package jobs

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/failoverd/failoverd/backup/restore"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

// The agent lists its scratch directories before it uses them, so that after a
// crash it can clear them with no word from a server.
const scratchFormat = 1

func (r *Runner) scratchFile() string { return filepath.Join(r.Dir.StateDir(), "scratch.json") }

func (r *Runner) scratchDirs() ([]string, error) {
	dirs, _, err := durable.Load[[]string](r.scratchFile(), scratchFormat)
	return dirs, err
}

func (r *Runner) useScratch(dir string) error {
	r.scratch.Lock()
	defer r.scratch.Unlock()
	dirs, err := r.scratchDirs()
	if err != nil {
		return err
	} else if slices.Contains(dirs, dir) {
		return restore.Sweep(dir)
	}
	return durable.Save(r.scratchFile(), scratchFormat, append(dirs, dir))
}

func (r *Runner) sweep() {
	r.scratch.Lock()
	defer r.scratch.Unlock()
	dirs, err := r.scratchDirs()
	if err != nil {
		r.Log.Warn("cannot tell where restore tests have run", "error", err)
	}
	if err := os.RemoveAll(r.rehearsalDir()); err != nil {
		r.Log.Warn("cannot remove what a rehearsal left", "error", err)
	}
	for _, dir := range dirs {
		if err := restore.Sweep(dir); err != nil {
			r.Log.Warn("cannot remove what a restore test left", "scratch_dir", dir, "error", err)
		}
	}
}
