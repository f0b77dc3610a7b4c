package sim

import (
	"context"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/node"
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

// shutDown stops the agent, gives its caretaker a moment to move the service, and turns the host off.
func (w *world) shutDown(h *host) {
	h.ailing[stopped]++
	if h.adjust(); h.agent != nil && h.agent.caretaker != nil && !watch.Closed(h.agent.hurry) {
		close(h.agent.hurry)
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
