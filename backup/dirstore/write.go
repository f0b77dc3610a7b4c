package dirstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

const (
	// incoming holds files until they are whole.
	incoming = ".incoming"
	// staleAfter is the age at which a file there must be a crash's leftover.
	staleAfter = 24 * time.Hour
)

// Put publishes a file by linking it, which unlike renaming fails if the name is
// taken, also on NFS. Permissions are left to the umask: the content is encrypted.
func (s *store) Put(ctx context.Context, key string, data []byte) error {
	_, err := call(ctx, s, key, func(name string) (struct{}, error) {
		s.sweep()
		temporary := filepath.Join(s.root, incoming, rand.Text())
		defer func() { _ = os.Remove(temporary) }()
		if err := s.inDir(temporary, func() error { return writeSynced(temporary, data) }); err != nil {
			return struct{}{}, err
		}
		s.own(temporary)
		if err := ctx.Err(); err != nil {
			return struct{}{}, err
		}
		err := s.inDir(name, func() error { return os.Link(temporary, name) })
		if errors.Is(err, fs.ErrExist) {
			err = backup.ErrExists
		}
		if err != nil && !errors.Is(err, backup.ErrExists) {
			return struct{}{}, err
		}
		// Whoever made the file or its directories may not have synced them yet.
		return struct{}{}, cmp.Or(s.syncParents(name), err)
	})
	return err
}

func writeSynced(name string, data []byte) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Sync(), file.Close())
}

// inDir runs create, making the file's directory if need be. It tries several times
// because Delete removes directories that are empty.
func (s *store) inDir(file string, create func() error) error {
	err := create()
	for tries := 0; errors.Is(err, fs.ErrNotExist) && tries < 10; tries++ {
		if err = s.mkdir(filepath.Dir(file)); err == nil {
			err = create()
		}
	}
	return err
}

func (s *store) mkdir(dir string) error {
	if dir == s.root {
		return s.absent(fs.ErrNotExist)
	}
	if err := s.mkdir(filepath.Dir(dir)); err != nil {
		return err
	}
	err := os.Mkdir(dir, 0o777)
	if err == nil {
		s.own(dir)
	} else if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// own gives what root makes, as in a restore that mends, to the repository's owner, whose agents must be able to use it.
func (s *store) own(name string) {
	if os.Geteuid() != 0 {
		return
	}
	if info, err := os.Stat(s.root); err == nil {
		owner := info.Sys().(*syscall.Stat_t)
		_ = os.Lchown(name, int(owner.Uid), int(owner.Gid)) // A share may refuse.
	}
}

func (s *store) syncParents(name string) error {
	for name != s.root {
		name = filepath.Dir(name)
		if err := durable.SyncDir(name); err != nil {
			return err
		}
	}
	return nil
}

// sweep removes what crashed writers left, at most once an hour.
func (s *store) sweep() {
	s.mu.Lock()
	due := time.Since(s.swept) > time.Hour
	if due {
		s.swept = time.Now()
	}
	s.mu.Unlock()
	if !due {
		return
	}
	entries, _ := os.ReadDir(filepath.Join(s.root, incoming))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > staleAfter {
			_ = os.Remove(filepath.Join(s.root, incoming, entry.Name()))
		}
	}
}

// Delete is durable, so that the order of deletions survives a crash.
func (s *store) Delete(ctx context.Context, key string) error {
	_, err := call(ctx, s, key, func(name string) (struct{}, error) {
		if err := syscall.Unlink(name); err != nil {
			return struct{}{}, s.absent(&fs.PathError{Op: "unlink", Path: name, Err: err})
		}
		dir := filepath.Dir(name)
		for dir != s.root && dir != s.used && syscall.Rmdir(dir) == nil {
			dir = filepath.Dir(dir)
		}
		return struct{}{}, s.absent(durable.SyncDir(dir))
	})
	return err
}
