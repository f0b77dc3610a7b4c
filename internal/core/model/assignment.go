package model

import (
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// Formation is the random name that a cluster takes when it forms. It keeps
// the members of an earlier one, whose certificates still hold, from being heard.
type Formation string

// Incarnation is the random name of one life of a member's state directory.
type Incarnation string

// Generation grows each time the servers' state is recovered by force. Servers of
// an earlier one may still have a majority among themselves, and are not heard.
type Generation uint64

// Granting tells a grantor what it may promise for a service.
type Granting struct {
	// Version orders the grantings and assignments of a service.
	Version uint64        `json:"version"`
	Revoked fencing.Epoch `json:"revoked"`
	// Length is the longest lease in the terms that are in use.
	Length Duration     `json:"length_seconds"`
	Nodes  []MemberName `json:"nodes"`
}

// Assignment is all that an agent needs to know of its service. Agents store
// it, so its JSON is a stored format.
type Assignment struct {
	Granting
	Formation Formation              `json:"formation"`
	Service   ServiceName            `json:"service"`
	Database  Database               `json:"database"`
	Failover  Failover               `json:"failover"`
	Servers   map[MemberName]Address `json:"servers"`
	Epoch     fencing.Epoch          `json:"epoch"`
	Holder    MemberName             `json:"holder"`
	// Incarnation is the one copy of the holder that may use the epoch.
	Incarnation Incarnation   `json:"incarnation"`
	Terms       fencing.Terms `json:"terms"`
	SystemID    wal.SystemID  `json:"system_id"`
	Lineage     wal.Lineage   `json:"lineage"`
	// Writing is set once the holder has committed in this epoch.
	Writing bool `json:"writing"`
	// Diverged nodes may hold commits that the holder lacks.
	Diverged []MemberName `json:"diverged"`
	// Archiving is nil for a service with no backups.
	Archiving *Archiving `json:"archiving,omitempty"`

	// Paused has the agent leave stopped what a person has stopped.
	Paused bool `json:"paused,omitempty"`
	// Draining is the run for which the holder is to stop, keeping its lease.
	Draining RunID `json:"draining,omitempty"`
	// Source is the standby that the others follow between a fence and a promotion.
	Source MemberName `json:"source,omitempty"`
	Sync   SyncState  `json:"sync,omitzero"`
	// Abandoned are the diverged nodes whose history a restore has replaced.
	Abandoned []MemberName `json:"abandoned,omitempty"`
	// Restored is set while the holder is to run the copy that was restored beside its data.
	Restored bool `json:"restored,omitempty"`
	// Seized is set in an assignment that the node gave itself, on a person's word.
	Seized    bool      `json:"seized,omitempty"`
	Ownership Ownership `json:"custody,omitzero"`

	// FromBackups has a node with no data stay so, and Cold lists those that do.
	FromBackups bool         `json:"from_backups,omitempty"`
	Cold        []MemberName `json:"cold,omitempty"`
	RPO         Duration     `json:"rpo_seconds,omitempty"`
	RTO         Duration     `json:"rto_seconds,omitempty"`
	AllowFaults []FaultKind  `json:"allow_faults,omitempty"`
	// Proxies may ask the agent to check their clients' logins.
	Proxies []MemberName `json:"proxies,omitempty"`
}

// Established reports whether the service has ever committed on its current timeline.
func (a Assignment) Established() bool {
	return a.Writing || (len(a.Lineage) > 0 && a.Lineage[len(a.Lineage)-1].LSN != 0)
}

// CaretakerGrace is how long an agent may be away before it counts as stopped and not as restarting.
func (a Assignment) CaretakerGrace() time.Duration {
	if a.Paused {
		// Nothing would move, and an agent that returns takes its lease up again.
		return time.Second
	}
	return max(8*time.Second, a.Failover.Lease.Std())
}

// Passwords is [Ownership.Passwords] for the assignment's database.
func (a Assignment) Passwords() bool { return a.Ownership.Passwords(a.Database) }

// AgentState is what an agent knows, for a recovery of the servers' state.
type AgentState struct {
	Incarnation Incarnation `json:"incarnation"`
	Assignment  Assignment  `json:"assignment"`
}

// SyncState names the one standby that commits wait for, if any.
type SyncState struct {
	Node MemberName `json:"node,omitempty"`
	// Version is the index at which that was decided.
	Version uint64 `json:"version"`
	// Lossless is set once the standby has every commit that was acknowledged.
	Lossless bool `json:"lossless,omitempty"`
}
