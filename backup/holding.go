package backup

import (
	"context"

	"github.com/failoverd/failoverd/internal/core/model"
)

// Holding counts a damaged backup too, since that shows that there was a database.
func (r *Repository) Holding(ctx context.Context, service string) (model.NewestBackup, error) {
	systems, err := r.Systems(ctx, service)
	if err != nil || len(systems) == 0 {
		return model.NewestBackup{}, err
	}
	// With no key, the backups of any key count.
	inv, err := Open(r.name, r.store, Key{}).Archive(service, systems[0]).inventory(ctx)
	if err != nil || len(inv.backups)+len(inv.damaged) == 0 {
		return model.NewestBackup{}, err
	}
	holding := model.NewestBackup{SystemID: systems[0], Timeline: max(1, inv.highest())}
	for _, b := range inv.backups {
		if b.Finished.After(holding.BackedUp) {
			holding.BackedUp, holding.OtherKey = b.Finished, b.header.Recipient != r.key.String()
		}
	}
	return holding, nil
}
