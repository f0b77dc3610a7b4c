package state

import (
	"cmp"
	"fmt"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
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
		return model.Errorf(model.CodeConflict, "the repositories of %s have changed meanwhile", c.Service)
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
func (r *Run) beginRebuild(service *Service) {
	service.MaxTimeline = max(service.MaxTimeline, service.Found.Timeline+rebuildTimelineLead)
	r.From, r.Announced = r.Planned, rebuiltEpoch(r.Intent.Record)+1
}

// rebuild makes the database that a run has restored the service's own. Its holder has no data in place
// and so cannot start: the service is then as any that has lost every copy, and the run goes on as any replacement.
func (e *edit) rebuild(run *Run, service Service) error {
	node, found := run.Planned.Node, service.Found
	if _, known := e.Topology.Services[run.Service].Nodes()[node]; !known || found.SystemID == "" {
		return model.Errorf(model.CodeConflict, "the nodes or the backups of %s have changed meanwhile; run the command again", run.Service)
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

// CheckIdle refuses to choose a service's database while a run is restoring one for it.
func (s *State) CheckIdle(name model.ServiceName) error {
	if run, active := s.ActiveRun(name); active {
		return model.Errorf(model.CodeConflict, "%s; wait for it, or: drctl run abort %d", run.Doing(), run.ID)
	}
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
