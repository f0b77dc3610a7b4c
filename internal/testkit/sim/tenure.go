package sim

import (
	"errors"
	"slices"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/peer/lease"
)

// tenure is a node's right to write.
type tenure struct {
	// fit is the epoch for which its data was found good, and abandoned the highest that it no longer uses.
	fit, abandoned fencing.Epoch
	grant          guard.Grant
	renewers       []*renewer
	// stamp holds still while stopped is set.
	stamp   time.Time
	stopped bool
}

// renewer keeps the lease under one version of the terms.
type renewer struct {
	*fencing.Holder
	epoch fencing.Epoch
	terms fencing.Terms
}

func (a *agent) lastRunning() time.Time {
	if !a.stopped {
		a.stamp = a.wall()
	}
	return a.stamp
}

func (a *agent) setStopped(stopped bool) { a.stamp, a.stopped = a.lastRunning(), stopped }

func (a *agent) holds() bool {
	assigned := &a.disk.assignment
	return assigned.Holder == a.name && assigned.Incarnation == a.incarnation && assigned.Epoch > max(assigned.Revoked, a.abandoned)
}

func (a *agent) setFit(epoch fencing.Epoch) {
	if a.fit != epoch {
		a.fit = epoch
		a.keepRenewing()
	}
}

// leased returns a grant that is good enough to begin writing under.
func (a *agent) leased() (guard.Grant, bool) {
	assigned := &a.disk.assignment
	if a.Bug == PromoteUnleased && !assigned.Established() && assigned.Terms.Leased() {
		return guard.Grant{Epoch: assigned.Epoch, Terms: assigned.Terms.Version, Deadline: a.Now().Add(assigned.Terms.Lease)}, true
	}
	if assigned.Terms.Suspended && a.Bug != StartSuspended {
		return a.grant, false
	}
	return a.grant, a.holds() && a.grant.Epoch == assigned.Epoch && a.grant.Terms == assigned.Terms.Version && a.grant.Deadline > a.Now().Add(assigned.Terms.Lease/4)
}

// keepRenewing renews earlier terms too, until the latest have given a lease.
func (a *agent) keepRenewing() {
	assigned := &a.disk.assignment
	wanted := a.holds() && a.fit == assigned.Epoch
	a.renewers = slices.DeleteFunc(a.renewers, func(r *renewer) bool {
		over := !wanted || r.epoch != assigned.Epoch || (a.grant.Epoch == r.epoch && a.grant.Terms > r.terms.Version)
		if over && a.Bug != LateReply {
			r.Surrender()
		}
		return over
	})
	keeps := assigned.Terms.Suspended && a.caretaker == nil && a.grant.Epoch == assigned.Epoch && a.grant.Terms < assigned.Terms.Version
	if wanted && !keeps && !slices.ContainsFunc(a.renewers, func(r *renewer) bool { return r.terms.Version == assigned.Terms.Version }) {
		r := &renewer{fencing.NewHolder(assigned.Terms), assigned.Epoch, assigned.Terms}
		a.renewers = append(a.renewers, r)
		a.after(0, func() { a.renew(r, 25*ms) })
	}
}

func (a *agent) renew(r *renewer, wait time.Duration) {
	if !slices.Contains(a.renewers, r) {
		return
	} else if !r.terms.Leased() {
		a.extend(r, r.Deadline())
		return
	}
	began := a.Now()
	renewal := r.Begin(began)
	request := lease.Request{
		Formation: a.disk.member.Formation, Service: service, Epoch: r.epoch, Lease: r.terms.Lease,
		Remaining: max(0, r.Deadline().Sub(began)), Progress: lease.Progress{Stamp: a.lastRunning()},
	}
	for _, name := range r.terms.Grantors() {
		m := a.world.host(name).running()
		if m == nil || m.grantor == nil {
			continue
		}
		promised := func() {
			if !renewal.Promised(name) {
				return
			} else if a.Bug == FromReply {
				a.extend(r, r.Deadline().Add(a.Now().Sub(began)))
			} else {
				a.extend(r, r.Deadline())
			}
		}
		a.send(&m.process, func() {
			if m.grantor.Promise(a.name, request) {
				m.send(&a.process, promised)
			}
		})
	}
	interval := r.terms.Lease / fencing.RenewalsPerLease
	if request.Remaining > 0 {
		wait = interval
	}
	a.after(wait, func() { a.renew(r, min(2*wait, interval)) })
}

func (a *agent) extend(r *renewer, deadline fencing.Instant) {
	old := a.grant
	if r.terms.Version < old.Terms {
		return
	}
	a.grant = guard.Grant{Epoch: r.epoch, Terms: r.terms.Version, Deadline: deadline}
	if postmaster := a.db.running(); postmaster != nil && r.epoch > a.abandoned {
		postmaster.arm(a.grant)
	} else if postmaster == nil && r.epoch <= a.disk.gaveUp && a.db.log != nil {
		// Only with [LateReply] does a renewal outlive a surrender.
		a.db.start(a.grant, a.db.log.end.Timeline)
	}
	if r.terms.Version > old.Terms || old.Deadline < a.Now() {
		a.keepRenewing()
		a.wake()
	}
}

// surrender lets PostgreSQL stop cleanly for a while, and ends once the epoch is given up on disk.
func (a *agent) surrender(epoch fencing.Epoch, done func(error)) {
	if a.disk.gaveUp < epoch && a.disk.assignment.Epoch <= epoch {
		a.abandoned = max(a.abandoned, epoch)
		a.keepRenewing()
		if postmaster := a.db.running(); postmaster != nil && a.disk.assignment.Draining == 0 {
			postmaster.shutDown()
		}
	}
	a.giveUp(epoch, a.now, done)
}

func (a *agent) giveUp(epoch fencing.Epoch, began time.Duration, done func(error)) {
	switch assigned := &a.disk.assignment; {
	case a.disk.gaveUp >= epoch:
		done(nil)
	case assigned.Epoch > epoch:
		done(errors.New("it is in a later epoch"))
	case a.db.running() != nil && assigned.Draining == 0 && a.now-began < 2*time.Second:
		a.after(50*ms, func() { a.giveUp(epoch, began, done) })
	case a.has(full):
		done(errFull)
	default:
		a.db.stop()
		a.setStopped(true)
		a.disk.gaveUp = epoch
		a.tell(a.name, "gives up epoch %d", epoch)
		a.wake()
		done(nil)
	}
}

var errFull = errors.New("the disk is full")
