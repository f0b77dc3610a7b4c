package state

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/runbooks"
)

// StartRun begins a run, in place of one that gives way to it.
type StartRun struct {
	Run Run `json:"run"`
	// Scheduled says that it is the switchover that was scheduled.
	Scheduled bool `json:"scheduled,omitempty"`
}

func (c StartRun) apply(e *edit) error {
	run := c.Run
	if run.Traits().Regional {
		return e.startEvacuation(run)
	}
	if service, err := e.service(run.Service, run.Epoch); err != nil {
		return err
	} else if c.Scheduled && service.Scheduled == nil {
		return model.Errorf(model.CodeConflict, "no switchover of %s is scheduled", run.Service)
	} else if err := service.checkOwned(run.Service); err != nil {
		return err
	}
	if run.Parent != 0 {
		if _, err := e.running(run.Parent); err != nil {
			return err
		}
	} else if drill, ok := e.ActiveDrill(); ok && drill.Explains(run.Service, e.Service(run.Service), e.at) &&
		(run.Traits().Unplanned || run.Intent.Automatic) {
		run.Parent = drill.ID
	}
	if active, ok := e.ActiveRun(run.Service); ok {
		if !active.YieldsTo(e.Service(run.Service), run.Intent) {
			return model.Errorf(model.CodeConflict, "%s already", active.Doing())
		}
		if err := (EndRun{active.ID, model.RunSuperseded, fmt.Sprintf("run %d took over", e.nextRun())}).apply(e); err != nil {
			return err
		}
	}
	service := e.Service(run.Service)
	if run.Restores() {
		if run.Epoch == 0 {
			run.beginRebuild(&service)
		}
		service.MaxTimeline++
		run.Timeline = service.MaxTimeline
	}
	if c.Scheduled {
		service.Scheduled = nil
	}
	service.Noted = string(model.FailingOver)
	e.set(run.Service, service)
	return e.addRun(run)
}

func (e *edit) nextRun() model.RunID {
	if n := len(e.Runs); n > 0 {
		return e.Runs[n-1].ID + 1
	}
	return 1
}

func (e *edit) addRun(run Run) error {
	starts := run.Traits().starts
	if starts == nil || (run.Intent.Kind == Drill && run.Drill == nil) {
		return model.Errorf(model.CodeInvalid, "this is no run of the kind %q", run.Intent.Kind)
	}
	if err := run.Runbook.Validate(); err != nil {
		return model.Errorf(model.CodeInvalid, "%v", err)
	}
	run.ID, run.By, run.To, run.Promoted = e.nextRun(), e.by, run.Planned, false
	run.Status, run.Started, run.Steps, run.Fencing = model.RunRunning, e.at, nil, Fencing{}
	e.appendRun(&run)
	message := fmt.Sprintf("run %d %s: %s", run.ID, starts(run), run.Reason)
	if overrides := cmp.Or(run.Moves, &run.Intent).Overrides; len(overrides) > 0 {
		message += " (overriding " + List(overrides) + ")"
	}
	e.tell(run, message)
	return nil
}

func (e *edit) appendRun(run *Run) {
	if oldest := slices.IndexFunc(e.Runs,
		func(r *Run) bool { return r.Status != model.RunRunning }); len(e.Runs) >= keptRuns+len(e.Topology.Services) && oldest >= 0 {
		e.Runs = slices.Delete(e.Runs, oldest, oldest+1)
	}
	e.Runs = append(e.Runs, run)
}

// tell puts news of a run into the events, and sends it to whoever wants that.
func (e *edit) tell(run Run, message string) {
	e.recordOf(run.ID, "run", run.Service, message)
	topic := model.TopicRun
	if run.Drill != nil {
		topic = model.TopicDrill
	}
	e.send(model.Notice{
		Topic: topic, Service: run.Service, Run: run.ID,
		Message: fmt.Sprintf("%s: %s", cmp.Or(string(run.Service), string(run.From.Region)), message),
	})
}

// RecordStep records how far a step has come.
type RecordStep struct {
	Run      model.RunID       `json:"run"`
	Step     runbooks.StepID   `json:"step"`
	Progress runbooks.Progress `json:"progress"`
}

func (c RecordStep) apply(e *edit) error {
	find, undoes := e.running, strings.HasPrefix(string(c.Step), runbooks.UndoPrefix)
	if undoes {
		find = e.run
	}
	run, err := find(c.Run)
	if err != nil {
		return err
	}
	before := *run
	run.Steps = with(run.Steps, c.Step, c.Progress)
	e.noteApprovals(before, *run)
	if undoes && c.Progress.Status == runbooks.Failed {
		e.tell(*run, fmt.Sprintf("the step %s of run %d failed: %s", c.Step, run.ID, c.Progress.Detail))
	}
	return nil
}

// EndRun gives a run its outcome.
type EndRun struct {
	Run    model.RunID     `json:"run"`
	Status model.RunStatus `json:"status"`
	Error  string          `json:"error,omitempty"`
}

func (c EndRun) apply(e *edit) error {
	run, err := e.running(c.Run)
	if err != nil {
		return err
	}
	message := fmt.Sprintf("run %d %s after %s", run.ID, c.Status, e.at.Sub(run.Started).Round(time.Millisecond))
	if c.Error != "" {
		message += ": " + c.Error
	}
	if run.Promoted && !run.Unprotected.IsZero() {
		message += "; not protected: " + run.Unprotected.String()
	}
	before := *run
	run.Status, run.Ended, run.Error = c.Status, e.at, c.Error
	e.tell(*run, message)
	e.noteApprovals(before, *run)
	e.rememberRun(*run)
	if !run.Traits().Delegates {
		e.afterRun(*run, message)
	}
	return nil
}

func (e *edit) afterRun(run Run, outcome string) {
	service := e.Service(run.Service)
	// Another try would restore all over again, and leave another copy.
	if run.Intent.Automatic && !run.Promoted && (run.Status == model.RunAborted || (run.Cold && run.Status == model.RunFailed)) {
		service.Declined = run.ID
	}
	if e.set(run.Service, service); service.Draining != 0 && !service.IsRevoked() {
		service.Draining = 0
		e.put(run.Service, service)
	}
	// A service whose failovers keep failing is never blocked or down for long.
	switch _, open := e.Outbox.Open[string(run.Service)+"/"+failedMove]; {
	case run.Status == model.RunSucceeded:
		e.resolve(run.Service, failedMove, fmt.Sprintf("%s: %s", run.Service, outcome))
	case !open &&
		(run.Status == model.RunFailed || (run.Status == model.RunRolledBack && run.Traits().Unplanned && service.History.Outage != nil)):
		e.raise(model.TopicBlocked, run.Service, failedMove, fmt.Sprintf("%s: %s; see: drctl run show %d", run.Service, outcome, run.ID))
	}
}

// failedMove is the subject of the notifications about a run that has failed.
const failedMove = "run"
