package commands

import (
	"fmt"
	"maps"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// SampleCapacity records what a workload of the home region runs.
type SampleCapacity struct {
	Service  model.ServiceName `json:"service"`
	Workload model.WorkloadID  `json:"workload"`
	Count    int               `json:"count"`
	// After is the service's latest run when the count was read.
	After model.RunID `json:"after"`
}

func (c SampleCapacity) apply(e *edit) error {
	service, err := e.unmovedSince(c.Service, c.After)
	if err != nil {
		return err
	}
	service.Sizes.Ran = with(service.Sizes.Ran, c.Workload, state.Sample{Count: c.Count, At: e.at})
	maps.DeleteFunc(service.Sizes.Ran, func(id model.WorkloadID, _ state.Sample) bool {
		_, _, known := e.Topology.Services[c.Service].FindWorkload(id)
		return !known
	})
	e.set(c.Service, service)
	return nil
}

// SaveCapacity records a workload's size before a run changes it. The first one
// stands, since a later reading may be of what the run has already done.
type SaveCapacity struct {
	Run      model.RunID      `json:"run"`
	Workload model.WorkloadID `json:"workload"`
	Size     model.Size       `json:"size"`
	Lowering bool             `json:"lowering,omitempty"`
}

func (c SaveCapacity) apply(e *edit) error {
	run, err := e.running(c.Run)
	if err != nil {
		return err
	}
	service := e.Service(run.Service)
	saved, verb := &service.Sizes.Raised, "raised"
	if c.Lowering {
		saved, verb = &service.Sizes.Lowered, "lowered"
	}
	if _, known := (*saved)[c.Workload]; !known {
		*saved = with(*saved, c.Workload, c.Size)
		e.set(run.Service, service)
		e.record("capacity", run.Service, fmt.Sprintf("the %s is %s from %s", c.Workload, verb, c.Size))
	}
	return nil
}

// ReleaseCapacity forgets the size that a workload had before it was raised.
type ReleaseCapacity struct {
	Service  model.ServiceName `json:"service"`
	Workload model.WorkloadID  `json:"workload"`
	// Wholly also forgets the size before it was lowered.
	Wholly bool `json:"wholly,omitempty"`
	// After is the service's latest run when the size was put back. A later one may have raised it again.
	After model.RunID `json:"after"`
	// Outcome says what has become of it.
	Outcome string `json:"outcome"`
}

func (c ReleaseCapacity) apply(e *edit) error {
	service, err := e.unmovedSince(c.Service, c.After)
	if err != nil || !service.Sizes.Changed(c.Workload) {
		return err
	}
	forget := func(saved *map[model.WorkloadID]model.Size) {
		*saved = maps.Clone(*saved)
		if delete(*saved, c.Workload); len(*saved) == 0 {
			*saved = nil
		}
	}
	if forget(&service.Sizes.Raised); c.Wholly {
		forget(&service.Sizes.Lowered)
	}
	e.set(c.Service, service)
	e.record("capacity", c.Service, fmt.Sprintf("the %s %s", c.Workload, c.Outcome))
	return nil
}

// unmovedSince returns a service if no run has started after the given one.
func (e *edit) unmovedSince(name model.ServiceName, after model.RunID) (state.Service, error) {
	if latest, _ := e.LatestRun(name); latest.ID > after {
		return state.Service{}, conflict("run %d of %s has started meanwhile", latest.ID, name)
	}
	return e.inAnyEpoch(name)
}
