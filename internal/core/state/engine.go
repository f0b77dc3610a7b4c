package state

import "github.com/failoverd/failoverd/internal/core/model"

// engine holds the invariants that differ with what runs a service's database.
type engine interface {
	// checkChange refuses a topology under which the cluster would lose track of a database that may write.
	checkChange(s *State, name model.ServiceName, next model.Service) error
	// configure brings a service in line with a new topology.
	configure(service *Service, spec model.Service)
	// promote makes a grant's target the primary, or says why it cannot be.
	promote(e *edit, grant Grant, run *Run, service *Service) error
	// hosts is the engine's part of [State.DatabaseHosts].
	hosts(spec model.Service, service Service, named model.MemberName) []DatabaseHost
}

// DatabaseHost is a copy of a database that clients can be sent to.
type DatabaseHost struct {
	// Place is its name in a route check: a node's, or a region's.
	Place   string
	Region  model.RegionName
	Host    model.Host
	Primary bool
}

// DatabaseHosts lists the copies of a service's database, in no order. If they are nodes, the named one is the primary.
func (s *State) DatabaseHosts(name model.ServiceName, named model.MemberName) []DatabaseHost {
	spec := s.Topology.Services[name]
	return engineOf(spec).hosts(spec, s.Service(name), named)
}

var engines = map[model.DatabaseEngine]engine{
	model.NoEngine:       noDatabase{},
	model.PostgresEngine: postgres{},
	model.ManagedEngine:  managed{},
}

func engineOf(spec model.Service) engine { return engines[spec.Engine()] }

// noDatabase is the engine of a service that is only DNS and capacity.
type noDatabase struct{}

func (noDatabase) checkChange(*State, model.ServiceName, model.Service) error { return nil }
func (noDatabase) configure(service *Service, _ model.Service)                { service.forgetManaged() }
func (noDatabase) promote(*edit, Grant, *Run, *Service) error                 { return nil }

func (noDatabase) hosts(model.Service, Service, model.MemberName) []DatabaseHost { return nil }

// postgres is the engine of a database that agents run.
type postgres struct{}

func (postgres) checkChange(s *State, name model.ServiceName, _ model.Service) error {
	if service := s.Service(name); service.Epoch > 0 && service.Holder == "" {
		return model.Errorf(model.CodeInvalid, "%s has run without a database and cannot be given one; use a new name for the service", name)
	}
	return nil
}

func (postgres) configure(service *Service, _ model.Service) { service.forgetManaged() }

func (postgres) hosts(spec model.Service, _ Service, named model.MemberName) (all []DatabaseHost) {
	for name, node := range spec.Nodes() {
		all = append(all, DatabaseHost{string(name), node.Region, node.Postgres.Host(), name == named})
	}
	return all
}

func (postgres) promote(e *edit, c Grant, run *Run, service *Service) (err error) {
	spec := e.Topology.Services[c.Service]
	if node, ok := spec.Nodes()[c.To.Node]; !ok || node.Region != c.To.Region {
		return model.Errorf(model.CodeConflict, "%s is not a node of %s", Name(c.To), c.Service)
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
