package dirstore

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/testkit/storetest"
)

func TestKeepsTheContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) backup.Store { return New(t.TempDir()) })
}

func TestMissingDirectoryIsNeitherMadeNorTakenForEmpty(t *testing.T) {
	root := filepath.Join(t.TempDir(), "unmounted")
	s := New(root)
	_, getErr := s.Get(t.Context(), "a/b", 1)
	_, listErr := s.List(t.Context(), "a/")
	_, foldersErr := s.Folders(t.Context(), "a/")
	want := "the directory " + root + " does not exist; create it, or mount the share that holds it"
	for i, err := range []error{getErr, listErr, foldersErr, s.Put(t.Context(), "a/b", nil), s.Delete(t.Context(), "a/b")} {
		if err == nil || err.Error() != want {
			t.Errorf("call %d gave %v, want %s", i, err, want)
		}
	}
	_, err := os.Stat(root)
	storetest.WantError(t, err, fs.ErrNotExist)
}

func TestKeyCannotLeaveTheDirectory(t *testing.T) {
	s := New(t.TempDir())
	for _, key := range []string{"../a", "a/../../b", "/a", incoming + "/a"} {
		if err := s.Put(t.Context(), key, nil); err == nil || !strings.Contains(err.Error(), "not a valid key") {
			t.Errorf("%s gave %v", key, err)
		}
	}
}

func TestLinkToMissingDiskFailsTheListing(t *testing.T) {
	root, disk := t.TempDir(), t.TempDir()
	s := New(root)
	storetest.Put(t, s, "a/1")
	storetest.Put(t, New(disk), "moved/2")
	storetest.WantError(t, os.Symlink(filepath.Join(disk, "moved"), filepath.Join(root, "a", "b")), nil)
	storetest.WantKeys(t, s, "a/", "a/1", "a/b/2")
	storetest.WantError(t, os.RemoveAll(filepath.Join(disk, "moved")), nil)
	for _, folder := range []string{"a/", "a/b/"} {
		if objects, err := s.List(t.Context(), folder); err == nil {
			t.Errorf("%s lists %v, with no error", folder, objects)
		}
	}
}

func TestOnlyOldLeftoversAreSwept(t *testing.T) {
	root := t.TempDir()
	dir := filepath.Join(root, incoming)
	storetest.Put(t, New(root), "a/1")
	storetest.Put(t, New(dir), "old", "recent")
	storetest.WantError(t, os.Chtimes(filepath.Join(dir, "old"), time.Time{}, time.Now().Add(-2*staleAfter)), nil)
	storetest.Put(t, New(root), "a/2")
	storetest.WantKeys(t, New(dir), "", "recent")
}

// Opening a FIFO blocks as a hung mount does.
func TestHungCallEndsWithItsContext(t *testing.T) {
	root := t.TempDir()
	fifo := filepath.Join(root, "hung")
	storetest.WantError(t, syscall.Mkfifo(fifo, 0o600), nil)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := New(root).Get(ctx, "hung", 1)
	storetest.WantError(t, err, context.DeadlineExceeded)
	writer, err := os.OpenFile(fifo, os.O_RDWR, 0)
	storetest.WantError(t, err, nil)
	storetest.WantError(t, writer.Close(), nil)
}

func TestEmptyMountPointIsNotTakenForARepositoryThatWasUsed(t *testing.T) {
	root := t.TempDir()
	s := Used(root, "a")
	_, getErr := s.Get(t.Context(), "a/b", 1)
	_, listErr := s.List(t.Context(), "a/")
	for i, err := range []error{getErr, listErr, s.Put(t.Context(), "a/b", nil)} {
		if err == nil || !strings.Contains(err.Error(), "mount the volume that holds "+root) {
			t.Errorf("call %d gave %v", i, err)
		}
	}
	if entries, err := os.ReadDir(root); err != nil || len(entries) > 0 {
		t.Errorf("the mount point has %v: %v", entries, err)
	}
	storetest.WantError(t, os.Mkdir(filepath.Join(root, "a"), 0o755), nil)
	storetest.Put(t, s, "a/b")
	storetest.WantError(t, s.Delete(t.Context(), "a/b"), nil)
	storetest.WantKeys(t, s, "a/")
}
