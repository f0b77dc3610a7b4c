// Package disk copies, measures and locates trees of files.
package disk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/failoverd/failoverd/internal/platform/durable"
)

// Copier makes durable copies. Its zero value is ready for use.
type Copier struct {
	// Link, if set, chooses the files that are linked and not copied, where that can be done.
	Link func(size int64) bool
	// Admit, if set, may refuse a file before it is written to a directory.
	Admit func(dir string, size int64) error
}

// Copy puts a copy of a file, a link or a directory in place of another.
// A file appears whole or not at all, and a directory keeps what else it holds.
func (c Copier) Copy(ctx context.Context, from, to string) error {
	if err := c.tree(ctx, from, to); err != nil {
		return err
	}
	return durable.SyncDir(filepath.Dir(to))
}

func (c Copier) tree(ctx context.Context, from, to string) error {
	info, err := os.Lstat(from)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	if !info.IsDir() {
		return c.entry(from, to, info)
	}
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(to, info.Mode().Perm()|0o700); err != nil {
		return err
	}
	for _, entry := range entries {
		if err := c.tree(ctx, filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())); err != nil {
			return err
		}
	}
	return durable.SyncDir(to)
}

func (c Copier) entry(from, to string, info fs.FileInfo) (err error) {
	partial := filepath.Join(filepath.Dir(to), ".failoverd.copy")
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	switch target, notLink := os.Readlink(from); {
	case notLink == nil:
		err = os.Symlink(target, partial)
	case !info.Mode().IsRegular():
		return nil
	case c.Link == nil || !c.Link(info.Size()) || os.Link(from, partial) != nil:
		err = c.file(from, partial, info)
	}
	if err == nil {
		err = os.Rename(partial, to)
	} else {
		err = fmt.Errorf("copy %s to %s: %w", from, to, err)
	}
	// A rename leaves both names if they are links to one file.
	return errors.Join(err, os.RemoveAll(partial))
}

func (c Copier) file(from, to string, info fs.FileInfo) error {
	if c.Admit != nil {
		if err := c.Admit(filepath.Dir(to), info.Size()); err != nil {
			return err
		}
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	mode := info.Mode().Perm()
	if int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() && IsKey(from) {
		mode = 0o600 // Only root's key may be read by the group.
	}
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, source)
	return errors.Join(err, file.Chmod(mode), file.Sync(), file.Close())
}

// IsKey knows a private key, which PostgreSQL refuses if its own group can read it.
func IsKey(path string) bool { return filepath.Ext(path) == ".key" || filepath.Ext(path) == ".pem" }
