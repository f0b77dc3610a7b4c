package jobs

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/provider/repositories"
)

// KeepDocuments stores what a rebuild needs beside the backups.
func (r *Runner) KeepDocuments(ctx context.Context, order api.DocumentsOrder) error {
	ctx, cancel := context.WithTimeout(ctx, api.DocumentsWait)
	defer cancel()
	key, err := r.Dir.BackupKey()
	if err != nil {
		return err
	}
	store := repositories.Open(order.Plan.Spec, r.Dir.Path, key.Public())
	if err := store.KeepRecord(ctx, order.Repository, order.Plan.SystemID, order.Record); err != nil || order.Topology == nil {
		return err
	}
	return store.KeepTopology(ctx, order.Repository, *order.Topology)
}

// recordPatience is how long one repository may hold up a rebuild that another can serve.
const recordPatience = 5 * time.Second

// Record returns the newest record of a database, which is zero if no repository has one.
func (r *Runner) Record(ctx context.Context, order api.RecordOrder) (model.ServiceRecord, error) {
	key, err := r.Dir.BackupKey()
	if len(order.Key) > 0 {
		key, err = seal.ParseKey(order.Key)
	}
	if err != nil {
		return model.ServiceRecord{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, recordPatience)
	defer cancel()
	store, names := repositories.Open(order.Plan.Spec, r.Dir.Path, key), order.Plan.Spec.Backup.Repositories
	records, failures := make([]repositories.Kept[model.ServiceRecord], len(names)), make([]error, len(names))
	var calls sync.WaitGroup
	for i, name := range names {
		calls.Go(func() { records[i], failures[i] = store.Record(ctx, name, order.Plan.SystemID) })
	}
	calls.Wait()
	if slices.Contains(failures, nil) {
		newest := slices.MaxFunc(records, func(a, b repositories.Kept[model.ServiceRecord]) int { return a.Written.Compare(b.Written) })
		return newest.Value, nil
	}
	// The data matters more than its record.
	failure := errors.Join(failures...)
	if !errors.Is(failure, backup.ErrWrongKey) && (errors.Is(failure, backup.ErrNotFound) || errors.Is(failure, backup.ErrDamaged)) {
		r.Log.Warn("the rebuild goes on with no record of the service", "error", failure)
		return model.ServiceRecord{}, nil
	}
	return model.ServiceRecord{}, failure
}
