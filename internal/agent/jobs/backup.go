package jobs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/agent/archiver"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/provider/repositories"
)

const (
	// startPatience lets an agent that has just restarted find its database.
	startPatience = 15 * time.Second
	// movePatience is how long a backup waits for a switchover or a restart, after which it starts again.
	movePatience      = time.Minute
	maxBackupAttempts = 4
	expireTimeout     = time.Hour
)

func (t *task) backUp(ctx context.Context, key seal.Key, outcome *model.JobOutcome) error {
	if t.Node == nil {
		return errors.New("this agent has no database")
	}
	results, err := t.takeBackup(ctx, key, startPatience)
	for attempt := 1; errors.Is(err, backup.ErrInterrupted) && attempt < maxBackupAttempts; attempt++ {
		t.Log.Warn(t.Job.Title()+" starts again", "service", t.Job.Service, "error", err)
		t.progress("wait", 0, 0)
		if !watch.Sleep(ctx, time.Duration(attempt)*time.Second, nil) {
			return err
		}
		results, err = t.takeBackup(ctx, key, movePatience)
	}
	if err != nil {
		return err
	}
	store := repositories.Open(t.Plan.Spec, t.Dir.Path, key).Expecting(t.Plan.BackedUp)
	var failures []error
	for _, result := range results {
		if result.Err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", result.Repository, result.Err))
			continue
		}
		name := model.RepositoryName(result.Repository)
		taken := model.BackupTaken{
			Repository: name, ID: string(result.Backup.ID), Bytes: result.Backup.Bytes, StoredBytes: result.Backup.StoredBytes,
			Untested: t.Plan.BackedUp[name].IsZero(),
		}
		if t.Plan.Spec.Backup.Traits().UsesRepositories {
			if err := t.check(ctx, store, &taken); err != nil {
				outcome.Warnings = append(outcome.Warnings, "the repository was not checked: "+brief(err))
			}
			if t.Expire {
				if taken.Expired, err = t.expire(ctx, store, name); err != nil {
					outcome.Warnings = append(outcome.Warnings, "old backups were not removed: "+brief(err))
				}
			}
		}
		outcome.Backups = append(outcome.Backups, taken)
	}
	return errors.Join(failures...)
}

// takeBackup waits for the node to run, as a primary or as a standby, and reads it.
func (t *task) takeBackup(ctx context.Context, key seal.Key, patience time.Duration) ([]backup.Outcome, error) {
	waitCtx, cancel := context.WithTimeout(ctx, patience)
	node, err := t.Node.Until(waitCtx, func(n archiver.Node) bool { return n.End.LSN != 0 && n.SystemID == t.Plan.SystemID })
	cancel()
	if err != nil {
		return nil, fmt.Errorf("PostgreSQL is not running on %s", t.Job.Node)
	}
	spec := t.Plan.Spec
	spec.Backup.Repositories = t.Job.Repositories
	return repositories.Open(spec, t.Dir.Path, key).Expecting(t.Plan.BackedUp).Take(ctx, t.Plan.SystemID,
		backup.Database{Node: string(t.Job.Node), Connect: node.Dial, SwitchWAL: t.switchWAL},
		backup.TakeOptions{Progress: func(done, total int64) { t.progress("copy", done, total) }})
}

// switchWAL needs the primary only to end its segment. If it then cannot archive
// that, the backup copies it from the standby. During a move, it waits for the next primary.
func (t *task) switchWAL(ctx context.Context) error {
	for began := time.Now(); ; {
		err := t.flush(ctx)
		if err == nil || model.CodeOf(err) == model.CodeRefused {
			return nil
		} else if time.Since(began) > movePatience || !watch.Sleep(ctx, 250*time.Millisecond, nil) {
			return err
		}
	}
}

func (t *task) check(ctx context.Context, store *repositories.Set, taken *model.BackupTaken) error {
	ctx, cancel := context.WithTimeout(ctx, expireTimeout)
	defer cancel()
	t.progress("check", 0, 0)
	node := t.Node.Get()
	checked, err := store.Check(ctx, taken.Repository, t.Plan.SystemID, node.Lineage, node.WALFile(""))
	if taken.Mended, taken.Damaged = len(checked.Mended), len(checked.Damage); err == nil {
		taken.Untested = checked.Untested
	}
	return err
}

func (t *task) expire(ctx context.Context, store *repositories.Set, name model.RepositoryName) (int, error) {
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
