// Package postgres is one instance as its agent keeps it: its data directory, its
// configuration and access rules, and the way to log in to it.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

// A new data directory is built in a subdirectory and moved into place once it
// is whole. So a crash leaves either something that is ours to discard or
// something to finish, and data_dir may be a mount point.
const (
	partialDir  = "failoverd.partial"
	completeDir = "failoverd.complete"
)

// Instance is one data directory and the programs that run it.
type Instance struct {
	BinDir  string
	DataDir string
	// ConfigFile is postgresql.conf, if that is outside the data directory.
	ConfigFile string
	// User is the agent's role, if that is not [Superuser].
	User string
	// Home is the database in which failoverd's tables were last found, if any.
	Home string
	// SocketDir holds the Unix socket on which the agent is the superuser.
	SocketDir string
	Address   model.Address
}

// Path is that of an entry of the data directory.
func (i Instance) Path(parts ...string) string {
	return filepath.Join(append([]string{i.DataDir}, parts...)...)
}

// Version is the major version of the data, or zero if there is none.
func (i Instance) Version() int {
	text, _ := os.ReadFile(i.Path("PG_VERSION"))
	version, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return version
}

// Program is the postmaster's executable.
func (i Instance) Program() string { return filepath.Join(i.BinDir, "postgres") }

// Args are the postmaster's arguments. What is set here, ALTER SYSTEM cannot
// undo: after a crashed backend PostgreSQL would otherwise restart by itself,
// find the latch and come back read-only.
func (i Instance) Args() []string {
	args := []string{"-D", i.DataDir, "-c", "restart_after_crash=off"}
	if i.ConfigFile != "" {
		// The file's own data_directory would win over -D.
		args = append(args, "-c", "config_file="+i.ConfigFile, "-c", "data_directory="+i.DataDir)
	}
	return args
}

// Latch is the file that makes any start of the directory read-only.
func (i Instance) Latch() string { return i.Path("standby.signal") }

// fileMode is that of PostgreSQL's own files. With group access, the owner's backups fail on one that the group cannot read.
func (i Instance) fileMode() fs.FileMode {
	if info, err := os.Stat(i.DataDir); err == nil && info.Mode().Perm() == 0o750 {
		return 0o640
	}
	return 0o600
}

// SetLatch makes the latch if it is not there.
func (i Instance) SetLatch() error {
	if _, err := os.Stat(i.Latch()); err == nil {
		return nil
	}
	return durable.WriteFile(i.Latch(), nil, i.fileMode())
}

// ClearLatch lets the next start take writes.
func (i Instance) ClearLatch() error {
	if err := os.Remove(i.Latch()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Empty reports whether the directory holds nothing of anybody's. It first
// finishes moving data aside, or a complete copy into place, if a crash interrupted that.
func (i Instance) Empty() (bool, error) {
	if err := i.finishAside(); err != nil {
		return false, err
	}
	if err := i.moveIntoPlace(); err != nil {
		return false, err
	}
	entries, err := os.ReadDir(i.DataDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	return !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return !slices.Contains([]string{partialDir, copiesDir, "lost+found"}, entry.Name())
	}), nil
}

// Init makes a new database in the empty directory.
func (i Instance) Init(ctx context.Context) error {
	return i.build(func(dir string) error {
		_, err := pgbin.Run(ctx, i.BinDir, "initdb", "-D", dir, "-U", Superuser, "--auth=reject",
			"--encoding=UTF8", "--locale=C.UTF-8", "--data-checksums")
		return err
	})
}

// build fills the empty directory with what fill writes and syncs, latched.
func (i Instance) build(fill func(dir string) error) error {
	if empty, err := i.Empty(); err != nil || !empty {
		return errors.Join(err, fmt.Errorf("%s is not empty", i.DataDir))
	}
	if err := os.MkdirAll(i.DataDir, 0o700); err != nil {
		return err
	}
	if err := os.Chmod(i.DataDir, 0o700); err != nil {
		return fmt.Errorf("the agent must run as the owner of its data directory: %w", err)
	}
	staged := Instance{DataDir: i.Path(partialDir)}
	if err := os.RemoveAll(staged.DataDir); err != nil {
		return err
	}
	if err := fill(staged.DataDir); err != nil {
		return errors.Join(err, os.RemoveAll(staged.DataDir))
	}
	if err := errors.Join(os.RemoveAll(staged.Path(copiesDir)), staged.useCopies(), staged.SetLatch()); err != nil {
		return err
	}
	if staged.fileMode() != 0o600 {
		// A copy has its source's group access.
		if err := os.Chmod(i.DataDir, 0o750); err != nil {
			return err
		}
	}
	if err := os.Rename(staged.DataDir, i.Path(completeDir)); err != nil {
		return err
	}
	if err := durable.SyncDir(i.DataDir); err != nil {
		return err
	}
	return i.moveIntoPlace()
}

func (i Instance) moveIntoPlace() error {
	entries, err := os.ReadDir(i.Path(completeDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	// PostgreSQL does not start without PG_VERSION, so that goes last.
	if at := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "PG_VERSION" }); at >= 0 {
		entries[at], entries[len(entries)-1] = entries[len(entries)-1], entries[at]
	}
	for _, entry := range entries {
		if err := os.Rename(i.Path(completeDir, entry.Name()), i.Path(entry.Name())); err != nil {
			return err
		}
	}
	if err := durable.SyncDir(i.DataDir); err != nil {
		return err
	}
	return os.Remove(i.Path(completeDir))
}
