package commands

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/runbooks"
)

// Approve lets a run go past the approvals that it waits for.
type Approve struct {
	Run model.RunID `json:"run"`
	// Step, if set, is the only one.
	Step   runbooks.StepID `json:"step,omitempty"`
	Reason string          `json:"reason,omitempty"`
}

func (c Approve) apply(e *edit) error {
	run, err := e.running(c.Run)
	if err != nil {
		return err
	}
	before := *run
	for _, step := range run.Awaited() {
		if c.Step == "" || c.Step == step.ID {
			run.Approvals = with(run.Approvals, step.ID, because("approved by "+e.by, c.Reason))
			message := fmt.Sprintf("the step %s of run %d is approved", step.ID, run.ID)
			e.recordOf(run.ID, "approval", run.Service, because(message, c.Reason))
		}
	}
	if len(run.Approvals) == 0 {
		return conflict("run %d waits for no approval; see: drctl run show %[1]d", run.ID)
	}
	e.noteApprovals(before, *run)
	return nil
}

func because(what, reason string) string {
	if reason == "" {
		return what
	}
	return what + ": " + reason
}

// noteApprovals pages for each wait that a change of a run has begun, until it ends.
func (e *edit) noteApprovals(before, after state.Run) {
	was, is := before.Awaited(), after.Awaited()
	for _, step := range after.Runbook.Steps {
		same := func(other runbooks.Step) bool { return other.ID == step.ID }
		subject := fmt.Sprintf("run %d %s", after.ID, step.ID)
		switch waited, waits := slices.ContainsFunc(was, same), slices.ContainsFunc(is, same); {
		case waits && !waited:
			message := fmt.Sprintf("%s, and waits for an approval: %s; to go ahead: drctl run approve %d",
				after.Doing(), cmp.Or(step.With.Message, after.Reason), after.ID)
			e.recordOf(after.ID, "approval", after.Service, message)
			e.raise(model.TopicApproval, after.Service, subject, message)
		case waited && !waits:
			e.resolve(after.Service, subject, fmt.Sprintf("run %d of %s no longer waits for an approval", after.ID, after.Service))
		}
	}
}

// AbortRun gives a run up, with the runs that it has started and that can still
// be. After a promotion it only stops the remaining steps, for a retry to finish.
// A drill goes on, to clean up and go home; aborted again, it only cleans up.
type AbortRun struct {
	Run    model.RunID `json:"run"`
	Reason string      `json:"reason,omitempty"`
	// Incident is set if something real has gone wrong, so that a drill moves nothing more.
	Incident bool `json:"incident,omitempty"`
}

func (c AbortRun) apply(e *edit) error {
	if run, err := e.run(c.Run); err != nil || run.Status == model.RunAborted {
		return err
	}
	run, err := e.running(c.Run)
	if err != nil {
		return err
	}
	why := because("aborted by "+e.by, c.Reason)
	if e.by == "" {
		why = c.Reason
	}
	for _, child := range e.Runs {
		goesHome := run.Drill != nil && child.ParentStep == state.ReturnStep && !run.Drill.Aborted && !c.Incident
		if child.Parent == run.ID && child.ParentStep != "" && !goesHome && child.Status == model.RunRunning && !child.Promoted &&
			!e.Service(child.Service).IsRevoked() {
			if err := (EndRun{child.ID, model.RunAborted, fmt.Sprintf("run %d was aborted", run.ID)}).apply(e); err != nil {
				return err
			}
		}
	}
	switch {
	case run.Drill != nil:
		drill := *run.Drill
		drill.Aborted, drill.Incident, drill.Failure = true, drill.Aborted || c.Incident, cmp.Or(drill.Failure, why)
		run.Drill = &drill
		e.recordOf(run.ID, "run", run.Service, fmt.Sprintf("run %d is cut short: %s", run.ID, why))
		return nil
	case run.Promoted:
		return EndRun{run.ID, model.RunFailed, why}.apply(e)
	}
	return EndRun{run.ID, model.RunAborted, why}.apply(e)
}

// keepShared settles the undos of earlier runs that would take back the steps of one that has promoted.
func (e *edit) keepShared(promoted state.Run) {
	for i, earlier := range e.Runs {
		if earlier.Service != promoted.Service || !earlier.NeedsUndoing() {
			continue
		}
		for _, step := range promoted.Runbook.Steps {
			if undo := runbooks.UndoPrefix + step.ID; !earlier.Steps[step.ID].Started.IsZero() && step.Undo != nil &&
				earlier.Steps[undo].Ended.IsZero() {
				e.runAt(i).Steps = with(e.Runs[i].Steps, undo, runbooks.Progress{
					Status: runbooks.Done, Detail: fmt.Sprintf("left as it is for run %d", promoted.ID),
				})
			}
		}
	}
}
