package commands

import (
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// engine holds the invariants that differ with what runs a service's database.
type engine interface {
	// checkChange refuses a topology under which the cluster would lose track of a database that may write.
	checkChange(s *state.State, name model.ServiceName, next model.Service) error
	// configure brings a service in line with a new topology.
	configure(service *state.Service, spec model.Service)
	// promote makes a grant's target the primary, or says why it cannot be.
	promote(e *edit, grant Grant, run *state.Run, service *state.Service) error
}

var engines = map[model.DatabaseEngine]engine{
	model.NoEngine:       noDatabase{},
	model.PostgresEngine: postgres{},
	model.ManagedEngine:  managed{},
}

func engineOf(spec model.Service) engine { return engines[spec.Engine()] }

// noDatabase is the engine of a service that is only DNS and capacity.
type noDatabase struct{}

func (noDatabase) checkChange(*state.State, model.ServiceName, model.Service) error { return nil }
func (noDatabase) configure(service *state.Service, _ model.Service)                { forgetManaged(service) }
func (noDatabase) promote(*edit, Grant, *state.Run, *state.Service) error           { return nil }

// postgres is the engine of a database that agents run.
type postgres struct{}

func (postgres) checkChange(s *state.State, name model.ServiceName, _ model.Service) error {
	if service := s.Service(name); service.Epoch > 0 && service.Holder == "" {
		return invalid("%s has run without a database and cannot be given one; use a new name for the service", name)
	}
	return nil
}

func (postgres) configure(service *state.Service, _ model.Service) { forgetManaged(service) }

func (postgres) promote(e *edit, c Grant, run *state.Run, service *state.Service) (err error) {
	spec := e.Topology.Services[c.Service]
	if node, ok := spec.Nodes()[c.To.Node]; !ok || node.Region != c.To.Region {
		return conflict("%s is not a node of %s", state.Name(c.To), c.Service)
	} else if run.Restores() {
		err = c.replace(*run, spec, service)
	} else {
		err = c.succeed(*run, e.mustBeLossless(*run), service)
	}
	if err != nil {
		return err
	}
	service.Sync, service.Unprotected.Unlogged = model.SyncState{}, model.Names{}
	if n := len(service.Lineage); n > 1 {
		run.Forked = service.Lineage[n-2].Timeline
	}
	return nil
}

// forgetManaged is for a service that no longer has a managed database.
func forgetManaged(s *state.Service) {
	if s.Managed.Primary != (state.Instance{}) {
		s.Managed, s.Writing = state.Managed{Retired: s.Managed.Retired}, true
	}
}

// managed is the engine of a database that RDS or Aurora runs.
type managed struct{}

// configure takes the member in the active region for the primary of a database that is new.
func (managed) configure(service *state.Service, spec model.Service) {
	if service.Managed.Primary == (state.Instance{}) {
		service.Managed.Primary = state.InstanceIn(spec.Managed, service.ActiveRegion)
	}
}

func (managed) checkChange(s *state.State, name model.ServiceName, next model.Service) error {
	if old := s.Topology.Services[name].Managed; old != nil &&
		(old.Driver != next.Managed.Driver || old.GlobalCluster != next.Managed.GlobalCluster) {
		return invalid("the driver and the global cluster of %s cannot change; use a new name for the service", name)
	}
	for _, held := range []state.Instance{s.Service(name).Managed.Primary, s.Service(name).Managed.Pending} {
		if held != (state.Instance{}) && state.InstanceIn(next.Managed, held.Region) != held {
			return invalid("%s is the primary of %s, or is being promoted, and cannot be removed or replaced; move the service first",
				held, name)
		}
	}
	return nil
}

// promote is the point of no return: only after it is AWS asked to promote.
func (managed) promote(e *edit, c Grant, run *state.Run, service *state.Service) error {
	spec := e.Topology.Services[c.Service].Managed
	m, to := &service.Managed, state.InstanceIn(spec, c.To.Region)
	switch switchover := run.Traits().Drains; {
	case to.ID == "" || slices.Contains(m.Retired, to):
		return conflict("%s has no replica in %s that can follow on from %s", c.Service, c.To.Region, m.Primary)
	case switchover && spec.Driver != model.DriverAurora:
		return conflict("RDS has no switchover")
	case to == m.Primary && !switchover:
		return conflict("%s is the primary that was fenced", to)
	case !m.Admits(to, switchover):
		return conflict("%s may have been promoted already, so %s cannot be", m.Pending, to)
	}
	m.Pending, m.Forced = to, m.Forced || !run.Traits().Drains
	return nil
}

// ManagedWrite records that AWS has finished a promotion, and that the new primary has committed.
type ManagedWrite struct {
	Service model.ServiceName `json:"service"`
	Epoch   fencing.Epoch     `json:"epoch"`
}

func (c ManagedWrite) apply(e *edit) error {
	service, err := e.service(c.Service, c.Epoch)
	if err != nil || !service.Managed.Promoting() {
		return err
	}
	m, spec := &service.Managed, e.Topology.Services[c.Service].Managed
	m.Primary, m.Pending, m.Forced, service.Writing = m.Pending, state.Instance{}, false, true
	// Any other replica goes on following the old primary.
	for _, region := range spec.Regions() {
		other := state.InstanceIn(spec, region)
		if spec.Driver == model.DriverRDS && other != m.Primary && !slices.Contains(m.Retired, other) {
			m.Retired = append(slices.Clip(m.Retired), other)
		}
	}
	e.put(c.Service, service)
	e.record("writing", c.Service, fmt.Sprintf("%s takes writes, and the database's records name it", m.Primary))
	return nil
}
