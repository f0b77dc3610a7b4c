package state

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/wal"
	"github.com/failoverd/failoverd/runbooks"
)

// Intent is what whoever started a run asked for and consented to.
type Intent struct {
	Purpose   Purpose `json:"purpose,omitempty"`
	Automatic bool    `json:"automatic"`
	// To is a region or a node, or empty for the best one.
	To string `json:"to,omitempty"`
	// Overrides names the safety rules that are set aside.
	Overrides []string `json:"overrides,omitempty"`
	// ToTime is the moment that a replacement goes back to.
	ToTime time.Time `json:"to_time,omitzero"`
}

// Purpose says what a run is for.
type Purpose string

// The purposes. All but a failover are planned, and give way to one.
const (
	Failover   Purpose = ""
	Switchover Purpose = "switchover"
	Replace    Purpose = "replace"
	Restart    Purpose = "restart"
)

// AcceptsLoss reports whether the run may lose acknowledged commits without limit.
func (i Intent) AcceptsLoss() bool { return slices.Contains(i.Overrides, AcceptLoss) }

// AcceptLoss is the override that consents to losing any amount of writes.
const AcceptLoss = "rpo"

// Revives reports whether the intent is to go back to a diverged node, at the
// cost of all that was written since: a person must name it and accept the loss.
func (i Intent) Revives(node config.MemberName) bool {
	return i.To == string(node) && i.AcceptsLoss()
}

// Run is one execution of a runbook.
type Run struct {
	ID      api.RunID          `json:"id"`
	Service config.ServiceName `json:"service"`
	Runbook runbooks.Runbook   `json:"runbook"`
	Intent  Intent             `json:"intent"`
	By      string             `json:"by"`
	Reason  string             `json:"reason"`
	// Epoch is the one that the run leaves.
	Epoch fencing.Epoch `json:"epoch"`
	From  api.Placement `json:"from"`
	// Planned is the target at the start. To may differ once the standbys have
	// been compared after the fence.
	Planned   api.Placement    `json:"planned"`
	To        api.Placement    `json:"to"`
	Promoted  bool             `json:"promoted"`
	LossBound *config.Duration `json:"loss_bound_seconds,omitempty"`
	// Timeline is allotted to a replacement, and Restored is the history of its copy.
	Timeline wal.Timeline `json:"timeline,omitempty"`
	Restored wal.Lineage  `json:"restored,omitempty"`

	Status  api.RunStatus                         `json:"status"`
	Started time.Time                             `json:"started"`
	Ended   time.Time                             `json:"ended,omitzero"`
	Error   string                                `json:"error,omitempty"`
	Steps   map[runbooks.StepID]runbooks.Progress `json:"steps"`
}

// ExpectedEpoch is the epoch that the service is in unless something else has moved it.
func (r Run) ExpectedEpoch() fencing.Epoch {
	if r.Promoted {
		return r.Epoch + 1
	}
	return r.Epoch
}

// Doing says in words what a run under way is doing.
func (r Run) Doing() string {
	return fmt.Sprintf(map[Purpose]string{
		Failover: "run %d is failing %s over", Switchover: "run %d is switching %s over",
		Replace: "run %d is replacing the data of %s", Restart: "run %d is restarting %s",
	}[r.Intent.Purpose], r.ID, r.Service)
}

// GivesWay reports whether a run under way lets one with a purpose take over.
func (r Run) GivesWay(service Service, to Purpose) bool {
	if to != Failover {
		return false
	}
	return r.Promoted || (r.Intent.Purpose != Failover && !service.IsRevoked())
}

// Run finds a run.
func (s *State) Run(id api.RunID) (Run, bool) {
	at := slices.IndexFunc(s.Runs, func(r Run) bool { return r.ID == id })
	if at < 0 {
		return Run{}, false
	}
	return s.Runs[at], true
}

// LatestRun returns the newest run of a service.
func (s *State) LatestRun(service config.ServiceName) (Run, bool) {
	for _, run := range slices.Backward(s.Runs) {
		if run.Service == service {
			return run, true
		}
	}
	return Run{}, false
}

// ActiveRun returns the run that is under way for a service. There is at most
// one, and it is the latest.
func (s *State) ActiveRun(service config.ServiceName) (Run, bool) {
	run, ok := s.LatestRun(service)
	return run, ok && run.Status == api.RunRunning
}

func (e *edit) run(id api.RunID) (*Run, error) {
	at := slices.IndexFunc(e.Runs, func(r Run) bool { return r.ID == id })
	if at < 0 {
		return nil, api.Errorf(api.CodeNotFound, "there is no run %d", id)
	}
	return &e.Runs[at], nil
}

func (e *edit) running(id api.RunID) (*Run, error) {
	run, err := e.run(id)
	if err == nil && run.Status != api.RunRunning {
		err = api.Errorf(api.CodeConflict, "run %d has ended: %s", id, run.Status)
	}
	return run, err
}

// StartRun begins a run, in place of one that gives way to it.
type StartRun struct {
	Run Run `json:"run"`
	// Scheduled says that it is the switchover that was scheduled.
	Scheduled bool `json:"scheduled,omitempty"`
}

func (c StartRun) apply(e *edit) error {
	run := c.Run
	if service, err := e.service(run.Service, run.Epoch); err != nil {
		return err
	} else if c.Scheduled && service.Scheduled == nil {
		return api.Errorf(api.CodeConflict, "no switchover of %s is scheduled", run.Service)
	} else if err := service.checkCustody(run.Service); err != nil {
		return err
	}
	if err := run.Runbook.Validate(); err != nil {
		return api.Errorf(api.CodeInvalid, "%v", err)
	}
	run.ID, run.By, run.To, run.Promoted = 1, e.by, run.Planned, false
	run.Status, run.Started, run.Steps = api.RunRunning, e.at, nil
	if n := len(e.Runs); n > 0 {
		run.ID = e.Runs[n-1].ID + 1
	}
	if active, ok := e.ActiveRun(run.Service); ok {
		if !active.GivesWay(e.Services[run.Service], run.Intent.Purpose) {
			return api.Errorf(api.CodeConflict, "%s already", active.Doing())
		}
		if err := (EndRun{active.ID, api.RunSuperseded, fmt.Sprintf("run %d took over", run.ID)}).apply(e); err != nil {
			return err
		}
	}
	if oldest := slices.IndexFunc(e.Runs, func(r Run) bool { return r.Status != api.RunRunning }); len(e.Runs) >= keptRuns && oldest >= 0 {
		e.Runs = slices.Delete(e.Runs, oldest, oldest+1)
	}
	service := e.Services[run.Service]
	message := fmt.Sprintf("run %d fails over from %s to %s: %s", run.ID, Name(run.From), Name(run.To), run.Reason)
	switch run.Intent.Purpose {
	case Failover:
	case Switchover:
		message = fmt.Sprintf("run %d switches over from %s to %s: %s", run.ID, Name(run.From), Name(run.To), run.Reason)
	case Replace:
		service.MaxTimeline++
		run.Timeline = service.MaxTimeline
		message = fmt.Sprintf("run %d takes the data back to %s, on %s: %s", run.ID, run.Intent.ToTime.UTC().Format(time.RFC3339Nano), Name(run.To), run.Reason)
	case Restart:
		message = fmt.Sprintf("run %d restarts every node: %s", run.ID, run.Reason)
	}
	if c.Scheduled {
		service.Scheduled = nil
	}
	service.Noted = string(api.FailingOver)
	e.Runs, e.Services[run.Service] = append(e.Runs, run), service
	if len(run.Intent.Overrides) > 0 {
		message += " (overriding " + List(run.Intent.Overrides) + ")"
	}
	e.record("run", run.Service, message)
	return nil
}

// RecordStep records how far a step has come.
type RecordStep struct {
	Run      api.RunID         `json:"run"`
	Step     runbooks.StepID   `json:"step"`
	Progress runbooks.Progress `json:"progress"`
}

func (c RecordStep) apply(e *edit) error {
	run, err := e.running(c.Run)
	if err != nil {
		return err
	}
	steps := map[runbooks.StepID]runbooks.Progress{}
	maps.Copy(steps, run.Steps)
	steps[c.Step] = c.Progress
	run.Steps = steps
	return nil
}

// EndRun gives a run its outcome.
type EndRun struct {
	Run    api.RunID     `json:"run"`
	Status api.RunStatus `json:"status"`
	Error  string        `json:"error,omitempty"`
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
	e.record("run", run.Service, message)
	run.Status, run.Ended, run.Error = c.Status, e.at, c.Error
	if service := e.Services[run.Service]; service.Draining != 0 && !service.IsRevoked() {
		service.Draining = 0
		e.put(run.Service, service)
	}
	return nil
}

// RetryRun continues a failed run from the steps that did not finish.
type RetryRun struct {
	Run api.RunID `json:"run"`
}

func (c RetryRun) apply(e *edit) error {
	run, err := e.run(c.Run)
	if err != nil || run.Status == api.RunRunning {
		return err
	}
	if run.Status != api.RunFailed {
		return api.Errorf(api.CodeConflict, "run %d ended as %s; only a failed run can be retried", run.ID, run.Status)
	}
	if latest, _ := e.LatestRun(run.Service); latest.ID != run.ID || e.Services[run.Service].Epoch != run.ExpectedEpoch() {
		return api.Errorf(api.CodeConflict, "%s has moved on since run %d; start a new one with: drctl failover %s", run.Service, run.ID, run.Service)
	}
	if _, err := e.service(run.Service, run.ExpectedEpoch()); err != nil {
		return err
	}
	run.Steps = maps.Clone(run.Steps)
	maps.DeleteFunc(run.Steps, func(_ runbooks.StepID, p runbooks.Progress) bool { return p.Status != runbooks.Done })
	run.Status, run.Ended, run.Error = api.RunRunning, time.Time{}, ""
	e.record("run", run.Service, fmt.Sprintf("run %d is retried", run.ID))
	return nil
}
