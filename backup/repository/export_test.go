package repository

import (
	"context"
	"time"

	"github.com/failoverd/failoverd/backup"
)

// WithPatience sets how long the repository may hold up others.
func (r *Repository) WithPatience(patience time.Duration) *Repository {
	r.patience = patience
	return r
}

// Planner plans any number of targets from one listing of an archive that does not change.
func (a *Archive) Planner(ctx context.Context, lineage backup.Lineage) func(backup.Target) (backup.Plan, error) {
	c, err := source{a}.settledChain(ctx, lineage, true)
	return func(target backup.Target) (backup.Plan, error) {
		if err != nil {
			return nil, err
		}
		return c.plan(ctx, target)
	}
}
