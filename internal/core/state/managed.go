package state

import (
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
)

// Managed is where a managed database is.
type Managed struct {
	// Primary is the last member to be seen committing after its promotion. The records name it.
	Primary Instance `json:"primary,omitzero"`
	// Pending has been given an epoch, and AWS may promote it at any moment.
	Pending Instance `json:"pending,omitzero"`
	// Forced is set if that was by a failover, from which there is no way back.
	Forced bool `json:"forced,omitempty"`
	// Retired are RDS instances that a promotion has left behind for good.
	Retired []Instance `json:"retired,omitempty"`
}

// Instance is an RDS instance or an Aurora cluster.
type Instance struct {
	Region model.RegionName `json:"region"`
	ID     string           `json:"id"`
}

func (i Instance) String() string { return fmt.Sprintf("%s in %s", i.ID, i.Region) }

// InstanceIn returns a managed database's member in a region.
func InstanceIn(spec *model.Managed, region model.RegionName) Instance {
	return Instance{region, spec.Members[region].ID}
}

// Promoting reports whether a promotion is yet to be confirmed.
func (m Managed) Promoting() bool { return m.Pending != Instance{} }

// Writes reports whether a region has the primary, with no other being promoted.
func (m Managed) Writes(region model.RegionName) bool {
	return region == m.Primary.Region && !m.Promoting()
}

// Admits reports whether a member may be given an epoch. While a promotion is not confirmed
// only the same one may, or the primary that a switchover has not yet left.
func (m Managed) Admits(to Instance, switchover bool) bool {
	return !m.Promoting() || to == m.Pending || (switchover && !m.Forced && to == m.Primary)
}

// forgetManaged is for a service that no longer has a managed database.
func (s *Service) forgetManaged() {
	if s.Managed.Primary != (Instance{}) {
		s.Managed, s.Writing = Managed{Retired: s.Managed.Retired}, true
	}
}

// managed is the engine of a database that RDS or Aurora runs.
type managed struct{}

func (managed) hosts(spec model.Service, service Service, _ model.MemberName) (all []DatabaseHost) {
	for region, member := range spec.Managed.Members {
		all = append(all, DatabaseHost{string(region), region, member.Endpoint.Host(), region == service.Managed.Primary.Region})
	}
	return all
}

// configure takes the member in the active region for the primary of a database that is new.
func (managed) configure(service *Service, spec model.Service) {
	if service.Managed.Primary == (Instance{}) {
		service.Managed.Primary = InstanceIn(spec.Managed, service.ActiveRegion)
	}
}

func (managed) checkChange(s *State, name model.ServiceName, next model.Service) error {
	if old := s.Topology.Services[name].Managed; old != nil &&
		(old.Driver != next.Managed.Driver || old.GlobalCluster != next.Managed.GlobalCluster) {
		return model.Errorf(model.CodeInvalid, "the driver and the global cluster of %s cannot change; use a new name for the service", name)
	}
	for _, held := range []Instance{s.Service(name).Managed.Primary, s.Service(name).Managed.Pending} {
		if held != (Instance{}) && InstanceIn(next.Managed, held.Region) != held {
			return model.Errorf(model.CodeInvalid,
				"%s is the primary of %s, or is being promoted, and cannot be removed or replaced; move the service first", held, name)
		}
	}
	return nil
}

// promote is the point of no return: only after it is AWS asked to promote.
func (managed) promote(e *edit, c Grant, run *Run, service *Service) error {
	spec := e.Topology.Services[c.Service].Managed
	m, to := &service.Managed, InstanceIn(spec, c.To.Region)
	switch switchover := run.Traits().Drains; {
	case to.ID == "" || slices.Contains(m.Retired, to):
		return model.Errorf(model.CodeConflict, "%s has no replica in %s that can follow on from %s", c.Service, c.To.Region, m.Primary)
	case switchover && spec.Driver != model.DriverAurora:
		return model.Errorf(model.CodeConflict, "RDS has no switchover")
	case to == m.Primary && !switchover:
		return model.Errorf(model.CodeConflict, "%s is the primary that was fenced", to)
	case !m.Admits(to, switchover):
		return model.Errorf(model.CodeConflict, "%s may have been promoted already, so %s cannot be", m.Pending, to)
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
	m.Primary, m.Pending, m.Forced, service.Writing = m.Pending, Instance{}, false, true
	// Any other replica goes on following the old primary.
	for _, region := range spec.Regions() {
		if other := InstanceIn(spec, region); spec.Driver == model.DriverRDS && other != m.Primary && !slices.Contains(m.Retired, other) {
			m.Retired = append(slices.Clip(m.Retired), other)
		}
	}
	e.put(c.Service, service)
	e.record("writing", c.Service, fmt.Sprintf("%s takes writes, and the database's records name it", m.Primary))
	return nil
}
