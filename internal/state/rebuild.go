package state

import (
	"fmt"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/wal"
)

var rebuildCommands = map[string]Command{"find-backups": FindBackups{}, "rebuild": Rebuild{}}

// A rebuild leaves room for what the lost cluster did after it last wrote to a repository that answers.
const (
	rebuildEpochLead    = 100
	rebuildTimelineLead = 20
)

// FindBackups records that a service with no database has backups. It holds even
// if they go out of sight, as they do when their volume is unmounted.
type FindBackups struct {
	Service config.ServiceName `json:"service"`
	Found   api.Holding        `json:"found"`
}

func (c FindBackups) apply(e *edit) error {
	service, err := e.service(c.Service, 0)
	if err != nil {
		return err
	}
	if spec, _ := e.Topology.BackupSpec(c.Service); c.Found.Places != spec.Places() {
		return api.Errorf(api.CodeConflict, "the repositories of %s have changed meanwhile", c.Service)
	}
	known := service.Found.SystemID == c.Found.SystemID
	service.Found = c.Found
	if e.set(c.Service, service); !known {
		message := fmt.Sprintf("%s has backups of the database %s, so no new one is made", c.Found.Repository, c.Found.SystemID)
		e.record("bootstrap", c.Service, message)
	}
	return nil
}

// Rebuild makes the database that was found the service's own. Its holder has no
// data and so cannot start: the service is then as any that has lost every copy,
// and a replacement brings it back.
type Rebuild struct {
	Service  config.ServiceName `json:"service"`
	Node     config.MemberName  `json:"node"`
	SystemID wal.SystemID       `json:"system_id"`
	// Record is zero if the repositories have none.
	Record api.ServiceRecord `json:"record"`
}

func (c Rebuild) apply(e *edit) error {
	service, err := e.service(c.Service, 0)
	if err != nil {
		return err
	}
	if _, known := e.Topology.Services[c.Service].Nodes()[c.Node]; !known || c.SystemID == "" || c.SystemID != service.Found.SystemID {
		return api.Errorf(api.CodeConflict, "the nodes or the backups of %s have changed meanwhile; run the command again", c.Service)
	}
	// DNS zones and hooks ignore an epoch that is lower than one that they have seen.
	service.Revoked = c.Record.Epoch + rebuildEpochLead
	service.Epoch, service.Holder, service.Incarnation = service.Revoked+1, c.Node, e.Members[c.Node].Incarnation
	service.Named, service.Terms = c.Node, []fencing.Terms{{Version: 1, Servers: e.Topology.ServerNames()}}
	service.SystemID, service.Lineage = c.SystemID, wal.Lineage{{Timeline: service.Found.Timeline}}
	service.MaxTimeline = service.Found.Timeline + rebuildTimelineLead
	service.Custody, service.Found = onNewHosts(c.Record.Custody, service.Epoch), api.Holding{}
	e.put(c.Service, service)
	e.record("bootstrap", c.Service, fmt.Sprintf("the database %s is to be rebuilt from its backups, on %s", c.SystemID, c.Node))
	return nil
}

// onNewHosts keeps what an adopted database came with, but no path of the lost hosts.
// The one layout is no node's, so each node takes after it as a clone does.
func onNewHosts(lost api.Custody, epoch fencing.Epoch) api.Custody {
	if lost.Adopted == 0 {
		return api.Custody{}
	}
	layout := api.Layout{Settings: lost.Layouts[lost.Primary].Settings, KeepsTLS: lost.Passwords(config.Database{})}
	return api.Custody{Adopted: epoch, Layouts: map[config.MemberName]api.Layout{"": layout}}
}

// sameBackupPlaces reports whether two topologies look for a service's backups in the same places.
func sameBackupPlaces(a, b config.Topology, name config.ServiceName) bool {
	before, _ := a.BackupSpec(name)
	after, _ := b.BackupSpec(name)
	return before.Places() == after.Places()
}
