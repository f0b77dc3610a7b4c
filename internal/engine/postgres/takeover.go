package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/failoverd/failoverd/internal/platform/disk"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

const (
	// tablespacesDir is where a restore leaves the tablespaces of a copy.
	tablespacesDir = "failoverd.tablespaces"
	// movedPrefix names a link to a whole copy of the log or a tablespace, which has yet to take the place of its entry.
	movedPrefix = "failoverd.moved-"
)

// MoveOut moves the log and the tablespaces that lie inside a stopped copy to the directories that place gives for their
// entries. With none, an entry stays. No standby could be cloned with a tablespace inside. It can be repeated after a crash.
func (i Instance) MoveOut(ctx context.Context, place func(entry string) (string, error)) error {
	dir := i.RealDir()
	if err := i.finishMoves(); err != nil {
		return err
	}
	for _, name := range i.movableEntries() {
		source, err := filepath.EvalSymlinks(filepath.Join(dir, name))
		if err != nil {
			return err
		} else if insidePath(dir, source) == "" {
			continue
		}
		to, err := place(name)
		if err != nil {
			return err
		} else if to == "" {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
			return err
		}
		if err := linking.Copy(ctx, source, to); err != nil {
			return errors.Join(fmt.Errorf("cannot move %s to %s: %w", name, to, err), os.RemoveAll(to))
		}
		moved := i.Path(movedPrefix + filepath.Base(name))
		if err := cmp.Or(os.Symlink(to, moved), durable.SyncDir(dir)); err != nil {
			return err
		}
		if err := i.finishMoves(); err != nil {
			return err
		}
	}
	_ = os.Remove(i.Path(tablespacesDir)) // Only if it is empty.
	return nil
}

func (i Instance) finishMoves() error {
	moved, _ := fs.Glob(os.DirFS(i.DataDir), movedPrefix+"*")
	for _, name := range moved {
		base := strings.TrimPrefix(name, movedPrefix)
		entry := i.Path(TablespaceEntry, base)
		if base == LogEntry {
			entry = i.Path(LogEntry)
		}
		if err := cmp.Or(os.RemoveAll(entry), os.RemoveAll(i.Path(tablespacesDir, base))); err != nil {
			return err
		}
		if err := cmp.Or(os.Rename(i.Path(name), entry), durable.SyncDir(filepath.Dir(entry)), durable.SyncDir(i.DataDir)); err != nil {
			return err
		}
	}
	return nil
}

// TakeOver makes a restored copy the instance's data, after [Instance.SetAside]. Its log and tablespaces move from where
// they were staged to their homes. After a crash it is repeated if the copy is still there; else [Instance.Empty] finishes it.
func (i Instance) TakeOver(restored string) error {
	if err := (Instance{DataDir: restored}).unstage(func(home string) string { return home }); err != nil {
		return err
	}
	to := i.RealDir()
	if staysPut(to) {
		info, err := os.Stat(restored)
		if err != nil {
			return err
		}
		// PostgreSQL refuses the mode that a new volume has.
		if err := os.Chmod(to, info.Mode().Perm()); err != nil {
			return err
		}
		to = filepath.Join(to, completeDir)
	}
	// Unlike os.Rename, this replaces an empty directory.
	if err := unix.Rename(restored, to); err != nil {
		return fmt.Errorf("move %s to %s: %w", restored, to, err)
	}
	if err := cmp.Or(durable.SyncDir(filepath.Dir(to)), durable.SyncDir(filepath.Dir(restored))); err != nil {
		return err
	}
	return i.moveIntoPlace()
}

// KeepCopy makes a restored copy, with its tablespaces, one of the instance's kept directories, and returns that.
func (i Instance) KeepCopy(restored string, now time.Time) (string, error) {
	kept := i.KeptDir(now)
	err := Instance{DataDir: restored}.unstage(func(home string) string { return stem(home) + keptSuffix(now) })
	return kept, errors.Join(err, os.Rename(restored, kept))
}

// unstage moves a restored copy's log and tablespaces from where they were staged, each to a place that follows from its home.
func (i Instance) unstage(place func(home string) string) error {
	links, err := i.links()
	for _, entry := range i.movableEntries() {
		if _, lost := os.Stat(i.Path(entry)); lost != nil && isThere(i.Path(entry)) {
			err = errors.Join(err, fmt.Errorf("a part of the restored copy is gone: %w", lost))
		}
	}
	for _, l := range links {
		if home, staged := unstem(l.target, restoredMark); err == nil && staged && l.inside == "" {
			if err = l.moveTo(place(home), func(string) bool { return true }); err == nil {
				_ = os.Remove(l.target) // It is empty.
			}
		}
	}
	return err
}

// ShareLike lets the group read a stopped copy, if it can read the live data.
func (i Instance) ShareLike(live Instance) error {
	if live.fileMode() == 0o600 {
		return nil
	}
	for _, root := range i.roots() {
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case entry.IsDir():
				return os.Chmod(path, 0o750)
			case entry.Type().IsRegular() && !disk.IsKey(path):
				return os.Chmod(path, 0o640)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// linking copies only what it cannot link.
var linking = disk.Copier{Link: func(int64) bool { return true }}
