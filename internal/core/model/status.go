package model

import (
	"time"

	"github.com/failoverd/failoverd/fencing"
)

// ServiceState is the one word that sums a service up.
type ServiceState string

// The states of a service.
const (
	Starting    ServiceState = "starting"
	Protected   ServiceState = "protected"
	Degraded    ServiceState = "degraded"
	FailingOver ServiceState = "failing-over"
	Blocked     ServiceState = "blocked"
	Paused      ServiceState = "paused"
	Down        ServiceState = "down"
)

// ServiceStates lists every state.
var ServiceStates = []ServiceState{Starting, Protected, Degraded, FailingOver, Blocked, Paused, Down}

// ServiceStatus is one service's state and the reason for it.
type ServiceStatus struct {
	Name   ServiceName   `json:"name"`
	State  ServiceState  `json:"state"`
	Reason string        `json:"reason"`
	Epoch  fencing.Epoch `json:"epoch"`
	Mode   FailoverMode  `json:"mode"`
	Paused bool          `json:"paused"`
	// LeaseSuspended is set while the primary may run with no timer, since its agent was stopped during a pause.
	LeaseSuspended bool `json:"lease_suspended,omitempty"`
	// Primary is nil for a service with no database or none yet.
	Primary *Placement `json:"primary"`
	// ActiveRegion is where regional records and the route check point.
	ActiveRegion RegionName `json:"active_region"`
	// Refusal is set while the state is blocked.
	Refusal *Refusal `json:"refusal,omitempty"`
	// Run is the run in progress, or the failed one that needs attention.
	Run     RunID          `json:"run,omitempty"`
	Nodes   []NodeStatus   `json:"nodes"`
	Regions []RegionStatus `json:"regions"`
	// Backups is nil for a service that has none configured.
	Backups *BackupStatus `json:"backups,omitempty"`
	// Durability is empty for a service with no database.
	Durability Durability `json:"durability,omitempty"`
	// Unprotected is what a failover could lose besides what the durability allows.
	Unprotected Unprotected `json:"unprotected,omitzero"`
	// Scheduled is a switchover that has yet to start.
	Scheduled *Scheduled `json:"scheduled,omitempty"`
	// Dropped are the regions that its weighted records leave out.
	Dropped []RegionName `json:"dropped_regions,omitempty"`
	// Drill is the run of a drill that is under way.
	Drill RunID `json:"drill,omitempty"`
	// Warnings are things to see to that do not change the state.
	Warnings []string `json:"warnings,omitempty"`
	// Kept are the data directories that its nodes have set aside.
	Kept []KeptDir `json:"kept,omitempty"`
	// Readiness is the latest check of a protected service. It is absent from a change that matters until the next.
	Readiness *ReadinessCheck `json:"readiness,omitempty"`
	// Age is that of the oldest word from a member that the state rests on.
	Age Duration `json:"age_seconds,omitempty"`
}

// Placement is a node and its region. Node is empty for a service with no database.
type Placement struct {
	Node   MemberName `json:"node,omitempty"`
	Region RegionName `json:"region"`
}

// NodeStatus is one database node.
type NodeStatus struct {
	Name   MemberName `json:"name"`
	Region RegionName `json:"region"`
	// Role is what the cluster wants: "primary", "standby", "cold" or "none".
	Role string `json:"role"`
	// Phase is what the agent reports, or "unreachable".
	Phase    string    `json:"phase"`
	Detail   string    `json:"detail,omitempty"`
	Timeline uint32    `json:"timeline,omitempty"`
	LSN      string    `json:"lsn,omitempty"`
	Lag      *Duration `json:"lag_seconds,omitempty"`
	// Lossless is set for the standby that has every acknowledged commit.
	Lossless bool `json:"lossless,omitempty"`
}

// RegionStatus is the majority's verdict on a service in one region: "up",
// "degraded", "down" or "unknown". A part that is not probed is empty.
type RegionStatus struct {
	Name        RegionName `json:"name"`
	Database    string     `json:"database,omitempty"`
	Application string     `json:"application,omitempty"`
}

// Event is one line of the cluster's history.
type Event struct {
	Seq     uint64        `json:"seq"`
	Time    time.Time     `json:"time"`
	Kind    string        `json:"kind"`
	Service ServiceName   `json:"service,omitempty"`
	Epoch   fencing.Epoch `json:"epoch,omitempty"`
	Run     RunID         `json:"run,omitempty"`
	By      string        `json:"by,omitempty"`
	Message string        `json:"message"`
}
