package sim

import (
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
)

// agent follows the real one's loops, on the model database.
type agent struct {
	member
	tenure
	primary primary
	// caretaker is nil for an agent proper.
	caretaker *caretaker
	// found is what the last pass found.
	found model.Report
	// heard is when a standby last replayed a new heartbeat.
	heard     time.Duration
	heartbeat time.Time
	// busy is set while it clones or rewinds for this epoch.
	busy    fencing.Epoch
	started time.Duration
	// passes counts the passes, so that only the last has a next.
	passes int

	said   news
	saidAt time.Duration
}

// news is the part of a report that is sent as soon as it changes.
type news struct {
	epoch, gaveUp                                           fencing.Epoch
	phase                                                   model.Phase
	departure                                               model.Departure
	terms                                                   fencing.TermsVersion
	unfit, streaming, renewed, proven, stalled, settled, up bool
}

func (h *host) startAgent() {
	a := &agent{member: member{process: process{host: h, member: true}}, started: -time.Hour}
	h.agent = a
	a.join(model.RoleAgent, func(admission api.Admission) { h.disk.assignment = *admission.Assignment }, func() {
		a.abandoned, a.stamp = h.disk.gaveUp, h.wall()
		a.grantor.Configure(service, h.disk.assignment.Granting)
		a.wake()
	})
}

func (a *agent) accept(next model.Assignment) {
	if next.Version <= a.disk.assignment.Version {
		return
	}
	a.grantor.Configure(service, next.Granting)
	if a.save(); !a.has(full) {
		a.disk.assignment = next
		a.keepRenewing()
		a.wake()
	}
}

func (a *agent) wake() { a.passAfter(a.between(0, 5*ms)) }

func (a *agent) passAfter(d time.Duration) {
	a.passes++
	turn := a.passes
	a.after(d, func() {
		if a.passes == turn {
			a.pass()
		}
	})
}

func (a *agent) report() model.Report {
	report, assigned := a.found, &a.disk.assignment
	report.Incarnation, report.GaveUp = a.incarnation, a.disk.gaveUp
	report.Departure = a.departure()
	if assigned.Holder != a.name {
		last := a.grantor.Last(service)
		report.Stamp = last.Stamp
		report.Renewed = last.Epoch == assigned.Epoch && a.Now().Sub(last.At) < assigned.Length.Std()
		report.Hearing = a.heard != 0 && a.now-a.heard < max(2*time.Second, assigned.Length.Std()/2)
		return report
	}
	report.Stamp = a.lastRunning()
	report.JustStarted = a.primary.well != 0 && a.now-a.primary.well < assigned.Failover.Lease.Std()
	failing := report.Phase == model.PhaseStarting || report.Phase == model.PhaseFailed
	if failing && report.Unfit == "" && report.Epoch == assigned.Epoch && assigned.SystemID != "" && a.now-a.primary.troubled > assigned.Failover.RestartBudget.Std() {
		report.Unfit = "it has not stayed healthy within its restart budget"
	}
	return report
}

// push tells every server, which also gives it the chance to answer with an assignment.
func (a *agent) push() {
	r := a.report()
	latest := news{r.Epoch, r.GaveUp, r.Phase, r.Departure, r.Terms, r.Unfit != "", r.Streaming, r.Renewed, r.Sync.Proven, r.Sync.Stalled, r.Settled, r.Rejoined}
	if latest == a.said && a.now-a.saidAt < api.PushEvery {
		return
	}
	if latest.phase != a.said.phase {
		a.tell(a.name, "is %s in epoch %d", r.Phase, r.Epoch)
	}
	a.said, a.saidAt = latest, a.now
	for _, h := range a.hosts {
		if s := h.server; s != nil && a.disk.assignment.Servers[h.name] != "" {
			a.send(&s.process, func() {
				s.change(func() { s.core.Reported(a.name, r) })
				s.assign(a.host)
			})
		}
	}
}
