package jobs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/restore"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/postgres"
	"github.com/failoverd/failoverd/internal/vault"
	"github.com/failoverd/failoverd/internal/wal"
)

var errTablespaces = errors.New("a database with tablespaces cannot be replaced in place; use drctl restore --into, and adopt the copy")

// restore makes, beside the node's data, the copy that is to replace it, and returns its history.
func (t *task) restore(ctx context.Context, key backup.Key, outcome *api.JobOutcome) (wal.Lineage, error) {
	live := postgres.Instance{DataDir: t.DataDir}
	restored := postgres.Instance{DataDir: live.RestoredDir(t.Timeline)}
	// The exchange comes after the fence, when there is no way back.
	if err := live.CanSetAside(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	// The timeline is this run's own, so whatever is there is an earlier attempt's.
	if _, err := os.Stat(filepath.Join(restored.DataDir, "PG_VERSION")); err == nil {
		if outcome.Reached, err = reachedBy(restored.DataDir); err != nil {
			return nil, err
		}
		return t.acceptCopy(restored)
	}
	if hasTablespaces(live) {
		return nil, errTablespaces
	}
	var err error
	if len(t.Key) > 0 {
		if key, err = backup.ParseKey(t.Key); err != nil {
			return nil, err
		}
	}
	if t.Plan.Spec.Backup.Engine == config.EngineBuiltin && !key.CanRead() {
		return nil, errors.New("the backup key did not reach the node; run the command again")
	}
	_ = t.flush(ctx) // if the moment stays out of reach, the plan says so
	source, err := vault.Open(t.Plan.Spec, t.Dir.Path, key).Source(ctx, t.Plan.SystemID, "")
	if err != nil {
		return nil, err
	}
	if err := os.RemoveAll(restored.DataDir); err != nil {
		return nil, err
	}
	result, err := restore.Into(ctx, source, restored.DataDir, restore.Options{
		Target: backup.Target{Time: t.Job.ToTime, LSN: t.ToLSN, Name: t.ToName, Lineage: t.Plan.Lineage},
		BinDir: t.BinDir, Timeline: t.Timeline, Preload: t.libraries(),
		Progress: func(p restore.Progress) { t.progress(string(p.Phase), p.Done, p.Total) },
	})
	if errors.Is(err, restore.ErrKept) {
		// Where it is, another attempt would take it for finished.
		kept := live.KeptDir(time.Now())
		err = errors.Join(fmt.Errorf("%w; it is now in %s", err, kept), os.Rename(restored.DataDir, kept))
	}
	if err != nil {
		return nil, err
	}
	outcome.Reached = result.Reached
	return t.acceptCopy(restored)
}

// libraries are those that the service's database on this node preloads now, which a backup may be too old to name.
func (t *task) libraries() postgres.Libraries {
	if t.Node == nil || t.Node.Get().SystemID != t.Plan.SystemID {
		return nil
	}
	return postgres.ParseLibraries(t.Node.Get().FileSettings()["shared_preload_libraries"])
}

// acceptCopy refuses the tablespaces that the live data no longer has. A restore
// puts them inside the data directory, where no standby would start with them.
func (t *task) acceptCopy(restored postgres.Instance) (wal.Lineage, error) {
	if hasTablespaces(restored) {
		return nil, errTablespaces
	}
	return restored.Lineage(t.Timeline)
}

func hasTablespaces(instance postgres.Instance) bool {
	spaces, _ := os.ReadDir(filepath.Join(instance.DataDir, "pg_tblspc"))
	return len(spaces) > 0
}

// reachedBy returns the moment of a restored copy. With none, the copy may lack any amount.
func reachedBy(dataDir string) (time.Time, error) {
	var marker struct {
		Version int
		Reached time.Time
	}
	file := filepath.Join(dataDir, restore.MarkerFile)
	text, _ := os.ReadFile(file)
	_ = json.Unmarshal(text, &marker)
	if marker.Version > restore.MarkerVersion {
		return time.Time{}, fmt.Errorf("%s has format %d, which a later release wrote; upgrade this agent", file, marker.Version)
	}
	return marker.Reached, nil
}
