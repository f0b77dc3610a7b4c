package commands

import (
	"cmp"
	"fmt"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// StartDrill begins a drill.
type StartDrill struct {
	Run state.Run `json:"run"`
	// Due is the scheduled time that it answers to, if any.
	Due time.Time `json:"due,omitzero"`
}

func (c StartDrill) apply(e *edit) error {
	if _, err := e.service(c.Run.Service, c.Run.Epoch); err != nil {
		return err
	}
	if other, active := e.ActiveDrill(); active {
		return conflict("%s, and only one runs at a time; see: drctl run show %d", other.Doing(), other.ID)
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
		return conflict("the schedule has already fired for %s", due.Format(time.RFC3339))
	}
	e.Drilled = with(e.Drilled, name, model.Later(due, e.at))
	return nil
}

// scheduleDrills starts a new or changed schedule from now.
func (e *edit) scheduleDrills(next model.Topology) {
	before := e.Drilled
	e.Drilled = nil
	for name, drill := range next.Drills {
		from := e.at
		if old, known := e.Topology.Drills[name]; known && old.Schedule == drill.Schedule {
			from = before[name]
		}
		e.Drilled = with(e.Drilled, name, from)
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
			return conflict("%s", drill.Failure)
		}
		drill.Host, drill.Injected = c.Host, e.at
		e.recordOf(run.ID, "fault", run.Service, fmt.Sprintf("run %d injects the fault %s on %s, for at most %s",
			run.ID, drill.Spec.Fault.Kind, c.Host, drill.Spec.Fault.Duration))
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
