package sim

import (
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// caretaker is what sets the process that keeps a stopped agent's place apart from an agent.
type caretaker struct {
	began time.Duration
	// hurried is set once the host is shutting down.
	hurried bool
	// mayStart is set while PostgreSQL is stopped by its own doing, and idle once it has found it stopped by another's.
	mayStart, idle bool
}

// dismissAgent ends an agent. A holder's leaves a caretaker if it was asked to end, or during a pause.
func (h *host) dismissAgent() {
	a := h.agent
	if a == nil {
		return
	} else if a.caretaker != nil && (!h.has(killed) || h.disk.assignment.Paused) {
		a.resume()
		return
	}
	assigned := &h.disk.assignment
	h.endProcess()
	if a.grantor != nil && assigned.Holder == h.name && (h.db.running() != nil || assigned.Draining != 0) && (!h.has(killed) || assigned.Paused) {
		h.tell(h.name, "leaves a caretaker")
		h.startAgent()
		h.agent.caretaker = &caretaker{began: h.now}
	}
}

func (a *agent) departure() model.Departure {
	switch c := a.caretaker; {
	case c == nil:
		return ""
	case c.hurried:
		return model.NodeStopping
	case a.now-c.began < a.disk.assignment.CaretakerGrace():
		return model.AgentAway
	}
	return model.AgentStopped
}

// caretakerIsDone comes after each pass.
func (a *agent) caretakerIsDone() bool {
	c, assigned, postmaster := a.caretaker, &a.disk.assignment, a.db.running()
	if c == nil {
		return false
	}
	switch phase := a.found.Phase; {
	case c.idle, phase == model.PhaseStandby, assigned.Holder != a.name && phase != model.PhaseStarting:
		return true
	case phase == model.PhaseStopping, phase == model.PhaseStopped:
		c.mayStart = true
	case phase == model.PhasePrimary:
		c.mayStart = false
		if a.Bug == SuspendUnasked && assigned.Paused && a.departure() == model.AgentStopped {
			return postmaster.arm(guard.Grant{Epoch: assigned.Epoch, Terms: postmaster.grant.Terms, Deadline: fencing.Forever})
		}
		return assigned.Length == 0 && postmaster.grant.Deadline == fencing.Forever
	}
	return false
}

// shutDown stops the agent, gives its caretaker a moment to move the service, and turns the host off.
func (w *world) shutDown(h *host) {
	h.ailing[stopped]++
	if h.adjust(); h.agent != nil && h.agent.caretaker != nil {
		h.agent.caretaker.hurried = true
	}
	w.later(min(w.between(0, 3*time.Second), (w.weather.calm-w.now)/2), func() {
		h.ailing[stopped]--
		ail(off)(w, h)
	})
}

func (w *world) leaveInPause(*host) {
	if holder := w.host(w.judge.service.Holder); holder != nil {
		w.command("pauses", state.Pause{Service: service, Paused: true})
		w.soon(w.between(0, 500*ms), func() { ail(pick(w, stopped, stopped, killed))(w, holder) })
	}
}

// returnCutOff has an agent come back to a suspended lease, and be failed over as it takes the lease up again.
func (w *world) returnCutOff(*host) {
	holder := w.host(w.judge.service.Holder)
	if holder == nil {
		return
	}
	w.command("pauses", state.Pause{Service: service, Paused: true})
	holder.ailing[stopped]++
	holder.adjust()
	w.later(min(3*time.Second, w.weather.calm-w.now-1), func() {
		holder.ailing[stopped]--
		holder.adjust()
		w.leaveOnNewTerms(holder, w.judge.service.LatestTerms().Version)
	})
}

func (w *world) leaveOnNewTerms(holder *host, old fencing.TermsVersion) {
	if holder.disk.assignment.Terms.Version <= old {
		w.soon(5*ms, func() { w.leaveOnNewTerms(holder, old) })
		return
	}
	w.soon(w.between(0, 20*ms), func() { w.leaveCutOff(holder) })
}

// vouchForHolder may bring the host back where it hears nothing of what was done meanwhile.
func (w *world) vouchForHolder(*host) {
	if holder := w.host(w.judge.service.Holder); holder != nil {
		ail(off)(w, holder)
		if w.chance(50) {
			cutOff(alone)(w, holder)
		}
		w.vouch(model.FailoverRequest{Override: []string{"cooldown"}, AcceptDataLoss: w.chance(50)})
	}
}

// vouch fails over on a word that is true: the person first stops the holder's PostgreSQL.
func (w *world) vouch(request model.FailoverRequest) {
	w.host(w.judge.service.Holder).db.stop()
	request.AssumeFenced, request.IfEpoch = true, w.judge.service.Epoch
	w.move(state.Failover, request)
}
