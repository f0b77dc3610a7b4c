package api

import "github.com/failoverd/failoverd/internal/core/model"

// JobState is an agent's answer to an order.
type JobState struct {
	// Attempt changes when the agent has restarted and begun the job anew.
	Attempt  string            `json:"attempt"`
	Progress model.JobProgress `json:"progress"`
	// Outcome is set once the job has ended.
	Outcome *model.JobOutcome `json:"outcome,omitempty"`
}
