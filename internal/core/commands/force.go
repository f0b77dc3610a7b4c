package commands

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// This file holds the two changes that rest on a person's word, and not on a
// proof: that hosts which cannot be reached are off.

// A forced change skips far enough to pass any number that those hosts may have
// used. A recovery also passes any that a node may have seized.
const (
	seizedEpochs, recoveredEpochs       = 100, 1000
	seizedTimelines, recoveredTimelines = 20, 100
	recoveredVersions                   = 1 << 32
)

// Seize returns the assignment by which a standby on a timeline makes itself the
// holder. No two nodes of a service would take the same epoch or timeline.
func Seize(a model.Assignment, node model.MemberName, incarnation model.Incarnation, on wal.Timeline) model.Assignment {
	rank := slices.Index(a.Nodes, node)
	a.Diverged = append(without(a.Diverged, node, a.Holder), a.Holder)
	a.Epoch += fencing.Epoch(seizedEpochs + rank)
	a.Revoked, a.Holder, a.Incarnation, a.Seized = a.Epoch-1, node, incarnation, true
	a.Terms = fencing.Terms{Version: a.Terms.Version + seizedEpochs, Servers: a.Terms.Servers}
	a.Lineage, a.Writing = a.Lineage.Branch(on, a.Lineage.Current()+wal.Timeline(seizedTimelines+rank)), false
	a.Draining, a.Source, a.Sync, a.Restored = 0, "", model.SyncState{}, false
	// No server is there to name a standby to wait for.
	a.Database.Durability = model.Async
	return a
}

// AcceptSeizure accepts that a node has seized a later epoch. Whoever held one before it
// is revoked, and keeps its data until that is saved.
type AcceptSeizure struct {
	Seized model.Assignment `json:"seized"`
}

func (c AcceptSeizure) apply(e *edit) error {
	a := c.Seized
	service, err := e.inAnyEpoch(a.Service)
	if err != nil || a.Epoch <= service.Epoch {
		return err
	}
	node, ok := e.Topology.Services[a.Service].Nodes()[a.Holder]
	if !ok || a.SystemID != service.SystemID {
		return conflict("%s does not hold the database of %s", a.Holder, a.Service)
	}
	message := fmt.Sprintf("%s was promoted on its own host, and has epoch %d", a.Holder, a.Epoch)
	if run, active := e.ActiveRun(a.Service); active {
		if err := (EndRun{run.ID, model.RunSuperseded, message}).apply(e); err != nil {
			return err
		}
	}
	diverged := slices.Concat(service.Diverged, a.Diverged, []model.MemberName{service.Holder})
	follow(&service, a)
	service.Diverged = without(slices.Compact(slices.Sorted(slices.Values(diverged))), a.Holder)
	service.Abandoned = without(service.Abandoned, a.Holder)
	service.ActiveRegion, service.LastMove = node.Region, e.at
	e.put(a.Service, service)
	e.record("grant", a.Service, message)
	return nil
}

// follow takes over what an agent knows better.
func follow(s *state.Service, a model.Assignment) {
	s.Epoch, s.Revoked, s.Holder, s.Incarnation, s.Proof = a.Epoch, max(s.Revoked, a.Revoked), a.Holder, a.Incarnation, nil
	s.Terms, s.Writing, s.SystemID, s.Lineage = []fencing.Terms{a.Terms}, a.Writing, a.SystemID, a.Lineage
	s.MaxTimeline = max(s.MaxTimeline, a.Lineage.Current())
	s.Diverged, s.Abandoned, s.Sync, s.Restored, s.Ownership = a.Diverged, a.Abandoned, a.Sync, a.Restored, a.Ownership
	s.Draining, s.Source = 0, ""
}

// Recover returns the state from which one server goes on alone. It may have
// missed any change, so it believes the witnesses where they know more, and
// every other server and node is taken to be off. Every epoch is revoked and
// automation is paused: a holder that is there gets a new epoch by the usual
// proof, and a service whose holder is not waits for a person to fail it over.
func Recover(s *state.State,
	name model.MemberName, server model.Server, witnesses map[model.MemberName]model.AgentState, now time.Time,
) (*state.State, error) {
	index := s.Index
	for node, w := range witnesses {
		if index = max(index, w.Assignment.Version); w.Assignment.Formation != s.Formation {
			return nil, fmt.Errorf("%s belongs to another formation of the cluster than this state", node)
		}
	}
	e := newEdit(s, index+recoveredVersions, now.UTC(), "server:"+string(name))
	e.Generation, e.Paused = max(s.Generation+1, model.Generation(now.Unix())), true
	e.Topology.Servers, e.Topology.Services = map[model.MemberName]model.Server{name: server}, maps.Clone(s.Topology.Services)
	e.TopologyVersion++
	for node, w := range witnesses {
		if e.Members[node].Incarnation != w.Incarnation {
			e.Members = with(e.Members, node, state.Member{Incarnation: w.Incarnation, Index: e.Index, Replaces: true})
		}
	}
	for _, run := range s.Runs {
		if run.Status == model.RunRunning {
			if err := (EndRun{run.ID, model.RunSuperseded, "the servers' state was recovered"}).apply(e); err != nil {
				return nil, err
			}
		}
	}
	for _, service := range e.Topology.ServiceNames() {
		e.recover(service, witnesses)
	}
	e.record("recover", "", fmt.Sprintf("%s goes on as the only server, and automation is paused", name))
	return new(e.State), nil
}

func (e *edit) recover(name model.ServiceName, witnesses map[model.MemberName]model.AgentState) {
	service, spec := e.Service(name), e.Topology.Services[name]
	for _, node := range slices.Sorted(maps.Keys(witnesses)) {
		a := witnesses[node].Assignment
		if a.Service != name || cmp.Or(cmp.Compare(a.Epoch, service.Epoch), cmp.Compare(a.Version, service.Version)) <= 0 {
			continue
		}
		if a.Holder != service.Holder {
			service.Named, service.ActiveRegion = a.Holder, a.Database.Nodes[a.Holder].Region
		}
		follow(&service, a)
		if service.Version = a.Version; !a.Seized {
			spec.Database = &a.Database
		}
	}
	e.Topology.Services[name] = spec
	if service.SystemID != "" || !spec.Engine().HasAgents {
		service.Epoch += recoveredEpochs
	}
	if service.SystemID != "" && !service.Ownership.Released {
		terms := service.LatestTerms()
		absent := func(node model.MemberName) bool { return witnesses[node].Incarnation == "" }
		terms.Version, terms.Servers = terms.Version+recoveredEpochs, e.Topology.ServerNames()
		terms.Standbys = slices.DeleteFunc(slices.Clone(terms.Standbys), absent)
		if absent(service.Holder) {
			// It may have stopped waiting for its standby, with nobody here to know.
			terms.Lease, terms.Suspended, service.Sync = max(terms.Lease, spec.Failover.Lease.Std()), false, model.SyncState{}
		}
		service.Revoked, service.Terms, service.Proof = service.Epoch, []fencing.Terms{terms}, nil
		service.MaxTimeline += recoveredTimelines
	}
	service.Draining, service.Source, service.Scheduled = 0, "", nil
	e.put(name, service)
}
