package state

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/runbooks"
)

// DrillRun is how far a drill has come.
type DrillRun struct {
	model.DrillResult
	Spec model.Drill `json:"spec"`
	// Observer is the server that acts as the client, and Host the member that has the fault.
	Observer model.MemberName `json:"observer,omitempty"`
	Host     model.MemberName `json:"host,omitempty"`
	// Injected is when the fault began.
	Injected time.Time `json:"injected,omitzero"`
	// Failure is why the drill only cleans up from here on.
	Failure  string `json:"failure,omitempty"`
	Aborted  bool   `json:"aborted,omitempty"`
	Incident bool   `json:"incident,omitempty"`
}

// The steps of a drill that the state has rules for.
const (
	CleanUpStep runbooks.StepID = "clean-up"
	ReturnStep  runbooks.StepID = "return"
)

// Explains reports whether a drill's fault would account for the loss of its service, in an epoch, at a moment.
func (r Run) Explains(name model.ServiceName, service Service, now time.Time) bool {
	if r.Drill == nil || r.Drill.Injected.IsZero() || r.Drill.Fault == model.FaultKillLeader || name != r.Service || service.Epoch != r.Epoch {
		return false
	}
	// What it has broken takes a while to be noticed, and to come back.
	ended := r.Steps[CleanUpStep].Ended
	return ended.IsZero() || now.Sub(ended) < service.LongestLease()+10*time.Second ||
		(service.History.Outage != nil && service.History.Outage.Started.Before(ended))
}

// ActiveDrill returns the drill that is under way. There is at most one in a cluster.
func (s *State) ActiveDrill() (Run, bool) {
	for _, run := range slices.Backward(s.Runs) {
		if run.Drill != nil {
			return *run, run.Status == model.RunRunning
		}
	}
	return Run{}, false
}

// StartDrill begins a drill.
type StartDrill struct {
	Run Run `json:"run"`
	// Due is the scheduled time that it answers to, if any.
	Due time.Time `json:"due,omitzero"`
}

func (c StartDrill) apply(e *edit) error {
	if _, err := e.service(c.Run.Service, c.Run.Epoch); err != nil {
		return err
	}
	if other, active := e.ActiveDrill(); active {
		return model.Errorf(model.CodeConflict, "%s, and only one runs at a time; see: drctl run show %d", other.Doing(), other.ID)
	}
	if err := e.fire(c.Run.Drill.Name, c.Due); err != nil {
		return err
	}
	return e.addRun(c.Run)
}

// fire counts a scheduled time as past, with every other up to now.
func (e *edit) fire(name model.DrillName, due time.Time) error {
	if due.IsZero() {
		return nil
	} else if !due.After(e.Drilled[name]) {
		return model.Errorf(model.CodeConflict, "the schedule has already fired for %s", due.Format(time.RFC3339))
	}
	e.Drilled = with(e.Drilled, name, slices.MaxFunc([]time.Time{due, e.at}, time.Time.Compare))
	return nil
}

// scheduleDrills starts a new or changed schedule from now.
func (e *edit) scheduleDrills(next model.Topology) {
	before := e.Drilled
	e.Drilled = nil
	for name, drill := range next.Drills {
		if old, known := e.Topology.Drills[name]; known && old.Schedule == drill.Schedule {
			e.Drilled = with(e.Drilled, name, before[name])
		} else {
			e.Drilled = with(e.Drilled, name, e.at)
		}
	}
}

// SkipDrill records that a scheduled drill could not start in time.
type SkipDrill struct {
	Name model.DrillName `json:"name"`
	Due  time.Time       `json:"due"`
	Why  string          `json:"why"`
}

func (c SkipDrill) apply(e *edit) error {
	if err := e.fire(c.Name, c.Due); err != nil {
		return err
	}
	service := e.Topology.Drills[c.Name].Service
	message := fmt.Sprintf("the drill %s, due at %s, is skipped: %s", c.Name, c.Due.UTC().Format(time.DateTime+" UTC"), c.Why)
	e.recordOf(0, "drill", service, message)
	e.send(model.Notice{Topic: model.TopicDrill, Service: service, Message: message})
	return nil
}

// AdvanceDrill records what the next leader must know of a drill. Only what is set counts.
type AdvanceDrill struct {
	Run model.RunID `json:"run"`
	// Host is about to get the fault.
	Host     model.MemberName `json:"host,omitempty"`
	Canary   bool             `json:"canary,omitempty"`
	Failure  string           `json:"failure,omitempty"`
	Measured *model.Measured  `json:"measured,omitempty"`
	Rebuilt  *model.Rebuilt   `json:"rebuilt,omitempty"`
}

func (c AdvanceDrill) apply(e *edit) error {
	run, err := e.running(c.Run)
	if err != nil || run.Drill == nil {
		return err
	}
	drill := *run.Drill
	if c.Host != "" && drill.Injected.IsZero() {
		if drill.Failure != "" {
			return model.Errorf(model.CodeConflict, "%s", drill.Failure)
		}
		drill.Host, drill.Injected = c.Host, e.at
		e.recordOf(run.ID, "fault", run.Service,
			fmt.Sprintf("run %d injects the fault %s on %s, for at most %s", run.ID, drill.Spec.Fault.Kind, c.Host, drill.Spec.Fault.Duration))
	}
	if service := e.Service(run.Service); c.Canary {
		service.Canary = run.ID
		e.put(run.Service, service)
	}
	drill.Failure, drill.Measured = cmp.Or(drill.Failure, c.Failure), cmp.Or(c.Measured, drill.Measured)
	drill.Rebuilt = cmp.Or(c.Rebuilt, drill.Rebuilt)
	run.Drill = &drill
	return nil
}
