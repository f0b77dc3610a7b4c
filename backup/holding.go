package backup

import (
	"context"
	"time"
)

// Holding is the database of which a repository has a service's newest backup.
type Holding struct {
	// SystemID is empty if it has no backup of the service.
	SystemID SystemID `json:"system_id,omitempty"`
	// Timeline is the highest of which there is any trace.
	Timeline Timeline  `json:"timeline,omitempty"`
	BackedUp time.Time `json:"backed_up,omitzero"`
	// OtherKey is set if that backup was written under another key than the repository was opened with.
	OtherKey bool `json:"other_key,omitempty"`
}

// Holding counts a damaged backup too, since that shows that there was a database.
func (r *Repository) Holding(ctx context.Context, service string) (Holding, error) {
	systems, err := r.Systems(ctx, service)
	if err != nil || len(systems) == 0 {
		return Holding{}, err
	}
	// With no key, the backups of any key count.
	inv, err := Open(r.name, r.store, Key{}).Archive(service, systems[0]).inventory(ctx)
	if err != nil || len(inv.backups)+len(inv.damaged) == 0 {
		return Holding{}, err
	}
	holding := Holding{SystemID: systems[0], Timeline: max(1, inv.highest())}
	for _, b := range inv.backups {
		if b.Finished.After(holding.BackedUp) {
			holding.BackedUp, holding.OtherKey = b.Finished, b.header.Recipient != r.key.String()
		}
	}
	return holding, nil
}
