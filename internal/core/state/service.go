package state

import (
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
func (s Service) LongestLease() (longest time.Duration) {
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

// Fenced says in words what the service's proof rests on.
func (s Service) Fenced() string {
	switch {
	case s.Proof == nil:
		return "not fenced"
	case s.Managed.Primary.ID != "":
		return "a managed database has no lease to wait for"
	case s.Holder == "":
		return "there is no database to fence"
	case s.Proof.Surrendered:
		return fmt.Sprintf("%s stopped and gave up epoch %d", s.Holder, s.Epoch)
	case s.Proof.Assumed:
		return fmt.Sprintf("the lease of %s is suspended, and it is taken to have stopped", s.Holder)
	default:
		return fmt.Sprintf("the lease of %s has ended, as %s confirm", s.Holder, List(s.Proof.Confirmed))
	}
}

// Suspended reports whether the holder's PostgreSQL may be running with no timer, though there is a standby to fail over to.
func (s Service) Suspended() bool {
	return slices.ContainsFunc(s.Terms, func(t fencing.Terms) bool { return t.Suspended })
}

// VouchingRun returns the run whose person vouches for a holder with a suspended lease, if one is under way.
func (s *State) VouchingRun(name model.ServiceName) (Run, bool) {
	run, active := s.ActiveRun(name)
	return run, active && !run.Promoted && run.Intent.AssumesFenced() && s.Service(name).Suspended()
}

// Unmanaged reports whether no agent runs any of the service's database.
func (s Service) Unmanaged() bool {
	return s.Epoch == 0 || (s.Ownership.Released && len(s.Ownership.Pending) == 0)
}

// CheckRelease says why a service cannot be released now.
func (s *State) CheckRelease(name model.ServiceName) error {
	service, diverged := s.Service(name), s.DivergedNodes(name)
	switch run, active := s.ActiveRun(name); {
	case service.SystemID == "":
		return model.Errorf(model.CodeConflict, "failoverd runs no database for %s", name)
	case active:
		return model.Errorf(model.CodeConflict, "%s; release it once that has ended", run.Doing())
	case service.IsRevoked():
		return model.Errorf(model.CodeConflict, "epoch %d of %s is revoked; release it once it has a primary", service.Epoch, name)
	case len(diverged) > 0:
		return model.Errorf(model.CodeRefused, "%s cannot follow the primary of %s yet; "+
			"wait for it to rejoin, or remove it from the topology", List(diverged), name)
	}
	return nil
}

// Knows reports whether a loss is recorded.
func (s Service) Knows(loss model.LossSummary) bool {
	return slices.ContainsFunc(s.Losses, func(l model.LossSummary) bool { return l.Node == loss.Node && l.Fork == loss.Fork })
}

// DivergedNodes leaves out those that are no longer in the topology. They stay on
// record, in case they are added again.
func (s *State) DivergedNodes(name model.ServiceName) []model.MemberName {
	nodes := s.Topology.Services[name].NodeNames()
	return slices.DeleteFunc(nodes, func(node model.MemberName) bool { return !slices.Contains(s.Service(name).Diverged, node) })
}

// Readiness is what the leader last recorded of a service's readiness.
type Readiness struct {
	At time.Time `json:"at"`
	// Failing are the checks that would stop a failover.
	Failing []string `json:"failing,omitempty"`
}

// Alert is something wrong with a service. Its key stays the same
// while it lasts.
type Alert struct {
	Key     string `json:"key"`
	Message string `json:"message"`
	// Topic is that of its notification, by default [model.TopicAlert].
	Topic model.Topic `json:"topic,omitempty"`
}

// Sizes is what is remembered of the workloads that failoverd scales itself.
type Sizes struct {
	// Ran is what those of the home region were last seen to run while it was well.
	Ran map[model.WorkloadID]Sample `json:"ran,omitempty"`
	// Raised and Lowered have the size that each had before a run changed it that way.
	Raised  map[model.WorkloadID]model.Size `json:"raised,omitempty"`
	Lowered map[model.WorkloadID]model.Size `json:"lowered,omitempty"`
}

// Sample is a count, and when it was read.
type Sample struct {
	Count int       `json:"count"`
	At    time.Time `json:"at"`
}

// Count is how many of a capacity the region that serves must run.
func (s Sizes) Count(spec model.Capacity, home model.RegionName) int {
	if !spec.LikeHome {
		return spec.Active
	}
	return max(spec.Active, s.Ran[spec.Workloads[home].In(home)].Count)
}

// Changed reports whether a workload's size is failoverd's doing.
func (s Sizes) Changed(id model.WorkloadID) bool {
	_, raised := s.Raised[id]
	_, lowered := s.Lowered[id]
	return raised || lowered
}
