package sim

import (
	"slices"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/peer/lease"
)

// Bug takes one rule out of the lease, to show that the simulation can fail. Each
// is planted in the models, so that the product has no switch for it. The tests plant others in the agent's source.
type Bug string

// The bugs.
const (
	// NoRestartWait has a restarted grantor forget its promise.
	NoRestartWait Bug = "no-restart-wait"
	// NoStandbyProof makes a proof of a majority of the servers alone.
	NoStandbyProof Bug = "no-standby-proof"
	// Amnesia lets a member that has lost its revocations carry on under its name.
	Amnesia Bug = "amnesia"
	// Outsider takes the confirmation of a node that is not in the holder's terms for a standby's.
	Outsider Bug = "outsider"
	// FreeRollback gives the old holder the next epoch with no proof.
	FreeRollback Bug = "free-rollback"
)

func (h *host) newGrantor(resume func(lease.Clock) *lease.Grantor) *lease.Grantor {
	var early time.Duration
	if h.Bug == NoRestartWait {
		early = time.Hour
	}
	defer func() { early = 0 }()
	return resume(func() fencing.Instant { return h.Now().Add(-early) })
}

// answerer returns who answers the leader's call to a host, or that the answer is made up.
func (h *host) answerer(path string) (_ *host, forged bool) {
	current, asksStandby := &h.judge.service, path == api.RouteRevoke.Path && !h.isServer
	switch {
	case h.Bug == NoStandbyProof && asksStandby:
		return h, true
	case h.Bug == Outsider && asksStandby:
		for _, other := range h.hosts {
			if other.agent != nil && other.agent.grantor != nil && other.name != current.Holder &&
				!slices.Contains(current.Grantors(), other.name) {
				return other, false
			}
		}
	case h.Bug == FreeRollback && path == api.RouteSurrender.Path:
		_, active := h.committed().ActiveRun(service)
		return h, !active
	}
	return h, false
}

// emptied returns what is left of a state directory that is lost.
func (h *host) emptied() disk {
	if h.Bug != Amnesia || h.disk.member == nil {
		return disk{}
	}
	kept := api.Admission{Formation: h.disk.member.Formation, Grants: map[model.ServiceName]model.Granting{}}
	for name, grant := range h.disk.member.Grants {
		kept.Grants[name] = model.Granting{Version: 1, Length: model.Duration(grant.Memory.Length), Nodes: grant.Nodes}
	}
	return disk{
		member: new(lease.Admitted(h.disk.member.Incarnation, kept)), hasLog: h.isServer,
		assignment: model.Assignment{Service: service, Servers: h.disk.assignment.Servers},
	}
}
