// Package api is the HTTP interface of servers and agents: its routes, the
// types that they carry, and a client.
package api

import (
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/config"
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

// Status is what is true of the cluster now.
type Status struct {
	Cluster string `json:"cluster"`
	// Leader is empty while there is none.
	Leader     config.MemberName `json:"leader"`
	AnsweredBy config.MemberName `json:"answered_by"`
	// Stale is set when a server with no leader answered from what it last knew.
	Stale    bool            `json:"stale"`
	Paused   bool            `json:"paused"`
	Servers  []ServerStatus  `json:"servers"`
	Services []ServiceStatus `json:"services"`
	// NeedsRecovery says why there will be no leader until somebody acts, and what to do.
	NeedsRecovery string `json:"needs_recovery,omitempty"`
	// Warnings are about certificates that will expire unless somebody acts, and channels that fail.
	Warnings []string `json:"warnings,omitempty"`
}

// ServerStatus is one server as the answering server sees it.
type ServerStatus struct {
	Name    config.MemberName `json:"name"`
	Region  config.RegionName `json:"region"`
	Address config.Address    `json:"address"`
	Up      bool              `json:"up"`
	Voter   bool              `json:"voter"`
}

// ServiceStatus is one service's state and the reason for it.
type ServiceStatus struct {
	Name   config.ServiceName `json:"name"`
	State  ServiceState       `json:"state"`
	Reason string             `json:"reason"`
	Epoch  fencing.Epoch      `json:"epoch"`
	Mode   config.Mode        `json:"mode"`
	Paused bool               `json:"paused"`
	// LeaseSuspended is set while the primary may run with no timer, since its agent was stopped during a pause.
	LeaseSuspended bool `json:"lease_suspended,omitempty"`
	// Primary is nil for a service with no database or none yet.
	Primary *Placement `json:"primary"`
	// ActiveRegion is where regional records and the route check point.
	ActiveRegion config.RegionName `json:"active_region"`
	// Refusal is set while the state is blocked.
	Refusal *Refusal `json:"refusal,omitempty"`
	// Run is the run in progress, or the failed one that needs attention.
	Run     RunID          `json:"run,omitempty"`
	Nodes   []NodeStatus   `json:"nodes"`
	Regions []RegionStatus `json:"regions"`
	// Backups is nil for a service that has none configured.
	Backups *BackupStatus `json:"backups,omitempty"`
	// Durability is empty for a service with no database.
	Durability config.Durability `json:"durability,omitempty"`
	// Unprotected is what a failover could lose besides what the durability allows.
	Unprotected Unprotected `json:"unprotected,omitzero"`
	// Scheduled is a switchover that has yet to start.
	Scheduled *Scheduled `json:"scheduled,omitempty"`
	// Dropped are the regions that its weighted records leave out.
	Dropped []config.RegionName `json:"dropped_regions,omitempty"`
	// Drill is the run of a drill that is under way.
	Drill RunID `json:"drill,omitempty"`
	// Warnings are things to see to that do not change the state.
	Warnings []string `json:"warnings,omitempty"`
	// Kept are the data directories that its nodes have set aside.
	Kept []KeptDir `json:"kept,omitempty"`
	// Readiness is the latest check of a protected service. It is absent from a change that matters until the next.
	Readiness *ReadinessCheck `json:"readiness,omitempty"`
	// Age is that of the oldest word from a member that the state rests on.
	Age config.Duration `json:"age_seconds,omitempty"`
}

// Placement is a node and its region. Node is empty for a service with no database.
type Placement struct {
	Node   config.MemberName `json:"node,omitempty"`
	Region config.RegionName `json:"region"`
}

// NodeStatus is one database node.
type NodeStatus struct {
	Name   config.MemberName `json:"name"`
	Region config.RegionName `json:"region"`
	// Role is what the cluster wants: "primary", "standby", "cold" or "none".
	Role string `json:"role"`
	// Phase is what the agent reports, or "unreachable".
	Phase    string           `json:"phase"`
	Detail   string           `json:"detail,omitempty"`
	Timeline uint32           `json:"timeline,omitempty"`
	LSN      string           `json:"lsn,omitempty"`
	Lag      *config.Duration `json:"lag_seconds,omitempty"`
	// Lossless is set for the standby that has every acknowledged commit.
	Lossless bool `json:"lossless,omitempty"`
}

// RegionStatus is the majority's verdict on a service in one region: "up",
// "degraded", "down" or "unknown". A part that is not probed is empty.
type RegionStatus struct {
	Name        config.RegionName `json:"name"`
	Database    string            `json:"database,omitempty"`
	Application string            `json:"application,omitempty"`
}

// Event is one line of the cluster's history.
type Event struct {
	Seq     uint64             `json:"seq"`
	Time    time.Time          `json:"time"`
	Kind    string             `json:"kind"`
	Service config.ServiceName `json:"service,omitempty"`
	Epoch   fencing.Epoch      `json:"epoch,omitempty"`
	Run     RunID              `json:"run,omitempty"`
	By      string             `json:"by,omitempty"`
	Message string             `json:"message"`
}

// ApplyRequest changes the topology.
type ApplyRequest struct {
	// FileName only labels errors.
	FileName string `json:"file_name"`
	File     []byte `json:"file"`
	DryRun   bool   `json:"dry_run,omitempty"`
	// IfVersion, when set, refuses the change if the topology is no longer
	// the one that a dry run compared against.
	IfVersion *uint64 `json:"if_version,omitempty"`
	// Accept must have the consent of each risk that a dry run lists.
	Accept []config.Consent `json:"accept,omitempty"`
}

// ApplyResult is the difference that a request made or would make.
type ApplyResult struct {
	// Version is the topology's version after the request.
	Version  uint64   `json:"version"`
	Applied  bool     `json:"applied"`
	Changes  []string `json:"changes"`
	Warnings []string `json:"warnings,omitempty"`
	// Risks are the changes that need consent.
	Risks []config.Risk `json:"risks,omitempty"`
}

// PauseRequest stops or resumes automation for a service, or for all if none is named.
type PauseRequest struct {
	Service config.ServiceName `json:"service,omitempty"`
	// Region, in a resume, only gives an evacuated region its share of weighted records again.
	Region config.RegionName `json:"region,omitempty"`
	Paused bool              `json:"paused"`
	Reason string            `json:"reason,omitempty"`
}

// EventsQuery selects events, oldest first.
type EventsQuery struct {
	Service config.ServiceName
	// After skips events up to and including this number.
	After uint64
	// Limit keeps only the latest so many. Zero keeps all.
	Limit int
	// Search keeps only the events that have all its words. "run 3" stands for that run alone.
	Search string
	// Wait holds the request for some seconds until there is an event to return.
	Wait bool
}
