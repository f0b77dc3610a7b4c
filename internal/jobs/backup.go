package jobs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/archiver"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/vault"
)

const (
	// startPatience lets an agent that has just restarted find its database.
	startPatience = 15 * time.Second
	expireTimeout = time.Hour
)

func (t *task) backUp(ctx context.Context, key backup.Key, outcome *api.JobOutcome) error {
	if t.Node == nil {
		return errors.New("this agent has no database")
	}
	waitCtx, cancel := context.WithTimeout(ctx, startPatience)
	node, err := t.Node.Until(waitCtx, func(n archiver.Node) bool { return n.End.LSN != 0 && n.SystemID == t.Plan.SystemID })
	cancel()
	if err != nil {
		return fmt.Errorf("PostgreSQL is not running on %s", t.Job.Node)
	}
	spec := t.Plan.Spec
	if spec.Backup.Engine == config.EngineBuiltin {
		spec.Backup.Repositories = t.Job.Repositories
	}
	store := vault.Open(spec, t.Dir.Path, key)
	results, err := store.Take(ctx, t.Plan.SystemID,
		backup.Database{Node: string(t.Job.Node), Connect: node.Dial, SwitchWAL: t.switchWAL},
		backup.TakeOptions{Progress: func(done, total int64) { t.progress("copy", done, total) }})
	if err != nil {
		return err
	}
	var failures []error
	for _, result := range results {
		if result.Err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", result.Repository, result.Err))
			continue
		}
		taken := api.BackupTaken{
			Repository: config.RepositoryName(result.Repository), ID: string(result.Backup.ID),
			Bytes: result.Backup.Bytes, StoredBytes: result.Backup.StoredBytes,
		}
		if t.Expire && spec.Backup.Engine == config.EngineBuiltin {
			if taken.Expired, err = t.expire(ctx, store, taken.Repository); err != nil {
				outcome.Warnings = append(outcome.Warnings, "old backups were not removed: "+brief(err))
			}
		}
		outcome.Backups = append(outcome.Backups, taken)
	}
	return errors.Join(failures...)
}

// switchWAL needs the primary only to end its segment. If it then cannot archive
// that, the backup copies it from the standby.
func (t *task) switchWAL(ctx context.Context) error {
	if err := t.flush(ctx); api.CodeOf(err) != api.CodeRefused {
		return err
	}
	return nil
}

func (t *task) expire(ctx context.Context, store *vault.Vault, name config.RepositoryName) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, expireTimeout)
	defer cancel()
	t.progress("expire", 0, 0)
	archive, err := store.Archive(ctx, name, t.Plan.SystemID)
	if err != nil {
		return 0, err
	}
	// The earlier of two hosts' clocks, so that one that is ahead cannot shorten the window.
	now := t.Job.Started
	if time.Now().Before(now) {
		now = time.Now()
	}
	expired, err := archive.Expire(ctx, t.Node.Get().Lineage, t.Plan.Spec.Backup.Retain.Std(), now)
	return len(expired.Backups), err
}
