package model

import (
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/wal"
)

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

// EndpointHealth is what one server sees at one endpoint of a managed database.
type EndpointHealth struct {
	Health detector.Health `json:"health"`
	// Primary is set if the probe commits there, and does not only read.
	Primary bool `json:"primary,omitempty"`
	// Writable or Recovering is set if the last probe got as far as learning that.
	Writable   bool `json:"writable,omitempty"`
	Recovering bool `json:"recovering,omitempty"`
	// Beat is the newest heartbeat that the server has committed or read there, by the primary's clock.
	Beat time.Time `json:"beat,omitzero"`
	// Trouble is why the last probe failed.
	Trouble string `json:"trouble,omitempty"`
}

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
}

// Witness is what an agent knows, for a recovery of the servers' state.
type Witness struct {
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

// Established reports whether the service has ever committed on its current timeline.
func (a Assignment) Established() bool {
	return a.Writing || (len(a.Lineage) > 0 && a.Lineage[len(a.Lineage)-1].LSN != 0)
}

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

// Vote is one server's opinion of a service in an epoch.
type Vote struct {
	Epoch        fencing.Epoch                  `json:"epoch"`
	Databases    map[MemberName]detector.Health `json:"databases,omitempty"`
	Applications map[RegionName]detector.Health `json:"applications,omitempty"`
	// Silent are the databases that have stopped answering. That is only told, and nothing moves for it.
	Silent map[MemberName]bool `json:"silent,omitempty"`
	// Failures are the errors of the probes that are not up, by what they probe, in words.
	Failures map[string]string `json:"failures,omitempty"`
	// Endpoints are those of a managed database.
	Endpoints map[RegionName]EndpointHealth `json:"endpoints,omitempty"`
	// Lapsed is set if the server has seen no renewal for a lease.
	Lapsed bool `json:"lapsed,omitempty"`
	// Stamp is no earlier than that of any renewal to which the server has promised.
	Stamp time.Time `json:"stamp"`
}
