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
	// Warnings are about certificates that will expire unless somebody acts.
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
	// Scheduled is a switchover that has yet to start.
	Scheduled *Scheduled `json:"scheduled,omitempty"`
	// Warnings are things to see to that do not change the state.
	Warnings []string `json:"warnings,omitempty"`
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
	// Role is what the cluster wants: "primary", "standby" or "none".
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

// Refusal is a safety rule's answer.
type Refusal struct {
	Rule    string   `json:"rule"`
	Reason  string   `json:"reason"`
	Details []string `json:"details,omitempty"`
	// WritesStopped says whether the primary has stopped taking writes.
	WritesStopped bool `json:"writes_stopped"`
	// Command goes ahead despite the rule. It is empty if nothing may.
	Command string `json:"command,omitempty"`
}

// RunID numbers the runs of a cluster from 1.
type RunID uint64

// RunStatus is how far a run has come.
type RunStatus string

// The statuses of a run. Every one but RunRunning is an end.
const (
	RunRunning    RunStatus = "running"
	RunSucceeded  RunStatus = "succeeded"
	RunFailed     RunStatus = "failed"
	RunRolledBack RunStatus = "rolled-back"
	RunSuperseded RunStatus = "superseded"
)

// Run is one execution of a runbook.
type Run struct {
	ID      RunID              `json:"id"`
	Service config.ServiceName `json:"service"`
	Runbook string             `json:"runbook"`
	Status  RunStatus          `json:"status"`
	// By is the credential that started the run, or "automatic".
	By     string    `json:"by"`
	Reason string    `json:"reason"`
	From   Placement `json:"from"`
	To     Placement `json:"to"`
	// Epoch is the one that the run leaves.
	Epoch    fencing.Epoch   `json:"epoch"`
	Started  time.Time       `json:"started"`
	Ended    time.Time       `json:"ended,omitzero"`
	Duration config.Duration `json:"duration_seconds"`
	// LossBound is the most writing time that the move can have lost.
	LossBound *config.Duration `json:"loss_bound_seconds,omitempty"`
	Error     string           `json:"error,omitempty"`
	Steps     []Step           `json:"steps"`
	// Warnings come only with a dry run.
	Warnings []string `json:"warnings,omitempty"`
}

// Step is one step of a run.
type Step struct {
	ID    string   `json:"id"`
	Needs []string `json:"needs,omitempty"`
	// Status is "pending", "running", "done" or "failed".
	Status   string          `json:"status"`
	Started  time.Time       `json:"started,omitzero"`
	Ended    time.Time       `json:"ended,omitzero"`
	Duration config.Duration `json:"duration_seconds"`
	Attempts int             `json:"attempts"`
	// Detail is what the step did, or its last error.
	Detail string `json:"detail,omitempty"`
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
}

// ApplyResult is the difference that a request made or would make.
type ApplyResult struct {
	// Version is the topology's version after the request.
	Version  uint64   `json:"version"`
	Applied  bool     `json:"applied"`
	Changes  []string `json:"changes"`
	Warnings []string `json:"warnings,omitempty"`
}

// PauseRequest stops or resumes automation for a service, or for all if none is named.
type PauseRequest struct {
	Service config.ServiceName `json:"service,omitempty"`
	Paused  bool               `json:"paused"`
	Reason  string             `json:"reason,omitempty"`
}

// EventsQuery selects events, oldest first.
type EventsQuery struct {
	Service config.ServiceName
	// After skips events up to and including this number.
	After uint64
	// Limit keeps only the latest so many. Zero keeps all.
	Limit int
	// Wait holds the request for some seconds until there is an event to return.
	Wait bool
}
