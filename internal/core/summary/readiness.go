package summary

import (
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

// Level says how much a finding matters.
type Level string

// The levels. Only a failure would stop or spoil a failover.
const (
	LevelOK      Level = "ok"
	LevelWarning Level = "warning"
	LevelFailure Level = "failure"
)

// Finding is the outcome of one readiness check.
type Finding struct {
	Check   string `json:"check"`
	Level   Level  `json:"level"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

// Readiness says whether a service's failover would work now.
type Readiness struct {
	Service  model.ServiceName `json:"service"`
	Ready    bool              `json:"ready"`
	From     model.Placement   `json:"from"`
	To       model.Placement   `json:"to,omitzero"`
	Findings []Finding         `json:"findings"`
	// Predicted is an estimate, and the sum of the Parts.
	Predicted model.Duration `json:"predicted_rto_seconds"`
	Parts     []Part         `json:"predicted_parts"`
	Objective model.Duration `json:"rto_objective_seconds"`
	// State, Reason and Refusal are those of the service's status.
	State   model.ServiceState `json:"state,omitempty"`
	Reason  string             `json:"reason,omitempty"`
	Refusal *model.Refusal     `json:"refusal,omitempty"`
}

// Checks names those whose findings have a level.
func (r Readiness) Checks(level Level) (names []string) {
	for _, finding := range r.Findings {
		if finding.Level == level {
			names = append(names, finding.Check)
		}
	}
	return names
}

// ReadinessCheck is the outcome of the readiness checks in short.
type ReadinessCheck struct {
	At  time.Time      `json:"at"`
	Age model.Duration `json:"age_seconds"`
	// Failing and Warning name checks. A new leader knows only Failing until it has checked.
	Failing   []string       `json:"failing_checks,omitempty"`
	Warning   []string       `json:"warning_checks,omitempty"`
	Predicted model.Duration `json:"predicted_rto_seconds,omitempty"`
}

// Part is a share of a predicted RTO.
type Part struct {
	Name   string         `json:"name"`
	Length model.Duration `json:"length_seconds"`
	// Basis says where the figure comes from.
	Basis string `json:"basis"`
}
