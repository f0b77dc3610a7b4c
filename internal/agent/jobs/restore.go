package jobs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/restore"
	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/agent/adopt"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
	"github.com/failoverd/failoverd/internal/provider/repositories"
)

// restore makes, beside the node's data, the copy that is to replace it, and returns its history.
func (t *task) restore(ctx context.Context, key seal.Key, outcome *model.JobOutcome) (wal.Lineage, error) {
	live := postgres.Instance{DataDir: t.DataDir}
	restored := postgres.Instance{DataDir: live.RestoredDir(t.Timeline)}
	if err := canReplace(live); err != nil {
		return nil, err
	}
	// The timeline is this run's own, so whatever is there is an earlier attempt's.
	if restored.Version() == 0 {
		if err := t.makeCopy(ctx, key, live, outcome); err != nil {
			return nil, err
		}
	}
	var err error
	if outcome.Reached, err = reachedBy(restored.DataDir); err != nil {
		return nil, err
	}
	if err := t.fit(ctx, live, restored); err != nil {
		return nil, err
	}
	return restored.Lineage(t.Timeline)
}

// canReplace looks ahead at the exchange, which comes after the fence, when there is no way back.
func canReplace(live postgres.Instance) error {
	if err := live.CanSetAside(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (t *task) restoreSource(ctx context.Context, key seal.Key) (_ backup.Source, err error) {
	if len(t.Key) > 0 {
		if key, err = seal.ParseKey(t.Key); err != nil {
			return nil, err
		}
	}
	if t.Plan.Spec.Backup.Traits().UsesKey && !key.CanRead() {
		return nil, errors.New("the backup key did not reach the node; run the command again")
	}
	return repositories.Open(t.Plan.Spec, t.Dir.Path, key).Source(ctx, t.Plan.SystemID, "")
}

func (t *task) restoreOptions(live postgres.Instance) restore.Options {
	spaces := map[string]restore.Tablespace{}
	// Otherwise a tablespace is moved to its volume afterwards.
	if t.Plan.Spec.Backup.Traits().PlacesTablespaces {
		homes := live.Homes()
		for entry, bytes := range live.OtherVolumes() {
			if home := homes[entry]; home != "" {
				spaces[path.Base(entry)] = restore.Tablespace{Dir: postgres.Staging(home, t.Timeline), Bytes: bytes}
			}
		}
	}
	return restore.Options{
		Target: backup.Target{Time: t.Job.ToTime, LSN: t.ToLSN, Name: t.ToName, Lineage: t.Plan.Lineage}, AnyTimeline: true,
		BinDir: t.BinDir, Timeline: t.Timeline, Preload: t.libraries(), Tablespaces: spaces,
		Progress: t.progress,
	}
}

func (t *task) makeCopy(ctx context.Context, key seal.Key, live postgres.Instance, outcome *model.JobOutcome) error {
	source, err := t.restoreSource(ctx, key)
	if err != nil {
		return err
	}
	_ = t.flush(ctx) // if the moment stays out of reach, the plan says so
	dir, options := live.RestoredDir(t.Timeline), t.restoreOptions(live)
	options.Warn = warnIn(outcome, maxRestoreWarnings)
	for _, space := range options.Tablespaces {
		err = errors.Join(err, os.RemoveAll(space.Dir))
	}
	if err := errors.Join(err, os.RemoveAll(dir)); err != nil {
		return err
	}
	_, err = restore.Into(ctx, source, dir, options)
	if errors.Is(err, restore.ErrKept) {
		// Where it is, another attempt would take it for finished.
		kept, failure := live.KeepCopy(dir, time.Now())
		err = errors.Join(fmt.Errorf("%w; it is now in %s", err, kept), failure)
	}
	return err
}

// fit gives the copy the node's layout, and the slots that hold its log for the repositories. It can be repeated.
func (t *task) fit(ctx context.Context, live, restored postgres.Instance) (err error) {
	if restored.BinDir, err = pgbin.FindBinDir(t.BinDir); err != nil {
		return err
	}
	if err := restored.ShareLike(live); err != nil {
		return err
	}
	err = restored.MoveOut(ctx, func(entry string) (string, error) {
		home := t.home(live, entry)
		if home == "" {
			return "", nil
		}
		staging := postgres.Staging(home, t.Timeline)
		return staging, os.RemoveAll(staging)
	})
	if err != nil {
		return err
	}
	node := adopt.Node{Instance: restored}
	for _, name := range t.Plan.Spec.Backup.Repositories {
		node.Slots = append(node.Slots, admin.ArchiveSlot(name))
	}
	return node.HoldWAL(ctx)
}

// home is where the node keeps its log or a tablespace. It is empty for a log that stays in the data directory.
func (t *task) home(live postgres.Instance, entry string) string {
	switch home := live.Homes()[entry]; {
	case home != "":
		return home
	case entry != postgres.LogEntry:
		return live.NewHome(entry, t.Layout.Tablespaces[path.Base(entry)])
	case live.Version() == 0:
		return live.NewHome(entry, t.Layout.WALDir)
	}
	return ""
}

// libraries are those that the service's database on this node preloads now, which a backup may be too old to name.
func (t *task) libraries() pgbin.Libraries {
	if t.Node == nil || t.Node.Get().SystemID != t.Plan.SystemID {
		return nil
	}
	return pgbin.ParseLibraries(t.Node.Get().FileSettings()["shared_preload_libraries"])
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
