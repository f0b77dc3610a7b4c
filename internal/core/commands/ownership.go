package commands

import (
	"fmt"
	"maps"
	"slices"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// checkOwned refuses a database that failoverd does not run.
func checkOwned(s state.Service, name model.ServiceName) error {
	switch {
	case s.Ownership.Released:
		return conflict("%s is released; to manage it again: drctl adopt %[1]s", name)
	case slices.Contains(s.Ownership.Pending, s.Holder):
		return conflict("%s is being adopted; see: drctl status %[1]s", name)
	}
	return nil
}

// Adopt gives the next epoch to the one primary among the service's nodes. It
// needs no proof, since no earlier epoch has a holder any more, and no lease
// until a standby streams.
type Adopt struct {
	Service model.ServiceName `json:"service"`
	Epoch   fencing.Epoch     `json:"epoch"`
	// Topology is the version under which the nodes were surveyed.
	Topology    uint64                            `json:"topology"`
	Primary     model.MemberName                  `json:"primary"`
	SystemID    wal.SystemID                      `json:"system_id"`
	Lineage     wal.Lineage                       `json:"lineage"`
	MaxTimeline wal.Timeline                      `json:"max_timeline"`
	Layouts     map[model.MemberName]model.Layout `json:"layouts"`
}

func (c Adopt) apply(e *edit) error {
	service, err := e.service(c.Service, c.Epoch)
	node, known := e.Topology.Services[c.Service].Nodes()[c.Primary]
	switch {
	case err != nil:
		return err
	case !service.Unmanaged():
		return conflict("failoverd already runs the database of %s", c.Service)
	case e.CheckIdle(c.Service) != nil:
		return e.CheckIdle(c.Service)
	case c.Topology != e.TopologyVersion || !known:
		return conflict("the topology has changed meanwhile; adopt %s again", c.Service)
	}
	service.Revoked, service.Epoch, service.Proof, service.Writing = c.Epoch, c.Epoch+1, nil, false
	service.Holder, service.Incarnation = c.Primary, e.Members[c.Primary].Incarnation
	service.Named, service.ActiveRegion = c.Primary, node.Region
	service.Terms = []fencing.Terms{{Version: service.LatestTerms().Version + 1, Servers: e.Topology.ServerNames()}}
	service.SystemID, service.Lineage = c.SystemID, c.Lineage
	service.MaxTimeline = max(service.MaxTimeline, c.MaxTimeline, c.Lineage.Current())
	service.Diverged, service.Abandoned, service.Sync, service.Restored = nil, nil, model.SyncState{}, false
	service.Ownership = model.Ownership{
		Adopted: service.Epoch, Primary: c.Primary, Layouts: c.Layouts, Pending: slices.Sorted(maps.Keys(c.Layouts)),
	}
	if e.Topology.Services[c.Service].Backup != nil {
		// Even for the same database, nothing was archived meanwhile.
		service.Backups = state.Backups{Since: e.at}
	}
	e.put(c.Service, service)
	e.record("adopt", c.Service, fmt.Sprintf("the database %s is adopted, with %s as its primary", c.SystemID, c.Primary))
	return nil
}

// Release has the agents hand the database back. No run can begin or go on from
// here, so nothing is promoted beside a primary that has no lease.
type Release struct {
	Service model.ServiceName `json:"service"`
	Epoch   fencing.Epoch     `json:"epoch"`
	AsFound bool              `json:"as_found,omitempty"`
}

func (c Release) apply(e *edit) error {
	service, err := e.service(c.Service, c.Epoch)
	if err != nil || service.Ownership.Released {
		return err
	}
	if err := e.CheckRelease(c.Service); err != nil {
		return err
	}
	for i, run := range e.Runs {
		if run.Service == c.Service && run.Status == model.RunFailed && run.ExpectedEpoch() == c.Epoch {
			e.runAt(i).Status = model.RunSuperseded
		}
	}
	service.Ownership.Released, service.Ownership.AsFound = true, c.AsFound
	service.Ownership.Pending, service.Scheduled = e.Topology.Services[c.Service].NodeNames(), nil
	e.put(c.Service, service)
	e.record("release", c.Service, fmt.Sprintf("the database %s is released, with %s as its primary", service.SystemID, service.Holder))
	return nil
}

// HandOver records that a node has changed hands. A released holder's epoch ends with it.
type HandOver struct {
	Service  model.ServiceName `json:"service"`
	Epoch    fencing.Epoch     `json:"epoch"`
	Node     model.MemberName  `json:"node"`
	Released bool              `json:"released,omitempty"`
}

func (c HandOver) apply(e *edit) error {
	service, err := e.service(c.Service, c.Epoch)
	if err != nil || c.Released != service.Ownership.Released || !slices.Contains(service.Ownership.Pending, c.Node) {
		return err
	}
	service.Ownership.Pending = without(service.Ownership.Pending, c.Node)
	kind, message := "adopt", fmt.Sprintf("%s runs under its agent", c.Node)
	if c.Released {
		kind, message = "release", fmt.Sprintf("%s is handed back", c.Node)
	}
	if c.Released && c.Node == service.Holder {
		service.Revoked, service.Sync = service.Epoch, model.SyncState{}
		service.Terms = []fencing.Terms{{Version: service.LatestTerms().Version + 1, Servers: e.Topology.ServerNames()}}
		message += fmt.Sprintf(", and epoch %d has ended", service.Epoch)
	}
	e.put(c.Service, service)
	e.record(kind, c.Service, message)
	return nil
}
