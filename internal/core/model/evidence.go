package model

import "time"

// Evidence is the report on a period.
type Evidence struct {
	Cluster  string            `json:"cluster"`
	From     time.Time         `json:"from"`
	To       time.Time         `json:"to"`
	Services []ServiceEvidence `json:"services"`
	// Changes are the events of the topology.
	Changes []Event `json:"topology_changes,omitempty"`
}

// ServiceEvidence is one service's part of it. A figure is absent if nothing was measured for it.
type ServiceEvidence struct {
	Name       ServiceName `json:"name"`
	Class      string      `json:"class,omitempty"`
	Strategy   Strategy    `json:"strategy"`
	Objectives Objectives  `json:"objectives"`
	Target     float64     `json:"availability_objective_percent"`
	// Observed is the part of the period that the history covers.
	Observed     Duration `json:"observed_seconds"`
	Availability *float64 `json:"availability_percent,omitempty"`
	Nines        *float64 `json:"nines,omitempty"`
	// Budget is the downtime that the objective allows in the whole period. What is left of it may be negative.
	Budget     Duration  `json:"error_budget_seconds"`
	BudgetLeft Duration  `json:"error_budget_left_seconds"`
	MTTR       *Duration `json:"mttr_seconds,omitempty"`
	MTTF       *Duration `json:"mttf_seconds,omitempty"`
	Sums
	// Summed is set if some of what the sums count is too old to be among the entries.
	Summed  bool    `json:"summed,omitempty"`
	Entries []Entry `json:"entries"`
	// Gaps are those that overlap the period.
	Gaps []ArchiveGap `json:"archive_gaps,omitempty"`
}

// Entry is a record that has been held to its objectives.
type Entry struct {
	Record
	// Met is absent where nothing was measured, as in a rehearsal.
	Met *bool `json:"met_objectives,omitempty"`
}
