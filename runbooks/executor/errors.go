package executor

import (
	"fmt"

	"github.com/failoverd/failoverd/runbooks"
)

// StepError says which step failed for good.
type StepError struct {
	Step runbooks.StepID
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
