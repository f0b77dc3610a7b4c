package api

import "time"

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
