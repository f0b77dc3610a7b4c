package commands

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/runbooks"
)

// RetryRun continues a failed run from the steps that did not finish.
type RetryRun struct {
	Run model.RunID `json:"run"`
}

func (c RetryRun) apply(e *edit) error {
	run, err := e.run(c.Run)
	if err != nil || run.Status == model.RunRunning {
		return err
	}
	message := fmt.Sprintf("run %d is retried", run.ID)
	stranded, _ := e.StrandedRun(run.Service)
	switch latest, _ := e.LatestRun(run.Service); {
	case stranded.ID == run.ID:
		// Only a service's latest run may be under way, so a copy goes on.
		run = &stranded
		run.ID, run.Parent, run.ParentStep, run.Reason = e.nextRun(), 0, "", fmt.Sprintf("finishing run %d", c.Run)
		run.Announced = latest.HookEpoch()
		e.appendRun(run)
		message = fmt.Sprintf("run %d finishes run %d", run.ID, c.Run)
	case run.Status != model.RunFailed:
		return conflict("run %d ended as %s; only a failed run can be retried", run.ID, run.Status)
	case run.Drill != nil:
		return conflict("run %d is a drill; to run it again: drctl drill run %s", run.ID, run.Drill.Name)
	case run.Traits().Delegates:
	case latest.ID != run.ID || e.Service(run.Service).Epoch != run.ExpectedEpoch():
		return conflict("%s has moved on since run %d; see: drctl status %[1]s", run.Service, run.ID)
	default:
		if _, err := e.service(run.Service, run.ExpectedEpoch()); err != nil {
			return err
		}
	}
	run.Steps = maps.Clone(run.Steps)
	maps.DeleteFunc(run.Steps, func(id runbooks.StepID, p runbooks.Progress) bool {
		at := slices.IndexFunc(run.Runbook.Steps, func(step runbooks.Step) bool { return step.ID == id })
		return at < 0 || !p.Settles(run.Runbook.Steps[at])
	})
	fenceAgain(run)
	run.Status, run.Ended, run.Error = model.RunRunning, time.Time{}, ""
	e.tell(*run, message)
	return nil
}

func (e *edit) run(id model.RunID) (*state.Run, error) {
	at := slices.IndexFunc(e.Runs, func(r *state.Run) bool { return r.ID == id })
	if at < 0 {
		return nil, model.Errorf(model.CodeNotFound, "there is no run %d", id)
	}
	return e.runAt(at), nil
}

func (e *edit) running(id model.RunID) (*state.Run, error) {
	run, err := e.run(id)
	if err == nil && run.Status != model.RunRunning {
		err = conflict("run %d has ended: %s", id, run.Status)
	}
	return run, err
}

// StartRun begins a run, in place of one that gives way to it.
type StartRun struct {
	Run state.Run `json:"run"`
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
		return conflict("no switchover of %s is scheduled", run.Service)
	} else if err := checkOwned(service, run.Service); err != nil {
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
			return conflict("%s already", active.Doing())
		}
		if err := (EndRun{active.ID, model.RunSuperseded, fmt.Sprintf("run %d took over", e.nextRun())}).apply(e); err != nil {
			return err
		}
	}
	service := e.Service(run.Service)
	if run.Restores() {
		if run.Epoch == 0 {
			beginRebuild(&run, &service)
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

func (e *edit) addRun(run state.Run) error {
	starts := run.Traits().Starts
	if starts == nil || (run.Intent.Kind == state.Drill && run.Drill == nil) {
		return invalid("this is no run of the kind %q", run.Intent.Kind)
	}
	if err := run.Runbook.Validate(); err != nil {
		return invalid("%v", err)
	}
	run.ID, run.By, run.To, run.Promoted = e.nextRun(), e.by, run.Planned, false
	run.Status, run.Started, run.Steps, run.Fencing = model.RunRunning, e.at, nil, state.Fencing{}
	e.appendRun(&run)
	message := fmt.Sprintf("run %d %s: %s", run.ID, starts(run), run.Reason)
	if overrides := cmp.Or(run.Moves, &run.Intent).Overrides; len(overrides) > 0 {
		message += " (overriding " + state.List(overrides) + ")"
	}
	e.tell(run, message)
	return nil
}

func (e *edit) appendRun(run *state.Run) {
	oldest := slices.IndexFunc(e.Runs, func(r *state.Run) bool { return r.Status != model.RunRunning })
	if len(e.Runs) >= keptRuns+len(e.Topology.Services) && oldest >= 0 {
		e.Runs = slices.Delete(e.Runs, oldest, oldest+1)
	}
	e.Runs = append(e.Runs, run)
}

// tell puts news of a run into the events, and sends it to whoever wants that.
func (e *edit) tell(run state.Run, message string) {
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
	message := because(fmt.Sprintf("run %d %s after %s", run.ID, c.Status, e.at.Sub(run.Started).Round(time.Millisecond)), c.Error)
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

func (e *edit) afterRun(run state.Run, outcome string) {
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

const keptRuns = 200
