package store

import (
	"cmp"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/logs"
	"github.com/failoverd/failoverd/runbooks"
)

// LogScope is what a line of the log about a service is stamped with.
func (s *Store) LogScope(service model.ServiceName) logs.Scope {
	if service == "" {
		return logs.Scope{}
	}
	current := s.Get()
	return logs.Scope{Service: service, Epoch: current.Service(service).Epoch, Underway: Underway(current, service)}
}

// Underway is the service's run, or with none its drill.
func Underway(current *state.State, service model.ServiceName) model.Underway {
	run, active := current.ActiveRun(service)
	if !active {
		run, active = current.ActiveDrill()
	}
	if !active || service == "" || run.Service != service {
		return model.Underway{Index: current.Index}
	}
	return model.Underway{Index: current.Index, Run: run.ID, Step: LastBegun(run, time.Time{})}
}

// LastBegun is the step that a run had begun last, by a moment if there is one.
func LastBegun(run state.Run, by time.Time) (last runbooks.StepID) {
	for _, step := range run.Runbook.Steps {
		if began := run.Steps[step.ID].Started; began.After(run.Steps[last].Started) && !began.After(cmp.Or(by, began)) {
			last = step.ID
		}
	}
	return last
}
