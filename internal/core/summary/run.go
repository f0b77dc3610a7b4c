package summary

import (
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// Consent is a kind of harm that a change of the topology must be allowed to do.
type Consent string

// Flag is how drctl apply gives the consent.
func (c Consent) Flag() string { return "--accept-" + string(c) }

// The consents.
const (
	CorruptionRisk Consent = "corruption-risk"
	BackupLoss     Consent = "backup-loss"
)

// Risk is a change that needs consent.
type Risk struct {
	Consent Consent           `json:"consent"`
	Service model.ServiceName `json:"service"`
	What    string            `json:"what"`
}

// ReplacePlan is what a replacement would do, as the node that restores has found.
type ReplacePlan struct {
	Target     string `json:"target"`
	Repository string `json:"repository"`
	// Backup, which ended at Finished, and so many Segments of WAL would be replayed along Timeline.
	Backup   string       `json:"backup"`
	Finished time.Time    `json:"finished"`
	Bytes    int64        `json:"bytes"`
	Segments int          `json:"segments"`
	Timeline wal.Timeline `json:"timeline"`
	// Drops says which commits would be gone.
	Drops string `json:"drops"`
	// Warnings are moved to those of the run.
	Warnings []string `json:"warnings,omitempty"`
}

// Run is one execution of a runbook.
type Run struct {
	ID      model.RunID       `json:"id"`
	Service model.ServiceName `json:"service"`
	Runbook string            `json:"runbook"`
	Status  model.RunStatus   `json:"status"`
	// By is the credential that started the run, or "automatic".
	By     string          `json:"by"`
	Reason string          `json:"reason"`
	From   model.Placement `json:"from"`
	To     model.Placement `json:"to"`
	// Epoch is the one that the run leaves.
	Epoch    fencing.Epoch  `json:"epoch"`
	Started  time.Time      `json:"started"`
	Ended    time.Time      `json:"ended,omitzero"`
	Duration model.Duration `json:"duration_seconds"`
	// LossBound is the most writing time that the move can have lost. A run that ended with no promotion has none.
	LossBound *model.Duration `json:"loss_bound_seconds,omitempty"`
	// Lost counts the transactions that the move left behind, once a node that had them has told.
	Lost int `json:"lost_transactions,omitempty"`
	// Unprotected is what the move can lose even with a bound of zero.
	Unprotected model.Unprotected `json:"unprotected,omitzero"`
	Error       string            `json:"error,omitempty"`
	Steps       []Step            `json:"steps"`
	// RunbookVersion is zero for a built-in runbook.
	RunbookVersion int `json:"runbook_version,omitempty"`
	// Parent is the drill, evacuation or other run that this one is part of.
	Parent model.RunID `json:"parent,omitempty"`
	// Waiting is set while a step waits for an approval.
	Waiting bool               `json:"waiting_for_approval,omitempty"`
	Drill   *model.DrillResult `json:"drill,omitempty"`
	// Recovery comes only when one run of a service is asked for.
	Recovery *Recovery `json:"recovery,omitempty"`

	// The rest come only with a dry run. Expected is an estimate from so many past runs.
	Warnings []string        `json:"warnings,omitempty"`
	Answers  []model.Answer  `json:"rules,omitempty"`
	Expected *model.Duration `json:"expected_seconds,omitempty"`
	PastRuns int             `json:"past_runs,omitempty"`
	Replace  *ReplacePlan    `json:"replace,omitempty"`
	// Sessions is set for a switchover or a restart of a service that has proxies.
	Sessions *SessionPlan `json:"sessions,omitempty"`
	// Moves are the plans of an evacuation's services. One that is refused has an Error.
	Moves []Run `json:"moves,omitempty"`
}

// Step is one step of a run.
type Step struct {
	ID    string   `json:"id"`
	Needs []string `json:"needs,omitempty"`
	// Status is "pending", "running", "done" or "failed".
	Status   string         `json:"status"`
	Started  time.Time      `json:"started,omitzero"`
	Ended    time.Time      `json:"ended,omitzero"`
	Duration model.Duration `json:"duration_seconds"`
	Attempts int            `json:"attempts"`
	// Detail is what the step did, or its last error.
	Detail string `json:"detail,omitempty"`
	// Expected is the median of past runs, in a dry run.
	Expected *model.Duration `json:"expected_seconds,omitempty"`
}

// KeptRemoval is what a request removes. The nodes delete it after the reply.
type KeptRemoval struct {
	Service     model.ServiceName `json:"service"`
	Directories []model.KeptDir   `json:"directories"`
	// Risks are what accept_data_loss must accept.
	Risks []string `json:"risks,omitempty"`
}

// OwnershipPlan is what an adoption or a release does.
type OwnershipPlan struct {
	Service model.ServiceName `json:"service"`
	// Epoch is the service's before the change.
	Epoch    fencing.Epoch    `json:"epoch"`
	Primary  model.MemberName `json:"primary"`
	SystemID wal.SystemID     `json:"system_id"`
	Changes  []model.Change   `json:"changes"`
}
