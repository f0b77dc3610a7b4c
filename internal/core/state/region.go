package state

import (
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
)

func (e *edit) startEvacuation(run Run) error {
	for _, other := range e.Runs {
		if other.Status == model.RunRunning && other.Traits().Regional && other.From == run.From {
			return model.Errorf(model.CodeConflict, "%s already; see: drctl run show %d", other.Doing(), other.ID)
		}
	}
	e.evacuate(run.From.Region, true)
	return e.addRun(run)
}

// evacuate takes a region out of every weighted record, or puts it back.
func (e *edit) evacuate(region model.RegionName, out bool) {
	if slices.Contains(e.Evacuated, region) == out {
		return
	}
	e.Evacuated = slices.DeleteFunc(slices.Clone(e.Evacuated), func(r model.RegionName) bool { return r == region })
	message := "%s has its share of the weighted records again"
	if out {
		e.Evacuated, message = append(e.Evacuated, region), "%s is evacuated, and gets no share of the weighted records"
	}
	for _, name := range e.Topology.ServiceNames() {
		if e.Topology.Services[name].HasWeightedRecords() {
			e.put(name, e.Service(name))
			e.record("dns", name, fmt.Sprintf(message, region))
		}
	}
}

// ReturnRegion ends a region's evacuation. It moves nothing.
type ReturnRegion struct {
	Region model.RegionName `json:"region"`
}

func (c ReturnRegion) apply(e *edit) error {
	e.evacuate(c.Region, false)
	return nil
}

// DropRegions names the regions of a service that are down.
type DropRegions struct {
	Service model.ServiceName  `json:"service"`
	Regions []model.RegionName `json:"regions,omitempty"`
}

func (c DropRegions) apply(e *edit) error {
	service, err := e.service(c.Service, e.Service(c.Service).Epoch)
	if err != nil || slices.Equal(service.Dropped, c.Regions) {
		return err
	}
	service.Dropped = c.Regions
	e.put(c.Service, service)
	e.record("dns", c.Service, "regions that are down, and left out of the weighted records: "+List(c.Regions))
	return nil
}

// LeftOut lists the regions that a service's weighted records do not name while any other is left.
func (s *State) LeftOut(name model.ServiceName) []model.RegionName {
	if !s.Topology.Services[name].HasWeightedRecords() {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Service(name).Dropped, s.Evacuated))))
}

// SetCold names the nodes that have no data, and wait to restore a backup.
type SetCold struct {
	Service model.ServiceName  `json:"service"`
	Epoch   fencing.Epoch      `json:"epoch"`
	Nodes   []model.MemberName `json:"nodes,omitempty"`
}

func (c SetCold) apply(e *edit) error {
	service, err := e.service(c.Service, c.Epoch)
	if err != nil {
		return err
	}
	service.Cold = without(c.Nodes, service.Holder)
	e.put(c.Service, service)
	return nil
}
