package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/failoverd/failoverd/backup/restore"
	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/agent/kept"
	"github.com/failoverd/failoverd/internal/agent/reconcile"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
	"github.com/failoverd/failoverd/internal/platform/disk"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

// Examine reports whether the data directory is empty, and fails if it is not the agent's to use.
func (d *Database) Examine(service model.ServiceName) (empty bool, err error) {
	if d.missing != nil {
		return false, d.missing
	}
	if empty, err := d.Empty(); err != nil || empty {
		err = cmp.Or(d.checkVolumes(), err)
		return err == nil, err
	}
	if _, err := os.Stat(filepath.Join(d.DataDir, restore.MarkerFile)); err == nil {
		return false, fmt.Errorf("%s holds a restored copy, whose history is not that of %s: %w", d.DataDir, service, reconcile.ErrForeign)
	}
	return false, nil
}

// HasStrays reports whether any process runs in the data directory.
func (d *Database) HasStrays() (bool, error) {
	strays, err := guard.Strays(d.DataDir)
	return len(strays) > 0, err
}

// EndStrays ends the processes of the service's database that have no guard, and latches its directory.
// It touches no other database. It reads nothing that changes in d, so any goroutine may call it.
func (d *Database) EndStrays(ctx context.Context, a model.Assignment) error {
	spec := a.Database.Nodes[d.name()]
	instance := postgres.Instance{DataDir: spec.DataDir}
	strays, err := guard.Strays(spec.DataDir)
	if err != nil {
		return err
	}
	var control postgres.Control
	if instance.BinDir, err = pgbin.FindBinDir(spec.BinDir); err == nil {
		control, err = instance.Control(ctx)
	}
	ours := err == nil && control.SystemID == a.SystemID
	if len(strays) > 0 && !ours {
		return fmt.Errorf("PostgreSQL runs in %s outside the guard, and is not known to be the database of %s", spec.DataDir, a.Service)
	}
	if !ours {
		return nil
	}
	if len(strays) > 0 {
		d.Log.Warn("stopping PostgreSQL processes that have no guard", "pids", strays)
	}
	// Latched even if a process cannot be ended, and again in case it removed the file as it went.
	return errors.Join(instance.SetLatch(), guard.KillStrays(ctx, spec.DataDir), instance.SetLatch())
}

// CloneHolder copies the node's upstream into the empty data directory.
func (d *Database) CloneHolder(ctx context.Context, a model.Assignment, begins func()) error {
	return d.Clone(ctx, d.upstream(a), begins)
}

// HasRestored reports whether a copy that was restored onto a timeline has yet to take the data's place.
func (d *Database) HasRestored(ctx context.Context, timeline wal.Timeline) bool {
	if _, err := os.Stat(d.RestoredDir(timeline)); errors.Is(err, fs.ErrNotExist) {
		return false
	}
	control, err := d.Control(ctx)
	return err != nil || control.Timeline != timeline
}

// UseRestored puts that copy in place of the stopped data, which it keeps.
func (d *Database) UseRestored(ctx context.Context, timeline wal.Timeline) error {
	restored := d.RestoredDir(timeline)
	if err := restore.Release(restored); err != nil {
		return err
	}
	copied := postgres.Instance{DataDir: restored}
	if err := cmp.Or(d.CarryConfiguration(ctx, copied), copied.SetLatch()); err != nil {
		return err
	}
	old, err := d.SetAside(time.Now())
	if err != nil {
		return err
	}
	if old != "" {
		// Without the note it is only known less well.
		_ = kept.Note(old, model.KeptOrigin{Why: reconcile.ReplacedHistory})
	}
	d.Log.Info("the restored copy replaces the data", "kept", old)
	return d.TakeOver(restored)
}

// Restorable is the newest moment that a cold node could restore, or why there is none.
type Restorable struct {
	UpTo time.Time
	Err  error
}

// StayCold leaves a node with no data so, and says what it could restore.
func (d *Database) StayCold(p reconcile.Pass) error {
	switch found := d.Restorable.Get(); {
	case d.missing != nil:
		return d.missing
	case found.Err != nil:
		return p.Is(model.PhaseCold, "can restore nothing: %v", found.Err)
	case found.UpTo.IsZero():
		return p.Is(model.PhaseCold, "has yet to look at the backups")
	default:
		p.Found.CaughtUp = found.UpTo
		return p.Is(model.PhaseCold, "can restore up to %s", found.UpTo.UTC().Format(time.DateTime+" UTC"))
	}
}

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
