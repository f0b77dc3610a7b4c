package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
)

const systemID wal.SystemID = "7001"

// pass looks at the node and takes one step towards its assignment.
func (a *agent) pass() {
	assigned := &a.disk.assignment
	if a.primary.epoch != assigned.Epoch {
		a.primary = primary{epoch: assigned.Epoch}
	}
	a.found = model.Report{Epoch: assigned.Epoch, Empty: a.db.log == nil}
	if !a.found.Empty {
		a.found.SystemID = systemID
	}
	if a.found.Phase = a.step(assigned); assigned.Holder == a.name {
		a.account()
	}
	if a.push(); a.caretakerIsDone() {
		a.tell(a.name, "has no caretaker any more")
		a.endProcess()
		return
	}
	switch a.found.Phase {
	case model.PhasePromoting, model.PhaseStopping, model.PhaseStarting:
		a.passAfter(50 * ms)
	default:
		a.passAfter(250 * ms)
	}
}

func (a *agent) step(assigned *model.Assignment) model.Phase {
	postmaster, holder := a.db.running(), assigned.Holder == a.name
	if postmaster != nil && postmaster.grant.Epoch == assigned.Epoch {
		a.setFit(assigned.Epoch)
	}
	switch {
	case holder && !a.holds() && a.disk.gaveUp < assigned.Epoch:
		if a.abandoned < assigned.Epoch || postmaster == nil {
			a.surrender(assigned.Epoch, func(error) {})
		}
		return model.PhaseStopping
	case holder && !a.holds():
		return a.stayStopped()
	case slices.Contains(assigned.Diverged, a.name):
		return a.rejoin(assigned)
	case postmaster != nil && postmaster.grant.Epoch != 0 && (postmaster.grant.Epoch != assigned.Epoch || !holder):
		a.db.stop()
		return model.PhaseStarting
	case holder && a.draining(assigned):
		return a.drain(postmaster)
	case postmaster != nil && postmaster.stopping:
		a.db.stop()
		return model.PhaseStopping
	case postmaster == nil && a.caretaker != nil && !a.caretaker.mayStart:
		a.found.Terms, a.caretaker.idle = assigned.Terms.Version, true
		return model.PhaseStopped
	case holder && postmaster == nil:
		return a.startPrimary(assigned)
	case holder:
		return a.tendPrimary(assigned, postmaster)
	case postmaster == nil:
		return a.startStandby(assigned)
	default:
		return a.tendStandby(assigned, postmaster)
	}
}

func (a *agent) stayStopped() model.Phase {
	if a.db.stop(); a.db.log != nil {
		a.found.Position.Timeline, a.found.Shutdown = a.db.log.end.Timeline, a.db.shutdown
	}
	return model.PhaseStopped
}

// start leaves a second between two starts.
func (a *agent) start(grant guard.Grant, timeline wal.Timeline) model.Phase {
	if a.has(full) {
		return model.PhaseFailed
	}
	if a.now-a.started >= time.Second {
		a.started = a.now
		a.configure(a.db.start(grant, timeline))
	}
	return model.PhaseStarting
}

func (a *agent) configure(postmaster *postmaster) {
	assigned := &a.disk.assignment
	postmaster.awaited = assigned.Sync.Node
	postmaster.waits = postmaster.awaited != "" || assigned.Database.Durability == model.SyncStrict
	postmaster.release()
	upstream := a.world.host(cmp.Or(assigned.Source, assigned.Holder))
	if upstream == a.host {
		upstream = nil
	}
	if postmaster.upstream != upstream {
		postmaster.upstream, postmaster.streamed = upstream, 0
	}
}

// fetch takes the holder's log, by a clone or a rewind, unless something comes in between.
func (a *agent) fetch(assigned *model.Assignment, done func()) {
	epoch, from := assigned.Epoch, a.world.host(assigned.Holder)
	serving := func() bool {
		postmaster := from.db.running()
		return postmaster != nil && postmaster.writable && a.connected(from) && !a.has(full)
	}
	if a.busy == epoch || !serving() {
		return
	}
	a.busy = epoch
	a.after(a.between(200*ms, time.Second), func() {
		if a.busy == epoch {
			a.busy = 0
		}
		if a.disk.assignment.Epoch == epoch && serving() && a.db.running() == nil {
			a.checkReplacement(a.host, from)
			a.db.log, a.db.shutdown = from.db.log, 0
			done()
			a.wake()
		}
	})
}

func (a *agent) rejoin(assigned *model.Assignment) model.Phase {
	switch a.db.stop(); {
	case a.db.log == nil:
	case a.db.rewoundTo == assigned.Lineage.Current():
		a.found.Rejoined = true
	default:
		if assigned.Revoked < assigned.Epoch && assigned.Source == "" && assigned.Writing && !assigned.Paused {
			a.fetch(assigned, func() { a.db.rewoundTo = a.db.log.end.Timeline })
		}
		if a.busy != assigned.Epoch {
			return a.stayStopped()
		}
	}
	return model.PhaseRejoining
}

func (a *agent) startStandby(assigned *model.Assignment) model.Phase {
	a.heartbeat, a.heard, a.db.rewoundTo = time.Time{}, 0, 0
	switch {
	case a.db.log != nil:
		return a.start(guard.Grant{Deadline: fencing.Forever}, 0)
	case !assigned.Writing:
		return model.PhaseWaiting
	}
	a.fetch(assigned, func() {})
	return model.PhaseCloning
}

func (a *agent) tendStandby(assigned *model.Assignment, postmaster *postmaster) model.Phase {
	// The settings are read after the look, as in the real one.
	defer a.configure(postmaster)
	if !postmaster.ready {
		return model.PhaseStarting
	}
	replayed := postmaster.replayed
	if !replayed.heartbeat.Equal(a.heartbeat) && !a.heartbeat.IsZero() {
		a.heard = a.now
	}
	a.heartbeat = replayed.heartbeat
	a.found.Position, a.found.Replayed, a.found.CaughtUp = a.db.log.end, replayed.end.LSN, replayed.heartbeat
	a.found.Streaming = postmaster.streams()
	a.found.Settled = assigned.Source == a.name && postmaster.upstream == nil && replayed == a.db.log
	return model.PhaseStandby
}
