package model

import (
	"time"

	"github.com/failoverd/failoverd/fencing"
)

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
	RunAborted    RunStatus = "aborted"
)

// FailoverRequest asks for a service to leave its region.
type FailoverRequest struct {
	// To is a region or a node. Empty leaves the choice to the cluster.
	To             string   `json:"to,omitempty"`
	AcceptDataLoss bool     `json:"accept_data_loss,omitempty"`
	Override       []string `json:"override,omitempty"`
	// AssumeFenced is a person's word, in place of the fencers or a suspended lease, that the old primary takes no more writes.
	AssumeFenced bool `json:"assume_fenced,omitempty"`
	RunRequest
}

// RunRequest is what every request for a run has.
type RunRequest struct {
	Reason string `json:"reason,omitempty"`
	// Runbook, if set, is used for a move in place of the service's own.
	Runbook RunbookName `json:"runbook,omitempty"`
	// DryRun checks the safety rules and returns the run that would start.
	DryRun bool `json:"dry_run,omitempty"`
	// IfEpoch, when set, refuses the request if the service has moved since,
	// so that a request that is sent twice moves it once.
	IfEpoch fencing.Epoch `json:"if_epoch,omitempty"`
}

// Scheduled is a switchover that waits for its time. Its JSON is a stored format.
type Scheduled struct {
	At     time.Time `json:"at"`
	To     string    `json:"to,omitempty"`
	By     string    `json:"by"`
	Reason string    `json:"reason,omitempty"`
	// AcceptDataLoss consents to emptying the unlogged tables.
	AcceptDataLoss bool `json:"accept_data_loss,omitempty"`
}
