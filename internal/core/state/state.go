// Package state is the replicated state of a cluster, and what can be read from it. Only the package commands changes it.
//
// A State is never modified once published. Its JSON is a stored format.
package state

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/runbooks"
)

// State is everything that the servers agree on.
type State struct {
	// Index is the Raft index of the last command.
	Index           uint64                      `json:"index"`
	Formation       model.Formation             `json:"formation"`
	Generation      model.Generation            `json:"generation,omitempty"`
	Credentials     Credentials                 `json:"credentials,omitzero"`
	Members         map[model.MemberName]Member `json:"members"`
	TopologyVersion uint64                      `json:"topology_version"`
	Topology        model.Topology              `json:"topology"`
	// TopologyFile is the text that the topology came from.
	TopologyFile []byte `json:"topology_file,omitempty"`
	// Services outlive their place in the topology, so that an epoch is never used twice.
	Services map[model.ServiceName]*Service `json:"services"`
	Paused   bool                           `json:"paused"`
	// Runs, Jobs and Events are the latest ones, oldest first.
	Jobs   []model.Job    `json:"jobs,omitempty"`
	Runs   []*Run         `json:"runs"`
	Events []*model.Event `json:"events"`
	// OlderEvents are those before Events that tell of runs, losses and what people did.
	OlderEvents []*model.Event `json:"older_events,omitempty"`

	// Scratches are the copies that restore tests have asked AWS for.
	Scratches []Scratch `json:"scratches,omitempty"`
	// Runbooks has the latest versions of each of the topology's, oldest first.
	Runbooks map[model.RunbookName][]model.RunbookVersion `json:"runbooks,omitempty"`
	// Drilled is the moment after which each drill's schedule next fires.
	Drilled map[model.DrillName]time.Time `json:"drilled,omitempty"`
	// Evacuated regions get no share of weighted records.
	Evacuated []model.RegionName `json:"evacuated,omitempty"`
	Outbox    Outbox             `json:"outbox,omitzero"`
}

// Member is the incarnation of a server or agent that the cluster has admitted.
type Member struct {
	Incarnation model.Incarnation `json:"incarnation"`
	// Index is where it was admitted.
	Index uint64 `json:"index"`
	// Replaces is set if an earlier incarnation existed.
	Replaces bool `json:"replaces"`
}

// Admitted reports whether a member's incarnation is the one that counts.
func (s *State) Admitted(name model.MemberName, incarnation model.Incarnation) bool {
	return incarnation != "" && s.Members[name].Incarnation == incarnation
}

// Service returns a copy of a service, which is zero for one that never existed.
func (s *State) Service(name model.ServiceName) Service {
	if service := s.Services[name]; service != nil {
		return *service
	}
	return Service{}
}

// Granting returns what grantors may promise for a service.
func (s *State) Granting(name model.ServiceName) model.Granting {
	service := s.Service(name)
	return model.Granting{
		Version: service.Version,
		Revoked: service.Revoked,
		Length:  model.Duration(service.LongestLease()),
		Nodes:   s.Topology.Services[name].NodeNames(),
	}
}

// Assignment returns what a node's agent should do. A node that has left the
// topology has none.
func (s *State) Assignment(node model.MemberName) (model.Assignment, bool) {
	name, _, ok := s.Topology.FindNode(node)
	if !ok {
		return model.Assignment{}, false
	}
	spec, service := s.Topology.Services[name], s.Service(name)
	var archiving *model.Archiving
	if backups, ok := s.Topology.BackupSpec(name); ok {
		archiving = &model.Archiving{Spec: backups, BackedUp: service.Backups.Latest, Doubted: service.Backups.Doubted}
	}
	return model.Assignment{
		Archiving: archiving,
		Granting:  s.Granting(name), Formation: s.Formation, Service: name,
		Database: *spec.Database, Failover: spec.Failover, Servers: s.Topology.ServerAddresses(),
		Epoch: service.Epoch, Holder: service.Holder, Incarnation: service.Incarnation, Terms: service.LatestTerms(),
		SystemID: service.SystemID, Lineage: service.Lineage, Writing: service.Writing, Diverged: service.Diverged,
		Paused: s.Paused || service.Paused, Draining: service.Draining, Source: service.Source, Sync: service.Sync,
		Abandoned: service.Abandoned, Restored: service.Restored, Ownership: service.Ownership,
		FromBackups: spec.Strategy == model.BackupRestore, Cold: service.Cold, AllowFaults: spec.AllowFaults,
		RPO: spec.Objectives.RPO, RTO: spec.Objectives.RTO, Proxies: s.Topology.ProxiesOf(name),
	}, true
}

// AllEvents gives every event that is kept, oldest first.
func (s *State) AllEvents() iter.Seq[*model.Event] {
	return slices.Values(slices.Concat(s.OlderEvents, s.Events))
}

// Outbox holds the notifications that have yet to be delivered. They are queued
// by the command that causes them, so none is lost with a leader.
type Outbox struct {
	Queues map[model.ChannelName][]model.Notice `json:"queues,omitempty"`
	// Open has the topic of each subject that was raised and is not yet resolved.
	Open map[string]model.Topic `json:"open,omitempty"`
	// Failed has the last error of each channel that has failed, until a delivery succeeds.
	Failed map[model.ChannelName]string `json:"failed,omitempty"`
	// Sent counts the notices so far.
	Sent uint64 `json:"sent,omitempty"`
}

// List joins names for a sentence.
func List[Name ~string](names []Name) string {
	if len(names) == 0 {
		return "none"
	}
	words := make([]string, len(names))
	for i, name := range names {
		words[i] = string(name)
	}
	return strings.Join(words, ", ")
}

// Name is a placement in words.
func Name(p model.Placement) string {
	if p.Node == "" {
		return string(p.Region)
	}
	return fmt.Sprintf("%s in %s", p.Node, p.Region)
}

// Runbook finds a runbook of the topology, with its version, or a built-in one.
func (s *State) Runbook(name model.RunbookName) (runbooks.Runbook, bool) {
	book, ok := s.Topology.Runbook(name)
	if versions := s.Runbooks[name]; len(versions) > 0 {
		book.Version = versions[len(versions)-1].Version
	}
	return book, ok
}
