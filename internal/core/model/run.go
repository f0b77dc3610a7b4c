package model

import (
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/runbooks"
)

// The safety rules. An intent stores the names of those that it overrides.
const (
	RuleMode           = "mode"
	RulePause          = "pause"
	RuleCooldown       = "cooldown"
	RuleHealthyTarget  = "healthy-target"
	RuleHealthyPrimary = "healthy-primary"
	RuleResidency      = "residency"
	RuleAllDown        = "all-down"
	// RuleRPO refuses a loss beyond the objective. To override it consents to losing any amount of writes.
	RuleRPO = "rpo"
	// RuleFencers refuses a promotion that no fencer vouches for.
	// To override it is to give one's word for the fencers, and for a suspended lease.
	RuleFencers = "fencers"
	// RuleUnlogged refuses a planned move that would empty unlogged tables.
	RuleUnlogged = "unlogged"
	// RuleApproval is no rule that a plan is put to, but says why a run is not going on.
	RuleApproval = "approval"
	// RuleConsent refuses a change whose risks have not been accepted.
	RuleConsent = "consent"
)

// Refusal is a safety rule's answer.
type Refusal struct {
	Rule    string   `json:"rule"`
	Reason  string   `json:"reason"`
	Details []string `json:"details,omitempty"`
	// WritesStopped says whether the primary has stopped taking writes.
	WritesStopped bool `json:"writes_stopped"`
	// Command goes ahead despite the rule. It is empty if nothing may.
	Command string `json:"command,omitempty"`
	// Answers come only with a dry run.
	Answers []Answer `json:"rules,omitempty"`
}

// Answer is what one safety rule says of a run.
type Answer struct {
	Rule    string  `json:"rule"`
	Verdict Verdict `json:"answer"`
	Reason  string  `json:"reason,omitempty"`
}

// Verdict is an [Answer] in one word.
type Verdict string

// The verdicts. A rule is not asked if another has left no target to ask about.
const (
	Allows     Verdict = "allows"
	Refuses    Verdict = "refuses"
	Overridden Verdict = "overridden"
	NotAsked   Verdict = "not-asked"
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

// RunbookVersion is a runbook as it was once applied. Its JSON is a stored format.
type RunbookVersion struct {
	runbooks.Runbook
	Applied time.Time `json:"applied,omitzero"`
	By      string    `json:"by,omitempty"`
}
