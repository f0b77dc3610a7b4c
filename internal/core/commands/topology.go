package commands

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// SetTopology replaces the topology that has the given version.
type SetTopology struct {
	IfVersion uint64         `json:"if_version"`
	Topology  model.Topology `json:"topology"`
	File      []byte         `json:"file,omitempty"`
	// Changes is the difference in words.
	Changes []string `json:"changes"`
}

func (c SetTopology) apply(e *edit) error {
	if c.IfVersion != e.TopologyVersion {
		return conflict("the topology is at version %d, not %d: somebody else has changed it; apply again to see the difference",
			e.TopologyVersion, c.IfVersion)
	}
	if err := CheckTopology(&e.State, c.Topology); err != nil {
		return err
	}
	for name, spec := range e.Topology.Services {
		service := e.Service(name)
		service.Removed = spec.Nodes()
		e.set(name, service)
	}
	for name, spec := range c.Topology.Services {
		service := e.Service(name)
		service.Removed = nil
		if !slices.Contains(spec.Regions(), service.ActiveRegion) {
			service.ActiveRegion = spec.Home
		}
		if !spec.Engine().HasAgents && service.Epoch == 0 {
			service.Epoch, service.Writing = 1, true
		}
		if spec.Strategy != model.BackupRestore {
			service.Cold = nil
		}
		if !sameBackupPlaces(e.Topology, c.Topology, name) {
			service.Found = model.FoundBackups{}
		}
		engineOf(spec).configure(&service, spec)
		service.Backups = rescheduled(service.Backups, e.Topology.Services[name].Schedules(), spec.Schedules(), e.at)
		service.Backups = withoutMoved(service.Backups, e.Topology.Repositories, c.Topology.Repositories)
		e.put(name, service)
	}
	e.versionRunbooks(c.Topology)
	e.scheduleDrills(c.Topology)
	e.Outbox = withoutRemovedChannels(e.Outbox, c.Topology)
	e.Topology, e.TopologyFile = c.Topology, c.File
	e.TopologyVersion++
	const shown = 20
	message := fmt.Sprintf("topology version %d: %s", e.TopologyVersion, state.List(c.Changes[:min(shown, len(c.Changes))]))
	if len(c.Changes) > shown {
		message += fmt.Sprintf(" and %d more", len(c.Changes)-shown)
	}
	e.record("topology", "", message)
	return nil
}

const keptVersions = 10

// versionRunbooks numbers each change. A runbook that is removed keeps its past,
// so that a number never stands for two.
func (e *edit) versionRunbooks(next model.Topology) {
	for name, book := range next.Runbooks {
		versions := e.Runbooks[name]
		book.Version = 1
		if n := len(versions); n > 0 && reflect.DeepEqual(versions[n-1].Steps, book.Steps) {
			continue
		} else if n > 0 {
			book.Version = versions[n-1].Version + 1
		}
		applied := model.RunbookVersion{Runbook: book, Applied: e.at, By: e.by}
		e.Runbooks = with(e.Runbooks, name, appendKeeping(keptVersions, versions, applied))
	}
}

// CheckTopology says why the cluster cannot go from its topology to next.
func CheckTopology(s *state.State, next model.Topology) error {
	if err := checkServers(s, next); err != nil {
		return err
	}
	if drill, active := s.ActiveDrill(); active && !reflect.DeepEqual(next.Services[drill.Service], s.Topology.Services[drill.Service]) {
		return conflict("%s; change the service once it has ended", drill.Doing())
	}
	for _, name := range s.Topology.ServiceNames() {
		spec, kept := next.Services[name]
		if run, active := s.ActiveRun(name); active && !run.Promoted && !reflect.DeepEqual(spec, s.Topology.Services[name]) {
			return conflict("%s; change the service once it has promoted or ended", run.Doing())
		} else if active && !kept {
			return conflict("%s; remove the service once it has ended", run.Doing())
		}
	}
	for _, name := range next.ServiceNames() {
		service, spec := s.Service(name), next.Services[name]
		if err := cmp.Or(checkNodes(s, name, spec), engineOf(spec).checkChange(s, name, spec)); err != nil {
			return err
		}
		for _, node := range spec.NodeNames() {
			if owner, _, ok := s.Topology.FindNode(node); ok && owner != name {
				return invalid("the node %s belongs to %s and cannot move to %s; use a new name for the node", node, owner, name)
			}
		}
		_, known := s.Topology.Services[name]
		if known && !spec.Engine().HasAgents && !slices.Contains(spec.Regions(), service.ActiveRegion) {
			return invalid("%s is active in %s, which the file leaves out; fail over first", name, service.ActiveRegion)
		}
	}
	return nil
}

// checkServers keeps a majority of every set of servers that a commit or a proof may need.
func checkServers(s *state.State, next model.Topology) error {
	sets := [][]model.MemberName{s.Topology.ServerNames()}
	for _, name := range s.Topology.ServiceNames() {
		for _, terms := range s.Service(name).Terms {
			if terms.Leased() {
				sets = append(sets, terms.Servers)
			}
		}
	}
	for _, set := range sets {
		kept := slices.DeleteFunc(slices.Clone(set), func(name model.MemberName) bool {
			server, ok := next.Servers[name]
			return !ok || server.Address != s.Topology.Servers[name].Address
		})
		if len(set) > 0 && len(kept) <= len(set)/2 {
			return invalid("a majority of the servers %s must keep their names and addresses; "+
				"change fewer at a time, and wait for each service to be protected in between", state.List(set))
		}
	}
	return nil
}

// checkNodes keeps the cluster from losing track of a database that may write.
func checkNodes(s *state.State, name model.ServiceName, next model.Service) error {
	holder := s.Service(name).Holder
	if holder == "" {
		return nil
	}
	if _, kept := next.Nodes()[holder]; !kept {
		return invalid("%s is the primary of %s and cannot be removed; fail over first", holder, name)
	}
	for _, member := range next.NodeNames() {
		old, existed := s.Topology.Services[name].Nodes()[member]
		if !existed {
			old, existed = s.Service(name).Removed[member]
		}
		node := next.Nodes()[member]
		old.BinDir, old.Health = node.BinDir, node.Health
		if existed && old != node && s.Service(name).SystemID != "" && !s.Service(name).Unmanaged() {
			return invalid("the region, addresses and data_dir of %s cannot change while it has a database; "+
				"add a node with a new name and remove this one, or release the service first", member)
		}
	}
	return nil
}
