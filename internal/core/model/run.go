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

// Run is one execution of a runbook.
type Run struct {
	ID      RunID       `json:"id"`
	Service ServiceName `json:"service"`
	Runbook string      `json:"runbook"`
	Status  RunStatus   `json:"status"`
	// By is the credential that started the run, or "automatic".
	By     string    `json:"by"`
	Reason string    `json:"reason"`
	From   Placement `json:"from"`
	To     Placement `json:"to"`
	// Epoch is the one that the run leaves.
	Epoch    fencing.Epoch `json:"epoch"`
	Started  time.Time     `json:"started"`
	Ended    time.Time     `json:"ended,omitzero"`
	Duration Duration      `json:"duration_seconds"`
	// LossBound is the most writing time that the move can have lost. A run that ended with no promotion has none.
	LossBound *Duration `json:"loss_bound_seconds,omitempty"`
	// Lost counts the transactions that the move left behind, once a node that had them has told.
	Lost int `json:"lost_transactions,omitempty"`
	// Unprotected is what the move can lose even with a bound of zero.
	Unprotected Unprotected `json:"unprotected,omitzero"`
	Error       string      `json:"error,omitempty"`
	Steps       []Step      `json:"steps"`
	// RunbookVersion is zero for a built-in runbook.
	RunbookVersion int `json:"runbook_version,omitempty"`
	// Parent is the drill, evacuation or other run that this one is part of.
	Parent RunID `json:"parent,omitempty"`
	// Waiting is set while a step waits for an approval.
	Waiting bool         `json:"waiting_for_approval,omitempty"`
	Drill   *DrillResult `json:"drill,omitempty"`
	// Recovery comes only when one run of a service is asked for.
	Recovery *Recovery `json:"recovery,omitempty"`

	// The rest come only with a dry run. Expected is an estimate from so many past runs.
	Warnings []string     `json:"warnings,omitempty"`
	Answers  []Answer     `json:"rules,omitempty"`
	Expected *Duration    `json:"expected_seconds,omitempty"`
	PastRuns int          `json:"past_runs,omitempty"`
	Replace  *ReplacePlan `json:"replace,omitempty"`
	// Moves are the plans of an evacuation's services. One that is refused has an Error.
	Moves []Run `json:"moves,omitempty"`
}

// Step is one step of a run.
type Step struct {
	ID    string   `json:"id"`
	Needs []string `json:"needs,omitempty"`
	// Status is "pending", "running", "done" or "failed".
	Status   string    `json:"status"`
	Started  time.Time `json:"started,omitzero"`
	Ended    time.Time `json:"ended,omitzero"`
	Duration Duration  `json:"duration_seconds"`
	Attempts int       `json:"attempts"`
	// Detail is what the step did, or its last error.
	Detail string `json:"detail,omitempty"`
	// Expected is the median of past runs, in a dry run.
	Expected *Duration `json:"expected_seconds,omitempty"`
}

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
