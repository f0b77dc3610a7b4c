package model

import "strings"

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
