// Package summary has the documents that the API gives: statuses, runs, plans, reports, and the facts of a member.
// They are worked out when they are asked for, and none is stored.
package summary

import (
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
)

// Logs are the last lines of a member's logs, less all that is not failoverd's or PostgreSQL's own words.
type Logs struct {
	Daemon   string `json:"daemon"`
	Postgres string `json:"postgres,omitempty"`
}

// BackupStatus sums up a service's backups.
type BackupStatus struct {
	// LastBackup is when the newest backup that succeeded began.
	LastBackup time.Time `json:"last_backup,omitzero"`
	NextBackup time.Time `json:"next_backup,omitzero"`
	// LastTest is the latest restore test that has ended.
	LastTest *model.Job `json:"last_test,omitempty"`
	NextTest time.Time  `json:"next_test,omitzero"`
	// Managed is set if AWS takes the backups.
	Managed bool `json:"managed,omitempty"`
	// Troubles are those of the service's warnings that tell of a failed backup, or of an archive that is stalled, broken or overdue.
	Troubles []string `json:"troubles,omitempty"`
	// Failed are the repositories whose last backup failed, and Stalled those that WAL does not reach.
	Failed  []model.RepositoryName `json:"failed_repositories,omitempty"`
	Stalled []model.RepositoryName `json:"stalled_repositories,omitempty"`
}

// ServiceStatus is one service's state and the reason for it.
type ServiceStatus struct {
	Name   model.ServiceName  `json:"name"`
	State  model.ServiceState `json:"state"`
	Reason string             `json:"reason"`
	Epoch  fencing.Epoch      `json:"epoch"`
	Mode   model.FailoverMode `json:"mode"`
	Paused bool               `json:"paused"`
	// LeaseSuspended is set while the primary may run with no timer, since its agent was stopped during a pause.
	LeaseSuspended bool `json:"lease_suspended,omitempty"`
	// Primary is nil for a service with no database or none yet.
	Primary *model.Placement `json:"primary"`
	// ActiveRegion is where regional records and the route check point.
	ActiveRegion model.RegionName `json:"active_region"`
	// Refusal is set while the state is blocked.
	Refusal *model.Refusal `json:"refusal,omitempty"`
	// Run is the run in progress, or the failed one that needs attention.
	Run     model.RunID    `json:"run,omitempty"`
	Nodes   []NodeStatus   `json:"nodes"`
	Regions []RegionStatus `json:"regions"`
	// Backups is nil for a service that has none configured.
	Backups *BackupStatus `json:"backups,omitempty"`
	// Durability is empty for a service with no database.
	Durability model.Durability `json:"durability,omitempty"`
	// Unprotected is what a failover could lose besides what the durability allows.
	Unprotected model.Unprotected `json:"unprotected,omitzero"`
	// Scheduled is a switchover that has yet to start.
	Scheduled *model.Scheduled `json:"scheduled,omitempty"`
	// Dropped are the regions that its weighted records leave out.
	Dropped []model.RegionName `json:"dropped_regions,omitempty"`
	// Drill is the run of a drill that is under way.
	Drill model.RunID `json:"drill,omitempty"`
	// Warnings are things to see to that do not change the state.
	Warnings []string `json:"warnings,omitempty"`
	// Kept are the data directories that its nodes have set aside.
	Kept []model.KeptDir `json:"kept,omitempty"`
	// Readiness is the latest check of a protected service. It is absent from a change that matters until the next.
	Readiness *ReadinessCheck `json:"readiness,omitempty"`
	// Age is that of the oldest word from a member that the state rests on.
	Age model.Duration `json:"age_seconds,omitempty"`
}

// NodeStatus is one database node.
type NodeStatus struct {
	Name   model.MemberName `json:"name"`
	Region model.RegionName `json:"region"`
	// Role is what the cluster wants: "primary", "standby", "cold" or "none".
	Role string `json:"role"`
	// Phase is what the agent reports, or "unreachable".
	Phase    string          `json:"phase"`
	Detail   string          `json:"detail,omitempty"`
	Timeline uint32          `json:"timeline,omitempty"`
	LSN      string          `json:"lsn,omitempty"`
	Lag      *model.Duration `json:"lag_seconds,omitempty"`
	// Lossless is set for the standby that has every acknowledged commit.
	Lossless bool `json:"lossless,omitempty"`
}

// RegionStatus is the majority's verdict on a service in one region: "up",
// "degraded", "down" or "unknown". A part that is not probed is empty.
type RegionStatus struct {
	Name        model.RegionName `json:"name"`
	Database    string           `json:"database,omitempty"`
	Application string           `json:"application,omitempty"`
}
