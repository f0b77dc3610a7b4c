package commands

import (
	"cmp"
	"fmt"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// A rebuild leaves room for what the lost cluster did after it last wrote to a repository that answers.
const (
	rebuildEpochLead    = 100
	rebuildTimelineLead = 20
)

// FindBackups records that a service with no database has backups. It holds even
// if they go out of sight, as they do when their volume is unmounted.
type FindBackups struct {
	Service model.ServiceName  `json:"service"`
	Found   model.FoundBackups `json:"found"`
}

func (c FindBackups) apply(e *edit) error {
	service, err := e.service(c.Service, 0)
	if err = cmp.Or(err, e.CheckIdle(c.Service)); err != nil {
		return err
	}
	if spec, _ := e.Topology.BackupSpec(c.Service); c.Found.Places != spec.Places() {
		return conflict("the repositories of %s have changed meanwhile", c.Service)
	}
	known := service.Found.SystemID == c.Found.SystemID
	service.Found = c.Found
	if e.set(c.Service, service); !known {
		message := fmt.Sprintf("%s has backups of the database %s, so no new one is made", c.Found.Repository, c.Found.SystemID)
		e.record("bootstrap", c.Service, message)
	}
	return nil
}

// rebuiltEpoch is above all that the lost cluster gave, since DNS zones and hooks ignore one that is lower than they have seen.
func rebuiltEpoch(lost model.ServiceRecord) fencing.Epoch { return lost.Epoch + rebuildEpochLead + 1 }

// beginRebuild readies a replacement for a service with no database. That stays without one until
// the copy is whole, so a restore that fails leaves a person every choice that there was before it.
func beginRebuild(r *state.Run, service *state.Service) {
	service.MaxTimeline = max(service.MaxTimeline, service.Found.Timeline+rebuildTimelineLead)
	r.From, r.Announced = r.Planned, rebuiltEpoch(r.Intent.Record)+1
}

// rebuild makes the database that a run has restored the service's own. Its holder has no data in place
// and so cannot start: the service is then as any that has lost every copy, and the run goes on as any replacement.
func (e *edit) rebuild(run *state.Run, service state.Service) error {
	node, found := run.Planned.Node, service.Found
	if _, known := e.Topology.Services[run.Service].Nodes()[node]; !known || found.SystemID == "" {
		return conflict("the nodes or the backups of %s have changed meanwhile; run the command again", run.Service)
	}
	run.Epoch = rebuiltEpoch(run.Intent.Record)
	service.Revoked, service.Epoch, service.Holder, service.Incarnation = run.Epoch-1, run.Epoch, node, e.Members[node].Incarnation
	service.Named, service.Terms = node, []fencing.Terms{{Version: 1, Servers: e.Topology.ServerNames()}}
	service.SystemID, service.Lineage = found.SystemID, wal.Lineage{{Timeline: found.Timeline}}
	service.Ownership, service.Found = onNewHosts(run.Intent.Record.Ownership, service.Epoch), model.FoundBackups{}
	e.put(run.Service, service)
	e.record("bootstrap", run.Service, fmt.Sprintf("the database %s is rebuilt from its backups, on %s", found.SystemID, node))
	return nil
}

// onNewHosts keeps what an adopted database came with, but no path of the lost hosts.
// The one layout is no node's, so each node takes after it as a clone does.
func onNewHosts(lost model.Ownership, epoch fencing.Epoch) model.Ownership {
	if lost.Adopted == 0 {
		return model.Ownership{}
	}
	layout := model.Layout{Settings: lost.Layouts[lost.Primary].Settings, KeepsTLS: lost.Passwords(model.Database{})}
	return model.Ownership{Adopted: epoch, Layouts: map[model.MemberName]model.Layout{"": layout}}
}

// sameBackupPlaces reports whether two topologies look for a service's backups in the same places.
func sameBackupPlaces(a, b model.Topology, name model.ServiceName) bool {
	before, _ := a.BackupSpec(name)
	after, _ := b.BackupSpec(name)
	return before.Places() == after.Places()
}

// Bootstrap gives the first epoch to the node that will run initdb. It needs
// no lease, since there is nothing yet to fail over to.
type Bootstrap struct {
	Service model.ServiceName `json:"service"`
	Node    model.MemberName  `json:"node"`
}

func (c Bootstrap) apply(e *edit) error {
	service, err := e.service(c.Service, 0)
	if err = cmp.Or(err, e.CheckIdle(c.Service)); err != nil {
		return err
	}
	node, ok := e.Topology.Services[c.Service].Nodes()[c.Node]
	if !ok {
		return conflict("%s is not a node of %s", c.Node, c.Service)
	}
	service.Epoch, service.Holder, service.Incarnation = 1, c.Node, e.Members[c.Node].Incarnation
	service.Named, service.ActiveRegion = c.Node, node.Region
	service.Terms = []fencing.Terms{{Version: 1, Servers: e.Topology.ServerNames()}}
	e.put(c.Service, service)
	e.record("bootstrap", c.Service, fmt.Sprintf("every data directory is empty: %s makes a new database", c.Node))
	return nil
}

// Identify records the new database's identifier before it first starts. From
// then on no node of the service runs initdb.
type Identify struct {
	Service  model.ServiceName `json:"service"`
	SystemID wal.SystemID      `json:"system_id"`
}

func (c Identify) apply(e *edit) error {
	service, err := e.service(c.Service, 1)
	if err != nil {
		return err
	}
	if service.SystemID != "" {
		return conflict("%s already has the database %s", c.Service, service.SystemID)
	}
	service.SystemID, service.Lineage, service.MaxTimeline = c.SystemID, wal.Lineage{{Timeline: 1}}, 1
	e.put(c.Service, service)
	return nil
}

// FirstWrite records that the holder has committed, and the history that its
// timeline really has.
type FirstWrite struct {
	Service model.ServiceName `json:"service"`
	Epoch   fencing.Epoch     `json:"epoch"`
	Lineage wal.Lineage       `json:"lineage"`
}

func (c FirstWrite) apply(e *edit) error {
	service, err := e.service(c.Service, c.Epoch)
	if err != nil || service.Writing {
		return err
	}
	if c.Lineage.Current() != service.Lineage.Current() {
		return conflict("%s writes on timeline %d, not on %d which it was given",
			service.Holder, c.Lineage.Current(), service.Lineage.Current())
	}
	service.Writing, service.Lineage, service.Restored = true, c.Lineage, false
	e.put(c.Service, service)
	e.record("writing", c.Service, fmt.Sprintf("%s takes writes on timeline %d", service.Holder, c.Lineage.Current()))
	return nil
}

// PointDatabase makes the database's records name the holder.
type PointDatabase struct {
	Service model.ServiceName `json:"service"`
	Epoch   fencing.Epoch     `json:"epoch"`
}

func (c PointDatabase) apply(e *edit) error {
	service, err := e.service(c.Service, c.Epoch)
	if err != nil || service.Named == service.Holder {
		return err
	}
	service.Named = service.Holder
	e.put(c.Service, service)
	e.record("dns", c.Service, fmt.Sprintf("the database's records name %s", service.Holder))
	return nil
}

// Activate sends regional records and the route check to a region.
type Activate struct {
	Service model.ServiceName `json:"service"`
	Epoch   fencing.Epoch     `json:"epoch"`
	Region  model.RegionName  `json:"region"`
}

func (c Activate) apply(e *edit) error {
	service, err := e.service(c.Service, c.Epoch)
	if err != nil || service.ActiveRegion == c.Region {
		return err
	}
	service.ActiveRegion = c.Region
	e.put(c.Service, service)
	e.evacuate(c.Region, false)
	e.record("dns", c.Service, fmt.Sprintf("%s is the active region", c.Region))
	return nil
}
