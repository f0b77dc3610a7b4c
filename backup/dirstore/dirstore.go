// Package dirstore keeps a repository in a directory, which several hosts may
// share. Its file system must support hard links.
package dirstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/failoverd/failoverd/backup"
)

// maxCalls bounds the threads that a hung mount can trap.
const maxCalls = 64

type store struct {
	root string
	// used, if set, is a folder that is known to have been made.
	used     string
	declared *declarations
	calls    chan struct{}

	mu    sync.Mutex
	swept time.Time
}

// New does no I/O. The store never creates the directory itself, so that a share
// that is not mounted gives errors instead of filling the local disk. So does
// a volume that /etc/fstab or a mount unit declares.
func New(path string) backup.Store {
	return &store{root: filepath.Clean(path), declared: host, calls: make(chan struct{}, maxCalls)}
}

// Used is [New] for a directory in which a folder is known to have been made. Without
// that folder every call fails: it is then a mount point with nothing mounted.
func Used(path, folder string) backup.Store {
	return &store{root: filepath.Clean(path), used: filepath.Join(path, folder), declared: host, calls: make(chan struct{}, maxCalls)}
}

func (s *store) mounted() error {
	if err := s.declared.check(s.root); err != nil || s.used == "" {
		return err
	} else if _, err := os.Stat(s.used); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return fmt.Errorf("%s was written to and is gone; mount the volume that holds %s, "+
		"or if the backups are lost for good, start again with: mkdir -p %[1]q", s.used, s.root)
}

// call runs work on the file of a key, and stops waiting when ctx ends. A system
// call on a hung mount cannot be interrupted, so its goroutine stays until the
// mount recovers.
func call[T any](ctx context.Context, s *store, key string, work func(file string) (T, error)) (T, error) {
	var none T
	if key != "" && (!fs.ValidPath(strings.TrimSuffix(key, "/")) || strings.HasPrefix(key, ".")) {
		return none, fmt.Errorf("%q is not a valid key", key)
	}
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	for turn := s.calls; ctx.Err() == nil; {
		select {
		case turn <- struct{}{}:
			turn = nil
			go func() {
				defer func() { <-s.calls }()
				if err := s.mounted(); err != nil {
					done <- result{none, err}
					return
				}
				value, err := work(filepath.Join(s.root, key))
				done <- result{value, err}
			}()
		case r := <-done:
			return r.value, r.err
		case <-ctx.Done():
		}
	}
	return none, fmt.Errorf("gave up waiting for %s: %w", s.root, ctx.Err())
}

// absent tells a missing file, for which it returns nil, from a missing repository
// and from other errors.
func (s *store) absent(err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, err = os.Stat(s.root); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the directory %s does not exist; create it, or mount the share that holds it", s.root)
	}
	return err
}

// unlisted is like absent, but a link that leads nowhere is an error: what lay
// behind it is out of reach, not gone.
func (s *store) unlisted(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		if target, err := os.Readlink(name); err == nil {
			return fmt.Errorf("%s is a link to %s, which does not exist; mount it, or remove the link", name, target)
		}
	}
	return s.absent(err)
}

func (s *store) Get(ctx context.Context, key string, limit int) ([]byte, error) {
	return call(ctx, s, key, func(name string) ([]byte, error) {
		file, err := os.Open(name)
		if err != nil {
			return nil, cmp.Or(s.absent(err), backup.ErrNotFound)
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return nil, err
		}
		data := make([]byte, min(info.Size(), int64(limit)))
		_, err = io.ReadFull(file, data)
		return data, err
	})
}

func (s *store) List(ctx context.Context, folder string) ([]backup.Object, error) {
	return call(ctx, s, folder, func(string) ([]backup.Object, error) { return s.list(ctx, folder, nil) })
}

func (s *store) list(ctx context.Context, folder string, objects []backup.Object) ([]backup.Object, error) {
	dir := filepath.Join(s.root, folder)
	entries, err := os.ReadDir(dir)
	if err := cmp.Or(s.unlisted(dir, err), ctx.Err()); err != nil {
		return nil, err
	}
	for _, entry := range entries {
		key := path.Join(folder, entry.Name())
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		// Stat follows the link to a folder that was moved to another disk.
		info, err := os.Stat(filepath.Join(s.root, key))
		switch {
		case err != nil:
			err = s.unlisted(filepath.Join(s.root, key), err)
		case info.IsDir():
			objects, err = s.list(ctx, key, objects)
		default:
			objects = append(objects, backup.Object{Key: key, Size: info.Size(), Modified: info.ModTime()})
		}
		if err != nil {
			return nil, err
		}
	}
	return objects, nil
}

func (s *store) Folders(ctx context.Context, folder string) ([]string, error) {
	return call(ctx, s, folder, func(dir string) (names []string, err error) {
		entries, err := os.ReadDir(dir)
		for _, entry := range entries {
			if !entry.Type().IsRegular() && !strings.HasPrefix(entry.Name(), ".") {
				names = append(names, entry.Name())
			}
		}
		return names, s.unlisted(dir, err)
	})
}
