package model

import "strings"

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
