package repositories

import (
	"context"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/core/model"
)

// Holding says which database a repository has the service's newest backup of, if any.
func (v *Set) Holding(ctx context.Context, name model.RepositoryName) (model.NewestBackup, error) {
	if v.spec.Backup.Engine == model.EnginePgBackRest {
		return v.stanzaHolding(ctx)
	}
	repository, err := v.repository(ctx, name)
	if err != nil {
		return model.NewestBackup{}, err
	}
	return repository.Holding(ctx, string(v.spec.Service))
}

func (v *Set) stanzaHolding(ctx context.Context) (model.NewestBackup, error) {
	if has, err := v.stanza().HasBackups(ctx); !has {
		return model.NewestBackup{}, err
	}
	source := v.stanza().Source("")
	catalog, err := source.Catalog(ctx, nil)
	if err != nil || len(catalog.Backups) == 0 {
		return model.NewestBackup{}, err
	}
	newest := catalog.Backups[len(catalog.Backups)-1]
	holding := model.NewestBackup{SystemID: catalog.SystemID, Timeline: newest.Stop.Timeline, BackedUp: newest.Finished}
	if plan, err := source.Plan(ctx, backup.Target{}); err == nil {
		holding.Timeline = max(holding.Timeline, plan.Summary().Timeline)
	}
	return holding, nil
}
