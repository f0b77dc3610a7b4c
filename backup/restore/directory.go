package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/failoverd/failoverd/internal/platform/durable"
)

// A copy is built in this subdirectory of its destination and moved up once it is
// recovered and durable, so what a crash leaves is not a data directory.
const stagingDir = "failoverd.restoring"

// destination is a directory that one restore has claimed.
type destination struct {
	dir string
	// made lists what to remove to undo the restore, and parents the directories
	// that were missing, innermost first.
	made, parents []string
	// before is the directory as it was found, if it was.
	before fs.FileInfo
}

func requireEmpty(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot restore into %s: %w", dir, err)
	}
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "lost+found" && e.IsDir() })
	switch {
	case slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == stagingDir }):
		return fmt.Errorf("%s is not empty: it holds a restore that is running or was interrupted; "+
			"remove it if none runs, or name another directory", dir)
	case len(entries) > 0:
		return fmt.Errorf("%s is not empty (it holds %s); name a new or an empty directory", dir, entries[0].Name())
	}
	return nil
}

// missingDirs lists dir and its parents for as long as they do not exist, and
// returns the first that does.
func missingDirs(dir string) (missing []string, existing string) {
	for ; ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			return missing, dir
		}
		missing = append(missing, dir)
	}
}

// claim makes the staging directory, which only one restore can do.
func (j *job) claim() error {
	if err := requireEmpty(j.dir); err != nil {
		return err
	}
	j.parents, _ = missingDirs(j.dir)
	if err := os.MkdirAll(j.dir, 0o755); err != nil {
		return err
	}
	before, err := os.Stat(j.dir)
	if err != nil {
		return err
	}
	staging := filepath.Join(j.dir, stagingDir)
	if err := os.Mkdir(staging, 0o700); err != nil {
		return fmt.Errorf("cannot restore into %s: %w", j.dir, err)
	}
	j.made, j.before = append(j.made, staging), before
	if err := os.Chmod(j.dir, 0o700); err != nil {
		return fmt.Errorf("a data directory must belong to the user who restores into it: %w", err)
	}
	return errors.Join(j.chown(j.dir+"/."), j.chown(staging))
}

// undo removes what the restore made, and nothing else.
func (d *destination) undo() error {
	var err error
	for _, path := range slices.Backward(d.made) {
		err = errors.Join(err, os.RemoveAll(path))
	}
	if d.before != nil {
		removeAlias(d.dir)
		owner := d.before.Sys().(*syscall.Stat_t)
		_, _ = os.Chown(d.dir, int(owner.Uid), int(owner.Gid)), os.Chmod(d.dir, d.before.Mode())
	}
	for _, dir := range d.parents {
		_ = os.Remove(dir)
	}
	return err
}

// publish moves the copy into place. PostgreSQL does not start without
// PG_VERSION, so that goes last.
func (d *destination) publish(data string) error {
	entries, err := os.ReadDir(data)
	if err != nil {
		return err
	}
	move := func(name string) error {
		to := filepath.Join(d.dir, name)
		if _, err := os.Lstat(to); err == nil {
			return fmt.Errorf("%s appeared during the restore; nothing was overwritten", to)
		}
		d.made = append(d.made, to)
		return os.Rename(filepath.Join(data, name), to)
	}
	for _, entry := range entries {
		if name := entry.Name(); name != "PG_VERSION" && name != "lost+found" {
			if err := move(name); err != nil {
				return err
			}
		}
	}
	if err := durable.SyncDir(d.dir); err != nil {
		return err
	}
	if err := move("PG_VERSION"); err != nil {
		return err
	}
	err = errors.Join(os.RemoveAll(filepath.Join(d.dir, stagingDir)), durable.SyncDir(d.dir))
	for _, dir := range d.parents {
		err = errors.Join(err, durable.SyncDir(filepath.Dir(dir)))
	}
	return err
}

// confine makes sure that PostgreSQL reaches nothing outside the extracted
// directory, and that the directory can be moved.
func (j *job) confine(data string) error {
	// From tablespace_map, PostgreSQL would make the original's links again.
	for _, name := range []string{"tablespace_map", "standby.signal", "recovery.signal", "postmaster.pid", logFile, MarkerFile} {
		if err := os.RemoveAll(filepath.Join(data, name)); err != nil {
			return err
		}
	}
	data, err := filepath.EvalSymlinks(data)
	if err != nil {
		return err
	}
	return filepath.WalkDir(data, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() != fs.ModeSymlink {
			return err
		}
		name := path[len(data)+1:]
		if direct, _ := os.Readlink(path); direct == j.Tablespaces[strings.TrimPrefix(name, "pg_tblspc/")].Dir {
			return nil
		}
		target, err := filepath.EvalSymlinks(path)
		if err == nil && strings.HasPrefix(target, data+"/") {
			relative, _ := filepath.Rel(filepath.Dir(path), target)
			return errors.Join(os.Remove(path), os.Symlink(relative, path), j.chown(path))
		}
		top, _, _ := strings.Cut(name, "/")
		if top == "base" || top == "global" || strings.HasPrefix(top, "pg_") && !strings.Contains(top, ".") {
			return fmt.Errorf("%s in backup %s is a link that leads out of the data directory", name, j.summary.Backup.ID)
		}
		return nil
	})
}

// syncTree makes everything under root durable. Several files at a time let the
// file system share its commits.
func syncTree(ctx context.Context, root string, workers int) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.IsDir() || entry.Type().IsRegular()) {
			group.Go(func() error { return unlessGone(durable.SyncDir(path)) })
		}
		return cmp.Or(unlessGone(err), context.Cause(ctx))
	})
	return cmp.Or(group.Wait(), err)
}

func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (j *job) chown(path string) error {
	if j.Owner == nil {
		return nil
	}
	return os.Lchown(path, j.Owner.UID, j.Owner.GID)
}

func (j *job) mkdir(path string) error {
	if err := os.Mkdir(path, 0o700); err != nil {
		return err
	}
	return j.chown(path)
}

// create makes a file that does not exist yet.
func (j *job) create(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	if err := j.chown(path); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (j *job) writeFile(path, text string) error {
	file, err := j.create(path)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
