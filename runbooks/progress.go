package runbooks

import (
	"context"
	"fmt"
	"time"
)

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

// Action makes one attempt at a step and describes the outcome. It is called
// for independent steps at once, may be called again for a step that it has
// already completed, and must return when ctx ends.
type Action func(ctx context.Context, step Step) (detail string, err error)

// Journal durably records a step's progress. Calls come one at a time, in the
// order of the events, and may lag behind them.
type Journal func(ctx context.Context, step StepID, progress Progress) error

// StepError says which step failed for good.
type StepError struct {
	Step StepID
	Err  error
}

func (e *StepError) Error() string { return fmt.Sprintf("step %s: %v", e.Step, e.Err) }

// Unwrap returns why the step failed.
func (e *StepError) Unwrap() error { return e.Err }

// Permanent marks an [Action]'s error as one that no retry can cure. It
// returns nil for nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }
