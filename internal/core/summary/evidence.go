package summary

import (
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

// Evidence is the report on a period.
type Evidence struct {
	Cluster  string            `json:"cluster"`
	From     time.Time         `json:"from"`
	To       time.Time         `json:"to"`
	Services []ServiceEvidence `json:"services"`
	// Changes are the events of the topology.
	Changes []model.Event `json:"topology_changes,omitempty"`
}

// ServiceEvidence is one service's part of it. A figure is absent if nothing was measured for it.
type ServiceEvidence struct {
	Name       model.ServiceName `json:"name"`
	Class      string            `json:"class,omitempty"`
	Strategy   model.Strategy    `json:"strategy"`
	Objectives model.Objectives  `json:"objectives"`
	Target     float64           `json:"availability_objective_percent"`
	// Observed is the part of the period that the history covers.
	Observed     model.Duration `json:"observed_seconds"`
	Availability *float64       `json:"availability_percent,omitempty"`
	Nines        *float64       `json:"nines,omitempty"`
	// Budget is the downtime that the objective allows in the whole period. What is left of it may be negative.
	Budget     model.Duration  `json:"error_budget_seconds"`
	BudgetLeft model.Duration  `json:"error_budget_left_seconds"`
	MTTR       *model.Duration `json:"mttr_seconds,omitempty"`
	MTTF       *model.Duration `json:"mttf_seconds,omitempty"`
	model.Sums
	// Summed is set if some of what the sums count is too old to be among the entries.
	Summed  bool    `json:"summed,omitempty"`
	Entries []Entry `json:"entries"`
	// Gaps are those that overlap the period.
	Gaps []model.ArchiveGap `json:"archive_gaps,omitempty"`
}

// Entry is a record that has been held to its objectives.
type Entry struct {
	model.Record
	// Met is absent where nothing was measured, as in a rehearsal.
	Met *bool `json:"met_objectives,omitempty"`
}
