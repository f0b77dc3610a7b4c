// Package runbooks describes a recovery as a graph of steps, with their order,
// deadlines and retries. It is pure: the package executor carries a runbook out.
package runbooks

import (
	"slices"
	"time"
)

// Actions lists a runbook's steps and their undos.
func (r Runbook) Actions() []Step {
	steps := slices.Clone(r.Steps)
	for _, step := range r.Steps {
		if step.Undo != nil {
			undo := *step.Undo
			undo.ID = UndoPrefix + step.ID
			steps = append(steps, undo)
		}
	}
	return steps
}

// StepID names a step within its runbook.
type StepID string

// Step is one idempotent piece of work.
type Step struct {
	ID   StepID `json:"id"`
	Kind Kind   `json:"kind"`
	// Needs lists the steps that must be done before this one starts.
	Needs []StepID `json:"needs,omitempty"`
	// Deadline bounds all the attempts of one execution together.
	Deadline time.Duration `json:"deadline_nanoseconds"`
	// Attempts bounds their number. Zero means [MaxAttempts].
	Attempts  int        `json:"attempts,omitempty"`
	OnFailure OnFailure  `json:"on_failure,omitempty"`
	With      Parameters `json:"with,omitzero"`
	// Harmless lets a step of the user's run before an approval.
	Harmless bool `json:"harmless,omitempty"`
	// Undo takes the step back if the run is given up. It has no id and needs nothing.
	Undo *Step `json:"undo,omitempty"`
}

// OnFailure says what a step's failure does to its run.
type OnFailure string

// What a failure can do.
const (
	// Stop, the default, fails the run once the steps that do not need this one have ended.
	Stop OnFailure = "stop"
	// Continue lets the run go on as if the step were done.
	Continue OnFailure = "continue"
	// Abort fails the run at once.
	Abort OnFailure = "abort"
)

// Parameters are what the kinds of step need to know. Each uses only its own.
type Parameters struct {
	// Message is for [Approval] and [Notify], and Channels for [Notify].
	Message  string   `json:"message,omitempty"`
	Channels []string `json:"channels,omitempty"`
	// Duration is that of a [Wait], or the timeout of an [Approval], which then Approves or not.
	Duration time.Duration `json:"duration_nanoseconds,omitempty"`
	Approves bool          `json:"approves,omitempty"`

	// These are for [HTTP]. URLs, in place of URL, has one for each region that the run may go to.
	Method    string            `json:"method,omitempty"`
	URL       string            `json:"url,omitempty"`
	URLs      map[string]string `json:"urls,omitempty"`
	Body      string            `json:"body,omitempty"`
	TokenFile string            `json:"token_file,omitempty"`
	TokenEnv  string            `json:"token_env,omitempty"`
	Status    int               `json:"status,omitempty"`

	// These are for [SQL].
	Database string `json:"database,omitempty"`
	SQL      string `json:"sql,omitempty"`

	// These are for [Command].
	Run  string   `json:"run,omitempty"`
	Args []string `json:"args,omitempty"`

	// These are for [Call].
	Service string `json:"service,omitempty"`
	Runbook string `json:"runbook,omitempty"`
}

// Runbook is a graph of steps. Its JSON form is a stored format.
type Runbook struct {
	Name string `json:"name"`
	// Version counts the changes to a runbook that is not built in.
	Version int    `json:"version,omitempty"`
	Steps   []Step `json:"steps"`
}

// Has reports whether any step is of a kind.
func (r Runbook) Has(kind Kind) bool { return slices.ContainsFunc(r.Steps, ofKind(kind)) }

// UndoPrefix, before a step's id, is the id of its undo.
const UndoPrefix = "undo:"

// Undoing returns the runbook that takes back, last first, each step that past
// shows as begun. One undo's failure does not hold up the next.
func (r Runbook) Undoing(past map[StepID]Progress) Runbook {
	begun := slices.DeleteFunc(slices.Clone(r.Steps), func(step Step) bool { return step.Undo == nil || past[step.ID].Started.IsZero() })
	slices.SortStableFunc(begun, func(a, b Step) int { return past[a.ID].Started.Compare(past[b.ID].Started) })
	r.Steps = nil
	for _, step := range slices.Backward(begun) {
		undo := *step.Undo
		if undo.ID, undo.OnFailure = UndoPrefix+step.ID, Continue; len(r.Steps) > 0 {
			undo.Needs = []StepID{r.Steps[len(r.Steps)-1].ID}
		}
		r.Steps = append(r.Steps, undo)
	}
	return r
}

// MaxAttempts is the most that one execution makes at a step.
const MaxAttempts = 100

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
