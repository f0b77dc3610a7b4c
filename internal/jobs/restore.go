package jobs

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/restore"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/postgres"
	"github.com/failoverd/failoverd/internal/vault"
	"github.com/failoverd/failoverd/internal/wal"
)

// restore makes, beside the node's data, the copy that is to replace it, and returns its history.
func (t *task) restore(ctx context.Context, key backup.Key) (wal.Lineage, error) {
	restored := postgres.Instance{DataDir: postgres.Instance{DataDir: t.DataDir}.RestoredDir(t.Timeline)}
	// The timeline is this run's own, so whatever is there is an earlier attempt's.
	if _, err := os.Stat(filepath.Join(restored.DataDir, "PG_VERSION")); err == nil {
		return restored.Lineage(t.Timeline)
	}
	if spaces, _ := os.ReadDir(filepath.Join(t.DataDir, "pg_tblspc")); len(spaces) > 0 {
		return nil, errors.New("a database with tablespaces cannot be replaced in place; use drctl restore --into, and adopt the copy")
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
	if _, err := restore.Into(ctx, source, restored.DataDir, restore.Options{
		Target: backup.Target{Time: t.Job.ToTime, Lineage: t.Plan.Lineage}, BinDir: t.BinDir, Timeline: t.Timeline,
		Progress: func(p restore.Progress) { t.progress(string(p.Phase), p.Done, p.Total) },
	}); err != nil {
		return nil, err
	}
	return restored.Lineage(t.Timeline)
}
