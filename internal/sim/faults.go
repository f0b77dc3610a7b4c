package sim

import (
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/state"
)

// weather is a schedule's faults. Each schedule has only some kinds, since many
// bugs need a few that come often, and others would hide them.
type weather struct {
	kinds []fault
	// ambush is the percentage of a move's turning points that a fault follows at once, and left bounds those.
	ambush, left int
	// calm is when the last fault ends.
	calm     time.Duration
	dataLost bool
	// shapes are those that have been proposed, by their words, and shape the committed one.
	shapes map[string]shape
	shape  shape
}

type fault struct {
	name   string
	strike func(w *world, victim *host)
}

var faults = []fault{
	{"loses power", ail(off)},
	{"is frozen", ail(frozen)},
	{"has its server or agent killed", ail(killed)},
	{"has its server or agent paused", ail(paused)},
	{"is slow", ail(slow)},
	{"loses packets", ail(lossy)},
	{"has a full disk", ail(full)},
	{"restarts its server or agent", func(_ *world, h *host) { h.endProcess(); h.adjust() }},
	{"has PostgreSQL crash", func(_ *world, h *host) { h.db.stop() }},
	{"loses its state directory", (*world).loseState},
	{"loses all its disks", (*world).loseData},
	{"loses power with its region", withRegion(off)},
	{"is frozen with its region", withRegion(frozen)},
	{"is cut off", cutOff(func(h, other *host) bool { return other == h })},
	{"is cut off with its region", cutOff(func(h, other *host) bool { return other.region == h.region })},
	{"is cut off with the nodes", cutOff(func(h, other *host) bool { return other == h || !other.isServer })},
	{"is cut off with some others", cutOff(func(h, other *host) bool { return other == h || h.chance(30) })},
	{"loses some links", (*world).cutLinks},
	{"sees the leader resign", func(w *world, _ *host) {
		if w.raft.leader != nil {
			w.raft.leader.stepDown()
		}
	}},
	{"is left: a person fails over", (*world).failOver},
	{"is left: a person switches over", (*world).switchOver},
	{"sees a person abort or retry the run", (*world).interfere},
	{"sees a person pause or resume", (*world).pause},
	{"sees the topology change", func(w *world, _ *host) { w.apply(w.changed(w.weather.shape)) }},
}

func (w *world) planFaults() {
	for len(w.weather.kinds) == 0 {
		share := pick(w, 15, 30, 60)
		w.weather.kinds = slices.DeleteFunc(slices.Clone(faults), func(fault) bool { return !w.chance(share) })
	}
	// Most clusters are protected by the first fault, and some are still forming.
	first := pick(w, time.Second, 4*time.Second, 4*time.Second, 4*time.Second)
	w.weather.calm = first + w.between(3, 7)*w.weather.shape.lease
	w.weather.ambush, w.weather.left = pick(w, 0, 30, 60), 8
	for range 2 + w.random.IntN(10) {
		w.later(w.between(first, w.weather.calm), w.strike)
	}
	w.later(w.weather.calm, func() {
		w.tell("", "the faults stop")
		w.attend(0)
	})
}

func (w *world) strike() {
	if w.now >= w.weather.calm {
		return
	}
	kind, victim := pick(w, w.weather.kinds...), w.victim()
	w.tell(victim.name, "!! %s", kind.name)
	w.counts["faults"]++
	kind.strike(w, victim)
}

// victim favours the holder and the leader.
func (w *world) victim() *host {
	topology := w.committed().Topology
	name := pick(w, slices.Concat(topology.ServerNames(), topology.Services[service].NodeNames())...)
	if holder := w.judge.service.Holder; holder != "" && w.chance(40) {
		name = holder
	} else if w.raft.leader != nil && w.chance(20) {
		name = w.raft.leader.name
	}
	return w.host(name)
}

// noteCommit tells the events that an entry has added, and may answer it with a fault.
func (w *world) noteCommit(before, after *state.State, command state.Command) {
	for _, event := range after.Events[len(before.Events):] {
		w.tell("raft", "%s", event.Message)
	}
	switch command := command.(type) {
	case state.SetTopology:
		w.weather.shape = w.weather.shapes[command.Changes[0]]
		w.counts["topologies"]++
	case state.Grant:
		w.counts[map[bool]string{true: "rollbacks", false: "promotions"}[command.Run == 0]]++
	case state.StartRun, state.Drain, state.Revoke, state.Fence, state.Gather, state.FirstWrite, state.ChangeTerms, state.SetSync:
	default:
		return
	}
	if after.Services[service].Noted != "" && w.weather.left > 0 && w.chance(w.weather.ambush) {
		w.weather.left--
		w.later(w.between(0, pick(w, ms, 100*ms, w.weather.shape.lease)), w.strike)
	}
}

// forAWhile makes a change, and takes it back by the time that the faults stop.
func (w *world) forAWhile(who config.MemberName, change func(by int)) {
	change(1)
	lease := w.weather.shape.lease
	w.later(min(w.between(0, pick(w, lease/2, 2*lease, 3*lease, 10*lease)), w.weather.calm-w.now-1), func() {
		w.tell(who, "recovers")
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
	others := slices.DeleteFunc(slices.Clone(w.hosts), func(*host) bool { return w.chance(50) })
	w.tell(victim.name, "   to %s", names(others))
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
	var all []config.MemberName
	for _, h := range hosts {
		all = append(all, h.name)
	}
	return state.List(all)
}

// loseState spares a server while another has no log, since Raft promises nothing then.
func (w *world) loseState(h *host) {
	if h.isServer && slices.ContainsFunc(w.raft.voters, func(name config.MemberName) bool { return !w.host(name).disk.hasLog }) {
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
	copies := slices.DeleteFunc(w.committed().Topology.Services[service].NodeNames(), func(node config.MemberName) bool {
		return node == h.name || w.host(node).db.log == nil || (node != current.Holder && !slices.Contains(current.LatestTerms().Standbys, node))
	})
	if !h.isServer && (w.weather.dataLost || len(copies) == 0) {
		w.tell(h.name, "   is spared")
		return
	}
	h.db.stop()
	h.db, w.weather.dataLost = database{host: h}, w.weather.dataLost || !h.isServer
	w.loseState(h)
}
