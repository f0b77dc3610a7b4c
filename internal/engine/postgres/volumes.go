package postgres

import (
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// BeginsVolume reports whether a directory is on another device than its parent.
func BeginsVolume(dir string) bool {
	var own, parent unix.Stat_t
	return unix.Stat(dir, &own) == nil && unix.Stat(filepath.Dir(dir), &parent) == nil && own.Dev != parent.Dev
}

// volumeOf returns where the volume that holds a path is mounted.
func volumeOf(path string) string {
	for path != filepath.Dir(path) && !BeginsVolume(path) {
		path = filepath.Dir(path)
	}
	return path
}

// Volumes lists the mount points, other than the root, on which the instance's data, log and tablespaces lie.
func (i Instance) Volumes() (volumes []string) {
	for _, dir := range append(slices.Collect(maps.Values(i.Homes())), i.RealDir()) {
		if volume := volumeOf(dir); volume != filepath.Dir(volume) {
			volumes = append(volumes, volume)
		}
	}
	slices.Sort(volumes)
	return slices.Compact(volumes)
}
