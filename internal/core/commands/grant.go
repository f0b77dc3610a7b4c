package commands

import (
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// Grant gives the epoch after a fenced one. To the old holder it is a
// rollback; to another node, a promotion onto a timeline that nobody has used.
type Grant struct {
	Service model.ServiceName `json:"service"`
	// Epoch is the fenced one.
	Epoch fencing.Epoch   `json:"epoch"`
	To    model.Placement `json:"to"`
	// Run is zero for a rollback.
	Run model.RunID `json:"run,omitempty"`
	// Replayed is how far the promoted node had applied the log after the fence.
	Replayed  wal.Position    `json:"replayed,omitzero"`
	LossBound *model.Duration `json:"loss_bound_seconds,omitempty"`
	// Unprotected is what the move can lose even with a bound of zero.
	Unprotected model.Unprotected `json:"unprotected,omitzero"`
	// Shutdown is where the old holder's last record begins, in a switchover.
	Shutdown wal.LSN `json:"shutdown,omitempty"`
}

func (c Grant) apply(e *edit) error {
	service, err := e.service(c.Service, c.Epoch)
	if err != nil {
		return err
	}
	if service.Proof == nil {
		return conflict("epoch %d of %s is not fenced, so no node may have the next", c.Epoch, c.Service)
	}
	spec := e.Topology.Services[c.Service]
	message := fmt.Sprintf("%s has epoch %d", state.Name(c.To), c.Epoch+1)
	if c.Run == 0 {
		err = c.rollBack(e, &service)
		message += ": the failover is rolled back"
	} else {
		err = c.promote(e, &service)
	}
	if err != nil {
		return err
	}
	if spec.Engine().HasAgents {
		standbys := without(service.LatestTerms().Standbys, append(slices.Clip(service.Abandoned), c.To.Node)...)
		standbys = slices.DeleteFunc(standbys, func(node model.MemberName) bool { _, listed := spec.Nodes()[node]; return !listed })
		if c.Shutdown != 0 {
			// The old holder has nothing that the new one lacks, and follows it at once.
			standbys = slices.Sorted(slices.Values(append(standbys, service.Holder)))
		}
		// Always with a lease, so that a holder that dies at once can be fenced.
		service.Terms = []fencing.Terms{{
			Version: service.LatestTerms().Version + 1, Servers: e.Topology.ServerNames(), Standbys: standbys,
			Lease: spec.Failover.Lease.Std(),
		}}
	}
	service.Epoch, service.Holder, service.Incarnation = c.Epoch+1, c.To.Node, e.Members[c.To.Node].Incarnation
	service.Proof, service.Writing = nil, !spec.Engine().HasAgents && !service.Managed.Promoting()
	service.Draining, service.Source = 0, ""
	if c.Run != 0 {
		service.Unleased = time.Time{}
	}
	e.put(c.Service, service)
	e.record("grant", c.Service, message)
	return nil
}

func (c Grant) rollBack(e *edit, service *state.Service) error {
	if e.IsLeaving(c.Service) || c.To.Node != service.Holder {
		return conflict("only the old holder of %s may have it back, and only with no run under way", c.Service)
	}
	for i, run := range e.Runs {
		switch {
		case run.Service != c.Service || run.ExpectedEpoch() != c.Epoch:
		case run.Promoted:
			e.runAt(i).Regranted = c.Epoch + 1
		case run.Status == model.RunFailed:
			e.runAt(i).Status = model.RunRolledBack
			amend(&service.History, *run, func(r *model.Record) { r.Status = string(model.RunRolledBack) })
		}
	}
	return nil
}

func (c Grant) promote(e *edit, service *state.Service) error {
	run, err := e.running(c.Run)
	if err != nil {
		return err
	}
	spec := e.Topology.Services[c.Service]
	if run.Service != c.Service || run.Epoch != c.Epoch || !slices.Contains(spec.Regions(), c.To.Region) {
		return conflict("run %d cannot move epoch %d of %s to %s", c.Run, c.Epoch, c.Service, c.To.Region)
	}
	if err := e.checkFencers(*run, c.To); err != nil {
		return err
	}
	if err := engineOf(spec).promote(e, c, run, service); err != nil {
		return err
	}
	// A drill must not leave a cooldown in the way of a real failover.
	if parent, _ := e.Run(run.Parent); (run.Traits().Unplanned || run.Intent.Automatic) && parent.Drill == nil {
		service.LastMove = e.at
	}
	service.Declined = 0
	e.keepShared(*run)
	run.To, run.Promoted, run.LossBound, run.Unprotected = c.To, true, c.LossBound, c.Unprotected
	return nil
}

// succeed makes a standby the holder.
func (c Grant) succeed(run state.Run, lossless bool, service *state.Service) error {
	node, switchover := c.To.Node, run.Traits().Drains
	switch {
	case node == service.Holder || slices.Contains(service.Abandoned, node) ||
		(slices.Contains(service.Diverged, node) && !run.Intent.Revives(node)) || !service.Lineage.Contains(c.Replayed):
		return conflict("%s, at %s, is not a standby that can follow on from %s", node, c.Replayed, service.Holder)
	case lossless && (!service.Sync.Lossless || (service.Sync.Node != node && service.Sync.Node != service.Source)):
		return conflict("%s is not known to have every commit", node)
	case switchover && (c.Shutdown == 0 || c.Replayed.Timeline != service.Lineage.Current() || c.Replayed.LSN <= c.Shutdown):
		return conflict("%s, at %s, lacks the end of the log of %s", node, c.Replayed, service.Holder)
	}
	service.MaxTimeline++
	service.Lineage = service.Lineage.Branch(c.Replayed.Timeline, service.MaxTimeline)
	if service.Diverged = without(service.Diverged, node); !switchover {
		service.Diverged = append(service.Diverged, service.Holder)
	}
	return nil
}

// replace makes a restored copy the database. After a failover, any other that
// has data tells what it alone had; a replacement abandons them.
func (c Grant) replace(run state.Run, spec model.Service, service *state.Service) error {
	if len(run.Restored) == 0 || c.To != run.Planned {
		return conflict("run %d has restored nothing on %s", run.ID, c.To.Node)
	}
	service.Lineage, service.Restored = run.Restored, true
	service.Cold = without(service.Cold, c.To.Node)
	service.Diverged = without(spec.NodeNames(), append(slices.Clip(service.Cold), c.To.Node)...)
	if service.Abandoned = without(service.Abandoned, c.To.Node); run.Traits().ReplacesData {
		service.Abandoned = service.Diverged
	}
	return nil
}
