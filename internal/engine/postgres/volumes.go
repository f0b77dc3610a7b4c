package postgres

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/failoverd/failoverd/internal/platform/disk"
)

// Volumes lists the mount points, other than the root, on which the instance's data, log and tablespaces lie.
func (i Instance) Volumes() (volumes []string) {
	for _, dir := range append(slices.Collect(maps.Values(i.Homes())), i.RealDir()) {
		if volume := disk.VolumeOf(dir); volume != filepath.Dir(volume) {
			volumes = append(volumes, volume)
		}
	}
	slices.Sort(volumes)
	return slices.Compact(volumes)
}
