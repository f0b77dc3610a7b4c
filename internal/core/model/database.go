package model

import (
	"strings"
	"time"
)

// DatabaseDriver says what kind of database a service has.
type DatabaseDriver string

// DriverPostgres is PostgreSQL run by agents.
const DriverPostgres DatabaseDriver = "postgres"

// Durability says whether a commit waits for a standby.
type Durability string

// Waits reports whether commits wait for a standby.
func (d Durability) Waits() bool { return d == Sync || d == SyncStrict }

// The durabilities. Sync waits for a standby while one keeps up, and SyncStrict always.
const (
	Async      Durability = "async"
	Sync       Durability = "sync"
	SyncStrict Durability = "sync-strict"
)

// Database is a service's PostgreSQL cluster.
type Database struct {
	Driver     DatabaseDriver `json:"driver"`
	Durability Durability     `json:"durability"`
	// Parameters are PostgreSQL settings. Values are unquoted and on one line.
	Parameters map[string]string   `json:"parameters,omitempty"`
	HBA        []string            `json:"hba,omitempty"`
	Nodes      map[MemberName]Node `json:"nodes"`
}

// Node is one PostgreSQL instance and its agent.
type Node struct {
	Region   RegionName `json:"region"`
	Address  Address    `json:"address"`
	Postgres Address    `json:"postgres"`
	DataDir  string     `json:"data_dir"`
	// BinDir is the node's own bin_dir, else the database's, else empty for
	// the agent to find.
	BinDir string `json:"bin_dir,omitempty"`
	// Health is the agent's plain HTTP listener for health checks and metrics. It is off unless set.
	Health Address `json:"health,omitempty"`
}

// The home of failoverd's tables and grants is [OwnDatabase] if that exists, and
// otherwise [UsualDatabase]. A primary's agent makes the first if the second will not do.
const (
	UsualDatabase = "postgres"
	OwnDatabase   = "failoverd_system"
)

// The roles that failoverd uses.
const (
	ReplicatorRole = "failoverd_replicator"
	ProbeRole      = "failoverd_probe"
	// AgentRole is the agent's superuser in an adopted database, whose own logins stay as they are.
	AgentRole = "failoverd_agent"
)

// SlotName is the replication slot that a primary keeps for a node.
func SlotName(node MemberName) string {
	return "failoverd_" + strings.ReplaceAll(string(node), "-", "_")
}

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

// IsOwnRole reports whether a role is one of failoverd's, or has the name of a member's.
func IsOwnRole(name string) bool {
	inGroup := func(group string) bool { return name == group || strings.HasPrefix(name, group+"_") }
	return name == AgentRole || inGroup(ReplicatorRole) || inGroup(ProbeRole)
}
