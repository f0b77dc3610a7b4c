package api

import (
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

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
	Accept []summary.Consent `json:"accept,omitempty"`
}

// ApplyResult is the difference that a request made or would make.
type ApplyResult struct {
	// Version is the topology's version after the request.
	Version  uint64   `json:"version"`
	Applied  bool     `json:"applied"`
	Changes  []string `json:"changes"`
	Warnings []string `json:"warnings,omitempty"`
	// Risks are the changes that need consent.
	Risks []summary.Risk `json:"risks,omitempty"`
}

// CheckConsent refuses the request unless it accepts every risk. The command is the one to which the flags would be added.
func (r ApplyRequest) CheckConsent(risks []summary.Risk, command string) error {
	refusal := &model.Refusal{Rule: model.RuleConsent, Reason: "these changes need consent, so nothing was applied"}
	var flags []string
	for _, risk := range risks {
		if flags = append(flags, risk.Consent.Flag()); !slices.Contains(r.Accept, risk.Consent) {
			refusal.Details = append(refusal.Details, risk.What)
		}
	}
	if len(refusal.Details) == 0 {
		return nil
	}
	refusal.Command = command + " " + strings.Join(slices.Compact(flags), " ")
	return &model.Error{Code: model.CodeRefused, Message: refusal.Reason + ": " + strings.Join(refusal.Details, "; "), Refusal: refusal}
}

// TrialWait is how long an apply waits for a node to try a configuration out.
const TrialWait = 5 * time.Second

// TrialOrder asks a node what its PostgreSQL would reject.
type TrialOrder struct {
	// Parameters are all of the topology's, and Changed names the new ones.
	Parameters map[string]string `json:"parameters,omitempty"`
	Changed    []string          `json:"changed,omitempty"`
	// HBA is empty unless it has changed.
	HBA []string `json:"hba,omitempty"`
}

// The routes by which the cost of a synchronous commit is measured.
var (
	// RouteNodeCommitCost has a primary's agent time its calls of RouteNodeTrialFlush on a standby's.
	RouteNodeCommitCost = Route{"POST", "/v1/node/commit-cost", servers}
	// RouteNodeTrialFlush puts one page on the disk of the node's WAL, and leaves nothing there.
	RouteNodeTrialFlush = Route{"POST", "/v1/node/trial-flush", agents}
)

// CommitCostWait bounds a measurement.
const CommitCostWait = 2500 * time.Millisecond

// CommitCost is the median of what a commit would wait for.
type CommitCost struct {
	RoundTrip time.Duration `json:"round_trip_nanoseconds"`
	// Flush is zero if the standby's disk could not be tried.
	Flush time.Duration `json:"flush_nanoseconds"`
}

// CommitCostOrder names the standby.
type CommitCostOrder struct {
	Node    model.MemberName `json:"node"`
	Address model.Address    `json:"address"`
}
