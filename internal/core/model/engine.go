package model

import "time"

// DatabaseEngine is what runs a service's database, described by what it can do.
// A package whose rules differ by engine has a small interface, and a table with one row for each.
type DatabaseEngine struct {
	// HasData is set if there is a database at all.
	HasData bool
	// HasAgents is set if it runs on nodes of the topology, whose agents report, hold a lease and run SQL.
	HasAgents bool
	// NeedsFencer is set if only a fencer or a person can show that an old primary has stopped.
	NeedsFencer bool
	// ProviderPromotes is set if a promotion is a request to a provider, which is waited for.
	ProviderPromotes bool
	// ProviderBacksUp is set if a provider takes and restores the backups, and failoverd only tests them.
	ProviderBacksUp bool
	// PromotionTime is assumed until a promotion has been timed.
	PromotionTime time.Duration
}

// The engines: none, PostgreSQL under agents, and RDS or Aurora.
var (
	NoEngine       = DatabaseEngine{}
	PostgresEngine = DatabaseEngine{HasData: true, HasAgents: true, PromotionTime: time.Second}
	ManagedEngine  = DatabaseEngine{
		HasData: true, NeedsFencer: true, ProviderPromotes: true, ProviderBacksUp: true, PromotionTime: 5 * time.Minute,
	}
)

// Engine is the one place where a service's engine is chosen.
func (s Service) Engine() DatabaseEngine {
	switch {
	case s.Managed != nil:
		return ManagedEngine
	case s.Database != nil:
		return PostgresEngine
	}
	return NoEngine
}
