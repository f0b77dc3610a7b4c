package model

import (
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// Phase is what a node is doing.
type Phase string

// The phases of a node.
const (
	PhaseWaiting      Phase = "waiting"
	PhaseInitializing Phase = "initializing"
	PhaseCloning      Phase = "cloning"
	PhaseStarting     Phase = "starting"
	PhaseStandby      Phase = "standby"
	PhaseCold         Phase = "cold"
	PhasePromoting    Phase = "promoting"
	PhasePrimary      Phase = "primary"
	PhaseStopping     Phase = "stopping"
	PhaseRejoining    Phase = "rejoining"
	PhaseUnmanaged    Phase = "unmanaged"
	PhaseStopped      Phase = "stopped"
	PhaseFailed       Phase = "failed"
)

// Report is what an agent says of its own node.
type Report struct {
	Incarnation Incarnation `json:"incarnation"`
	// Epoch is that of the assignment on which the agent acted.
	Epoch  fencing.Epoch `json:"epoch"`
	Phase  Phase         `json:"phase"`
	Detail string        `json:"detail,omitempty"`
	// Warning is something that a person should see to.
	Warning  string          `json:"warning,omitempty"`
	Empty    bool            `json:"empty,omitempty"`
	SystemID wal.SystemID    `json:"system_id,omitempty"`
	Position wal.Position    `json:"position,omitzero"`
	Replayed wal.LSN         `json:"replayed,omitempty"`
	Archives []ArchiveReport `json:"archives,omitempty"`
	// FoundBackups are set while the service has backups but no database yet.
	FoundBackups []FoundBackups `json:"holdings,omitempty"`
	// Stamp is, by the holder's clock, the last moment at which this node knows
	// that the primary was running.
	Stamp time.Time `json:"stamp,omitzero"`

	// Terms is the oldest version under which a holder may still write.
	Terms fencing.TermsVersion `json:"terms,omitempty"`
	// Lineage is set once a holder has committed in this epoch.
	Lineage wal.Lineage `json:"lineage,omitempty"`
	// Unfit says why a holder should be left though its host is alive.
	Unfit  string        `json:"unfit,omitempty"`
	GaveUp fencing.Epoch `json:"gave_up,omitempty"`
	// Effort is set beside Unfit if only the restart budget has run out.
	Effort Effort `json:"effort,omitempty"`
	// Departure is set if a caretaker speaks in the agent's place.
	Departure Departure `json:"departure,omitempty"`
	// Shutdown is where the last record begins, if the holder has stopped cleanly.
	Shutdown wal.LSN `json:"shutdown,omitempty"`
	// JustStarted is set until the probes have had a lease in which to find the primary,
	// and by a standby that has been one for less than a restart budget.
	JustStarted bool       `json:"just_started,omitempty"`
	Sync        SyncReport `json:"sync,omitzero"`
	// Seized is the assignment that the node has given itself.
	Seized *Assignment `json:"seized,omitempty"`

	// SessionTrouble is why the agent cannot use a primary that works, as far as it can tell.
	SessionTrouble string `json:"session_trouble,omitempty"`
	// Unstartable says why a running node's configuration would not start.
	Unstartable string `json:"unstartable,omitempty"`
	// Raised is set if it was started with its primary's limits, since its own were lower.
	Raised bool `json:"raised,omitempty"`
	// Overrides are those that the agent has lately undone.
	Overrides []Override `json:"overrides,omitempty"`
	// Pending lists the parameters that wait for a restart.
	Pending []string `json:"pending,omitempty"`
	// Slots are the replication slots that are not failoverd's own.
	Slots []Slot `json:"slots,omitempty"`
	// Kept are the data directories that it has set aside.
	Kept []KeptDir `json:"kept,omitempty"`
	// Served is set where TLS is the owner's.
	Served ServedTLS `json:"served,omitzero"`
	// Hazards are absent until the agent has looked in this epoch.
	Hazards *Hazards `json:"hazards,omitempty"`

	// Rejoined is set once a diverged node's data can follow the holder, and Loss
	// once it has saved what only it had.
	Rejoined bool         `json:"rejoined,omitempty"`
	Loss     *LossSummary `json:"loss,omitempty"`
	// Settled is set by a standby that follows nobody and has replayed all that it has.
	Settled bool `json:"settled,omitempty"`

	Streaming bool    `json:"streaming,omitempty"`
	CatchUp   CatchUp `json:"catch_up,omitzero"`
	// Hearing is set while new heartbeats reach a standby.
	Hearing bool `json:"hearing,omitempty"`
	// Renewed is set while a standby has seen a renewal within the lease.
	Renewed bool `json:"renewed,omitempty"`
	// CaughtUp is, by the holder's clock, the moment up to which a standby has
	// every commit, or a cold node could restore every commit.
	CaughtUp time.Time `json:"caught_up,omitzero"`
	// Readable is the same for what a standby has replayed, and so shows to queries.
	Readable time.Time `json:"readable,omitzero"`
}

// SyncReport is how the standbys keep up, as the primary sees it.
type SyncReport struct {
	// Version is that of the [Sync] which the rest is about.
	Version uint64 `json:"version"`
	// Proven is set once the standby has flushed past where commits began to wait for it.
	Proven bool `json:"proven,omitempty"`
	// Stalled is set once it has confirmed nothing new for too long.
	Stalled bool `json:"stalled,omitempty"`
	// Overridden is set, whatever the phase and the version, after somebody has changed what commits wait for.
	Overridden bool `json:"overridden,omitempty"`
	// Hanging is set while a commit has waited as long.
	Hanging bool `json:"hanging,omitempty"`
	// Close lists the standbys that could be waited for.
	Close []MemberName `json:"close,omitempty"`
}

// Slot is somebody else's replication slot.
type Slot struct {
	Name string `json:"name"`
	// Synced is set for a standby's copy of a slot of the primary, once it is usable.
	Logical  bool `json:"logical,omitempty"`
	Failover bool `json:"failover,omitempty"`
	Synced   bool `json:"synced,omitempty"`
	Active   bool `json:"active,omitempty"`
}

// CatchUp is how far a standby that does not hear from its primary has come with the archive.
type CatchUp struct {
	// Awaited is set while a promotion should wait, since the standby is getting on.
	Awaited bool `json:"awaited,omitempty"`
	// Ahead is set if the archive is known to have more than the standby, and Level if it is known not to.
	Ahead bool `json:"ahead,omitempty"`
	Level bool `json:"level,omitempty"`
	// Segments counts those that it has taken.
	Segments int    `json:"segments,omitempty"`
	Trouble  string `json:"trouble,omitempty"`
}

// Override is somebody's change to a setting that failoverd owns.
type Override struct {
	Setting string `json:"setting"`
	File    string `json:"file"`
}

// ServedTLS is the TLS that a node offers to clients, where that is the owner's.
type ServedTLS struct {
	Issuer string `json:"issuer,omitempty"`
	// Hosts are the names and addresses that its certificate is good for.
	Hosts []string `json:"hosts,omitempty"`
	// ClientCA is set if it takes clients' certificates.
	ClientCA bool `json:"client_ca,omitempty"`
	// Lacking are the owner's files that it has to do without.
	Lacking []string `json:"lacking,omitempty"`
}

// Effort says how a holder that has used up its restart budget is getting on.
type Effort string

// A holder that is unfit for any other reason has neither.
const (
	// Retrying is a holder that has its data, and that its agent keeps starting.
	Retrying Effort = "retrying"
	// Progressing is one that is getting on with a start or a stop, within the RTO.
	Progressing Effort = "progressing"
)

// Departure is what a caretaker says of the agent whose place it keeps. An agent's own report has none.
type Departure string

// The stages of a departure.
const (
	// AgentAway may be no more than a restart, so nothing is done about it.
	AgentAway Departure = "away"
	// AgentStopped asks for the service to be moved, or during a pause for its lease to be suspended.
	AgentStopped Departure = "stopped"
	// NodeStopping says that PostgreSQL is to stop too. The service may be moved, but its lease is never suspended.
	NodeStopping Departure = "stopping"
)
