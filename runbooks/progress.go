package runbooks

import "time"

// Status says how far a step has come.
type Status string

// The statuses of a step.
const (
	Pending Status = "pending"
	Running Status = "running"
	Done    Status = "done"
	Failed  Status = "failed"
)

// Progress is what is known of one step. Its JSON form is a stored format.
type Progress struct {
	Status   Status    `json:"status"`
	Started  time.Time `json:"started,omitzero"`
	Ended    time.Time `json:"ended,omitzero"`
	Attempts int       `json:"attempts,omitempty"`
	// Detail is the outcome of a step that is done, or else its latest error.
	Detail string `json:"detail,omitempty"`
}

// Settles reports whether the steps that need a step may start.
func (p Progress) Settles(step Step) bool {
	return p.Status == Done || (p.Status == Failed && step.OnFailure == Continue)
}
