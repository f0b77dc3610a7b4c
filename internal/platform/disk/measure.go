package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// BeginsVolume reports whether a directory is on another device than its parent.
func BeginsVolume(dir string) bool {
	var own, parent unix.Stat_t
	return unix.Stat(dir, &own) == nil && unix.Stat(filepath.Dir(dir), &parent) == nil && own.Dev != parent.Dev
}

// VolumeOf returns where the volume that holds a path is mounted.
func VolumeOf(path string) string {
	for path != filepath.Dir(path) && !BeginsVolume(path) {
		path = filepath.Dir(path)
	}
	return path
}

// FreeSpace returns how many bytes can be written to a directory, which need not exist yet.
func FreeSpace(dir string) (int64, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(dir, &stat)
	if errors.Is(err, fs.ErrNotExist) && filepath.Dir(dir) != dir {
		return FreeSpace(filepath.Dir(dir))
	}
	return int64(stat.Bavail) * int64(stat.Bsize), err //nolint:unconvert // the types differ between systems
}

// Resolve takes a relative path to be in a directory. An empty one, which names nothing, stays empty.
func Resolve(dir, path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// Usage is the size of a tree.
type Usage struct {
	// Length is what a copy would take, and Allocated what the tree takes now.
	Length, Allocated int64
}

// Measure adds up a tree but for the directories with some names. It passes over what it cannot read, since files come and go.
func Measure(root string, skipped ...string) (usage Usage) {
	_ = filepath.WalkDir(root, func(_ string, entry fs.DirEntry, unread error) error {
		if unread == nil && entry.IsDir() && slices.Contains(skipped, entry.Name()) {
			return fs.SkipDir
		} else if unread == nil {
			if info, err := entry.Info(); err == nil {
				usage.Length += info.Size()
				usage.Allocated += 512 * info.Sys().(*syscall.Stat_t).Blocks
			}
		}
		return nil
	})
	return usage
}

// Tail returns the whole lines in a file's last bytes, and nothing of one that cannot be read.
func Tail(name string, bytes int64) string {
	file, err := os.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	_, short := file.Seek(-bytes, io.SeekEnd)
	text, _ := io.ReadAll(io.LimitReader(file, bytes))
	if short != nil {
		return string(text)
	}
	_, whole, _ := strings.Cut(string(text), "\n")
	return whole
}
