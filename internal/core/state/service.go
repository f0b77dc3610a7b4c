package state

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// Service is where a service is, and who may write.
type Service struct {
	// Version is the index of the last change that agents and grantors need to know of.
	Version uint64 `json:"version"`

	Epoch fencing.Epoch `json:"epoch"`
	// Holder is empty for a service with no database.
	Holder model.MemberName `json:"holder"`
	// Incarnation is the one copy of the holder that may use the epoch.
	Incarnation model.Incarnation `json:"incarnation"`
	// Terms are the versions that the holder may be using, oldest first.
	Terms   []fencing.Terms `json:"terms"`
	Writing bool            `json:"writing"`
	Revoked fencing.Epoch   `json:"revoked"`
	// Proof is set once the epoch is fenced.
	Proof *fencing.Proof `json:"proof"`
	// Unleased is, by the holder's clock, the latest moment at which it may have written under a suspended lease.
	Unleased time.Time `json:"unleased,omitzero"`

	SystemID wal.SystemID `json:"system_id"`
	Lineage  wal.Lineage  `json:"lineage"`
	// Found is what the repositories hold of a service that has no database yet.
	Found model.FoundBackups `json:"found,omitzero"`
	// MaxTimeline is the highest that any node may have used.
	MaxTimeline wal.Timeline `json:"max_timeline"`
	// Diverged nodes may hold commits that the holder lacks, so they are
	// neither started nor promoted.
	Diverged []model.MemberName `json:"diverged"`
	// Abandoned are those of them that nothing may bring back.
	Abandoned []model.MemberName `json:"abandoned,omitempty"`
	// Losses are the latest that diverged nodes have reported, oldest first.
	Losses []model.LossSummary `json:"losses,omitempty"`

	// These are as in [model.Assignment].
	Sync      model.SyncState  `json:"sync,omitzero"`
	Draining  model.RunID      `json:"draining,omitempty"`
	Source    model.MemberName `json:"source,omitempty"`
	Restored  bool             `json:"restored,omitempty"`
	Ownership model.Ownership  `json:"custody,omitzero"`

	Managed   Managed          `json:"managed,omitzero"`
	Scheduled *model.Scheduled `json:"scheduled,omitempty"`

	// Named is the node that the database's records name.
	Named        model.MemberName `json:"named"`
	ActiveRegion model.RegionName `json:"active_region"`
	Paused       bool             `json:"paused"`
	LastMove     time.Time        `json:"last_move,omitzero"`
	// Removed holds the nodes of a service that has left the topology.
	Removed map[model.MemberName]model.Node `json:"removed,omitempty"`
	// Noted is the state that the latest event of the kind "state" told of.
	Noted string `json:"noted"`
	// Alerts are the keys of those that the events have told of and that still hold.
	Alerts  []string `json:"alerts,omitempty"`
	Backups Backups  `json:"backups,omitzero"`
	Sizes   Sizes    `json:"sizes,omitzero"`

	// Unprotected is as the primary last reported it, for when that is lost.
	Unprotected model.Unprotected `json:"unprotected,omitzero"`

	// Cold nodes have no data, and would restore a backup to take over.
	Cold []model.MemberName `json:"cold,omitempty"`
	// Dropped regions are down, and so are left out of weighted records.
	Dropped []model.RegionName `json:"dropped,omitempty"`
	// Canary is the last rehearsal to have changed the canary record.
	Canary model.RunID `json:"canary,omitempty"`
	// Published is how far the records in each remote zone have come.
	Published map[model.DomainName]Publication `json:"published,omitempty"`
	// Declined is an automatic run that was given up. No other starts until the service is well or has moved.
	Declined  model.RunID   `json:"declined,omitempty"`
	Readiness Readiness     `json:"readiness,omitzero"`
	History   model.History `json:"history,omitzero"`
}

// IsRevoked reports whether the current epoch is revoked.
func (s Service) IsRevoked() bool { return s.Epoch > 0 && s.Revoked >= s.Epoch }

// LatestTerms returns the terms that the holder should use.
func (s Service) LatestTerms() fencing.Terms {
	if len(s.Terms) == 0 {
		return fencing.Terms{}
	}
	return s.Terms[len(s.Terms)-1]
}

// Leased reports whether the holder needs a lease under all the terms in use.
func (s Service) Leased() bool {
	return len(s.Terms) > 0 && !slices.ContainsFunc(s.Terms, func(t fencing.Terms) bool { return !t.Leased() })
}

// LongestLease returns the longest lease among the terms in use.
func (s Service) LongestLease() time.Duration {
	var longest time.Duration
	for _, terms := range s.Terms {
		longest = max(longest, terms.Lease)
	}
	return longest
}

// Grantors lists every member that the holder may be asking for promises.
func (s Service) Grantors() []model.MemberName {
	var members []model.MemberName
	for _, terms := range s.Terms {
		members = append(members, terms.Grantors()...)
	}
	slices.Sort(members)
	return slices.Compact(members)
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
		return model.Errorf(model.CodeConflict, "%s is not a node of %s", c.Node, c.Service)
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
		return model.Errorf(model.CodeConflict, "%s already has the database %s", c.Service, service.SystemID)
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
		return model.Errorf(model.CodeConflict, "%s writes on timeline %d, not on %d which it was given",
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
