package sim

import (
	"context"
	"time"

	"github.com/failoverd/failoverd/internal/agent/node"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// dismissAgent ends an agent. A holder's leaves a caretaker if it was asked to end, or during a pause.
func (h *host) dismissAgent() {
	a := h.agent
	if a == nil {
		return
	} else if a.caretaker != nil && (!h.has(killed) || h.disk.assignment.Paused) {
		a.resume()
		return
	}
	h.endProcess()
	if a.node != nil && (!h.has(killed) || h.disk.assignment.Paused) && a.needsCaretaker() {
		h.tell(h.name, "leaves a caretaker")
		hurry := make(chan struct{})
		h.startNode(&node.Caretaker{Began: h.wall(), Hurry: hurry}, hurry)
	}
}

func (a *agent) needsCaretaker() bool {
	return node.NeedsCaretaker(context.Background(), a.name, a.disk.assignment, guardModel{a})
}

// caretakerEnds comes when its loops have. Like the real process, it begins again if a lease has come back meanwhile.
func (a *agent) caretakerEnds() {
	if a.endProcess(); a.caretaker.Untimed && a.needsCaretaker() {
		a.startNode(&node.Caretaker{Began: a.caretaker.Began, Hurry: a.hurry}, a.hurry)
	} else {
		a.tell(a.name, "has no caretaker any more")
	}
}

// stopAgentUntil has a host's agent stopped for some time, and for no longer than the faults last.
func (w *world) stopAgentUntil(h *host, span time.Duration, then func()) {
	h.ailing[stopped]++
	w.weather.ongoing++
	h.adjust()
	w.later(min(span, (w.weather.calm-w.now)*3/4), func() {
		h.ailing[stopped]--
		w.weather.ongoing--
		then()
		h.adjust()
	})
}

// shutDown stops the agent, gives its caretaker a moment to move the service, and turns the host off.
func (w *world) shutDown(h *host) {
	w.stopAgentUntil(h, w.between(0, 3*time.Second), func() { ail(off)(w, h) })
	if a := h.agent; a != nil && a.caretaker != nil && !watch.Closed(a.hurry) {
		close(a.hurry)
	}
}

func (w *world) leaveInPause(*host) {
	if holder := w.host(w.judge.service.Holder); holder != nil {
		w.command("pauses", commands.Pause{Service: service, Paused: true})
		w.soon(w.between(0, 500*ms), func() { ail(pick(w, stopped, stopped, killed))(w, holder) })
	}
}

// returnCutOff has an agent come back to a suspended lease, and be failed over as it takes the lease up again.
func (w *world) returnCutOff(*host) {
	holder := w.host(w.judge.service.Holder)
	if holder == nil {
		return
	}
	w.command("pauses", commands.Pause{Service: service, Paused: true})
	w.stopAgentUntil(holder, 3*time.Second, func() {
		old := w.judge.service.LatestTerms().Version
		w.once(func() bool { return holder.disk.assignment.Terms.Version > old }, func() { w.leaveCutOff(holder) })
	})
}

// vouchInPause has a person turn off a primary whose lease is suspended.
func (w *world) vouchInPause(*host) {
	if holder := w.host(w.judge.service.Holder); holder != nil {
		w.command("pauses", commands.Pause{Service: service, Paused: true})
		w.stopAgentUntil(holder, w.between(3*time.Second, 6*time.Second), func() { w.vouchForHolder(holder) })
	}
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
