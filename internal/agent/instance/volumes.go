package instance

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/failoverd/failoverd/internal/agent/reconcile"
	"github.com/failoverd/failoverd/internal/platform/disk"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

const volumesFormat = 1

// volumes are the mount points on which a data directory lay when it last held data.
type volumes struct {
	DataDir string   `json:"data_dir"`
	Mounted []string `json:"mounted"`
}

func (d *Database) volumesFile() string { return filepath.Join(d.Dir.StateDir(), "volumes.json") }

// noteVolumes records where the data lies, if there is any.
func (d *Database) noteVolumes() error {
	if d.Version() == 0 {
		return nil
	}
	now := volumes{d.DataDir, d.Volumes()}
	noted, _, _ := durable.Load[volumes](d.volumesFile(), volumesFormat)
	if noted.DataDir == now.DataDir && slices.Equal(noted.Mounted, now.Mounted) {
		return nil
	}
	return durable.Save(d.volumesFile(), volumesFormat, now)
}

// checkVolumes tells an empty data directory from one whose volume is not mounted. A new disk at the same place will do.
func (d *Database) checkVolumes() error {
	noted, _, err := durable.Load[volumes](d.volumesFile(), volumesFormat)
	if err != nil || noted.DataDir != d.DataDir {
		return err
	}
	for _, volume := range noted.Mounted {
		if !disk.BeginsVolume(volume) {
			return fmt.Errorf(
				"nothing is mounted on %s, where its data was; mount that volume or a new one, or remove %s to do without: %w",
				volume, d.volumesFile(), reconcile.ErrForeign)
		}
	}
	return nil
}
