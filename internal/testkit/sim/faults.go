package sim

import (
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// Fault is what befalls a host, as the story tells it.
type Fault string

// These are named where a planted bug needs them.
const (
	restartsWithMost    Fault = "restarts, like most servers and agents"
	fades               Fault = "grows slow, and then is cut off"
	isLeftCutOff        Fault = "sees the primary cut off, and a person fail over at once"
	switchesOver        Fault = "sees a person switch over"
	isInterrupted       Fault = "sees a person abort or retry the run"
	isPutBack           Fault = "sees the primary's data put back from an old copy"
	losesLinks          Fault = "loses some links"
	isPaused            Fault = "sees a person pause or resume"
	stopsAgent          Fault = "has its server or agent stopped"
	shutsDown           Fault = "shuts down"
	isLeftInPause       Fault = "sees a person pause, and stop the primary's agent"
	isVouchedForInPause Fault = "sees a person pause, stop the primary's agent, turn its host off and fail over"
	forgetsFence        Fault = "sees the primary fenced while cut off, and its standbys then lose their state directories"
	returnsCutOff       Fault = "sees the primary's agent stopped in a pause, and cut off as it returns"
)

func faults() map[Fault]func(w *world, victim *host) {
	return map[Fault]func(*world, *host){
		"loses power":                    ail(off),
		"is frozen":                      ail(frozen),
		"has its server or agent killed": ail(killed),
		"has its server or agent paused": ail(paused),
		stopsAgent:                       ail(stopped),
		shutsDown:                        (*world).shutDown,
		isLeftInPause:                    (*world).leaveInPause,
		"sees a person turn the primary off, and fail over on their word": (*world).vouchForHolder,
		isVouchedForInPause:            (*world).vouchInPause,
		forgetsFence:                   (*world).forgetFence,
		returnsCutOff:                  (*world).returnCutOff,
		"is slow":                      ail(slow),
		"loses packets":                ail(lossy),
		"has a full disk":              ail(full),
		"restarts its server or agent": func(_ *world, h *host) { h.restart() },
		restartsWithMost:               (*world).restartMost,
		"has PostgreSQL crash":         func(_ *world, h *host) { h.db.stop() },
		"loses its state directory, and is cut off from the servers": (*world).returnEmpty,
		"loses its state directory":                                  (*world).loseState,
		"loses all its disks":                                        (*world).loseData,
		"loses power with its region":                                withRegion(off),
		"is frozen with its region":                                  withRegion(frozen),
		"is cut off":                                                 cutOff(alone),
		"is cut off with its region":                                 cutOff(sameRegion),
		"is cut off with the standbys":                               cutOff(standbys),
		"is cut off with some others":                                cutOff(some),
		losesLinks:                                                   (*world).cutLinks,
		fades:                                                        (*world).fade,
		"sees the leader resign":                                     (*world).resign,
		"sees a person fail over":                                    (*world).failOver,
		isLeftCutOff:                                                 (*world).leaveCutOff,
		switchesOver:                                                 (*world).switchOver,
		isInterrupted:                                                (*world).interfere,
		isPutBack:                                                    (*world).putBack,
		isPaused:                                                     (*world).pause,
		"sees the topology change":                                   func(w *world, _ *host) { w.apply(w.changed(w.weather.shape)) },
	}
}

func alone(victim, other *host) bool      { return other == victim }
func sameRegion(victim, other *host) bool { return other.region == victim.region }
func some(victim, other *host) bool       { return other == victim || victim.chance(30) }

func standbys(victim, other *host) bool {
	return other == victim || slices.Contains(victim.judge.service.LatestTerms().Standbys, other.name)
}

// forAWhile makes a change, and takes it back by the time that the faults stop.
func (w *world) forAWhile(who model.MemberName, change func(by int)) {
	change(1)
	w.weather.ongoing++
	lease := w.weather.shape.lease
	w.later(min(w.between(0, pick(w, lease/2, 2*lease, 3*lease, 10*lease)), w.weather.calm-w.now-1), func() {
		w.tell(who, "recovers")
		w.weather.ongoing--
		change(-1)
	})
}

func ail(a ailment) func(*world, *host) {
	return func(w *world, h *host) { w.forAWhile(h.name, func(by int) { h.ailing[a] += by; h.adjust() }) }
}

func withRegion(a ailment) func(*world, *host) {
	return func(w *world, victim *host) {
		w.forAWhile(victim.name, func(by int) {
			for _, h := range w.hosts {
				if h.region == victim.region {
					h.ailing[a] += by
					h.adjust()
				}
			}
		})
	}
}

// cutOff parts some hosts from the rest, in one direction or both.
func cutOff(beside func(victim, other *host) bool) func(*world, *host) {
	return func(w *world, victim *host) {
		side := slices.DeleteFunc(slices.Clone(w.hosts), func(other *host) bool { return !beside(victim, other) })
		way := pick(w, "both ways", "both ways", "both ways", "inwards", "outwards")
		w.tell(victim.name, "   %s: %s", way, names(side))
		w.cut(victim, func(from, to *host) bool {
			leaves, enters := slices.Contains(side, from), slices.Contains(side, to)
			return leaves != enters && (way != "inwards" || enters) && (way != "outwards" || leaves)
		})
	}
}

func (w *world) cutLinks(victim *host) {
	w.cutFrom(victim, slices.DeleteFunc(slices.Clone(w.hosts), func(*host) bool { return w.chance(50) }))
}

func (w *world) cutFrom(victim *host, others []*host) {
	w.tell(victim.name, "   from %s", names(others))
	w.cut(victim, func(from, to *host) bool {
		return (from == victim && slices.Contains(others, to)) || (to == victim && slices.Contains(others, from))
	})
}

func (w *world) cut(victim *host, stops func(from, to *host) bool) {
	w.forAWhile(victim.name, func(by int) {
		for _, from := range w.hosts {
			for _, to := range w.hosts {
				if stops(from, to) {
					from.cut[to] += by
				}
			}
		}
	})
}

func names(hosts []*host) string {
	var all []model.MemberName
	for _, h := range hosts {
		all = append(all, h.name)
	}
	return state.List(all)
}

// loseState spares a server while another has no log, since Raft promises nothing then.
func (w *world) loseState(h *host) {
	if h.isServer && slices.ContainsFunc(w.raft.voters, func(name model.MemberName) bool { return !w.host(name).disk.hasLog }) {
		w.tell(h.name, "   is spared")
		return
	}
	h.endProcess()
	h.disk = h.emptied()
	h.adjust()
}

// loseData takes one copy of the database in a schedule, and never the only one.
func (w *world) loseData(h *host) {
	current := w.judge.service
	copies := slices.DeleteFunc(w.committed().Topology.Services[service].NodeNames(), func(node model.MemberName) bool {
		return node == h.name || w.host(node).db.log == nil ||
			(node != current.Holder && !slices.Contains(current.LatestTerms().Standbys, node))
	})
	if !h.isServer && (w.weather.dataLost || len(copies) == 0) {
		w.tell(h.name, "   is spared")
		return
	}
	h.db.stop()
	h.db, w.weather.dataLost = database{host: h}, w.weather.dataLost || !h.isServer
	w.loseState(h)
}

// putBack gives the primary an old copy of its data. Only a standby that answers can
// show that, so it needs a cluster in which nothing else is wrong, and is the last fault.
func (w *world) putBack(*host) {
	holder := w.host(w.judge.service.Holder)
	if _, moving := w.committed().ActiveRun(service); holder == nil || moving || w.weather.ongoing > 0 || len(w.raft.pending) > 0 {
		return
	}
	var witnessed wal.LSN
	for _, name := range holder.disk.assignment.Terms.Standbys {
		if a := w.host(name).agent; a != nil && a.node != nil && slices.Contains(w.judge.service.LatestTerms().Standbys, name) {
			if found := a.node.Reconciler.Findings.Get(); found.Streaming && found.Position.Timeline == w.judge.service.Lineage.Current() {
				witnessed = max(witnessed, found.Replayed)
			}
		}
	}
	if p := holder.db.running(); p == nil || !p.writable || witnessed < 2 {
		return
	}
	holder.db.stop()
	holder.db.log = holder.db.log.upTo(witnessed - 1 - wal.LSN(w.random.IntN(min(int(witnessed)-1, 20))))
	w.tell(holder.name, "   to %s", holder.db.log.end)
	w.counts["data put back from an old copy"]++
	if w.weather.over = true; w.chance(50) {
		holder.restart()
	}
}

func (h *host) restart() {
	h.endProcess()
	h.adjust()
}

func (w *world) restartMost(victim *host) {
	most := slices.DeleteFunc(slices.Clone(w.hosts), func(h *host) bool { return h != victim && w.chance(30) })
	w.tell(victim.name, "   with %s", names(most))
	for _, h := range most {
		h.restart()
	}
}

func (w *world) resign(*host) {
	if w.raft.leader != nil {
		w.raft.leader.stepDown()
	}
}

func (w *world) fade(h *host) {
	ail(slow)(w, h)
	w.soon(w.between(0, 2*time.Second), func() { cutOff(alone)(w, h) })
}

// leaveCutOff revokes a lease that still runs, with a holder that may not hear of it.
func (w *world) leaveCutOff(*host) {
	holder := w.host(w.judge.service.Holder)
	if holder == nil {
		return
	}
	pick(w, cutOff(alone), cutOff(sameRegion), cutOff(standbys), (*world).cutServers)(w, holder)
	w.soon(w.between(0, 100*ms), func() { w.failOver(holder) })
}

func (w *world) cutServers(victim *host) {
	w.cutFrom(victim, slices.DeleteFunc(slices.Clone(w.hosts), func(h *host) bool { return !h.isServer }))
}

func (w *world) returnEmpty(h *host) {
	w.cutServers(h)
	w.loseState(h)
}

// forgetFence has the standbys lose their revocations while the old holder, which has heard of none, can still ask them for a lease.
func (w *world) forgetFence(*host) {
	old := w.judge.service
	if old.Holder == "" {
		return
	}
	w.cutServers(w.host(old.Holder))
	w.failOver(nil)
	w.once(func() bool { return w.judge.service.Proof != nil || w.judge.service.Epoch > old.Epoch }, func() {
		for _, name := range old.LatestTerms().Standbys {
			w.returnEmpty(w.host(name))
		}
	})
}
