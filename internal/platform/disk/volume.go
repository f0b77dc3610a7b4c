package disk

import (
	"errors"
	"io/fs"
	"path/filepath"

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
