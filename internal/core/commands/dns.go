package commands

import (
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// Publish records a publication, and the changes by hand that it has undone.
type Publish struct {
	Service     model.ServiceName `json:"service"`
	Zone        model.DomainName  `json:"zone"`
	Publication state.Publication `json:"publication"`
	Repaired    []string          `json:"repaired,omitempty"`
}

func (c Publish) apply(e *edit) error {
	service, err := e.inAnyEpoch(c.Service)
	if err != nil {
		return err
	}
	before, now := service.Published[c.Zone], c.Publication
	service.Published = with(service.Published, c.Zone, now)
	e.set(c.Service, service)
	for _, repair := range c.Repaired {
		message := "a record was changed by hand, and is repaired: " + repair
		e.record("dns-repaired", c.Service, message)
		e.send(model.Notice{Topic: model.TopicAlert, Service: c.Service, Message: fmt.Sprintf("%s: %s", c.Service, message)})
	}
	if before.Reached != now.Reached {
		e.record("dns", c.Service, fmt.Sprintf("the records in %s have changed at its provider", c.Zone))
	}
	switch subject := "dns " + string(c.Zone); {
	case before.Trouble == "" && now.Trouble != "":
		e.record("alert", c.Service, now.Warning(c.Zone))
		e.raise(model.TopicAlert, c.Service, subject, fmt.Sprintf("%s: %s", c.Service, now.Warning(c.Zone)))
	case before.Trouble != "" && now.Trouble == "":
		e.record("alert-ended", c.Service, subject)
		e.resolve(c.Service, subject, fmt.Sprintf("%s: the records in %s are kept up again", c.Service, c.Zone))
	}
	return nil
}

func (e *edit) startEvacuation(run state.Run) error {
	for _, other := range e.Runs {
		if other.Status == model.RunRunning && other.Traits().Regional && other.From == run.From {
			return conflict("%s already; see: drctl run show %d", other.Doing(), other.ID)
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
	e.Evacuated = without(e.Evacuated, region)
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
	service, err := e.inAnyEpoch(c.Service)
	if err != nil || slices.Equal(service.Dropped, c.Regions) {
		return err
	}
	service.Dropped = c.Regions
	e.put(c.Service, service)
	e.record("dns", c.Service, "regions that are down, and left out of the weighted records: "+state.List(c.Regions))
	return nil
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
