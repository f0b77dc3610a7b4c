package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/state"
)

// weather is a schedule's faults. Each schedule has only some kinds, since many
// bugs need a few that come often, and others would hide them.
type weather struct {
	kinds []Fault
	// ambush is the percentage of a move's turning points that a fault follows at once, and left bounds those.
	ambush, left int
	// calm is when the last fault ends.
	calm     time.Duration
	dataLost bool
	// ongoing counts the faults that have yet to end, and over is set once no more may begin.
	ongoing int
	over    bool
	// shapes are those that have been proposed, by their words, and shape the committed one.
	shapes map[string]shape
	shape  shape
}

func (w *world) planFaults() {
	for w.weather.kinds = w.Only; len(w.weather.kinds) == 0; {
		share := pick(w, 10, 20, 50)
		w.weather.kinds = slices.DeleteFunc(slices.Sorted(maps.Keys(faults())), func(Fault) bool { return !w.chance(share) })
	}
	// Most clusters are protected by the first fault, and some are still forming.
	first := pick(w, time.Second, 4*time.Second, 4*time.Second, 4*time.Second)
	w.weather.calm = first + w.between(3*w.weather.shape.lease, 7*w.weather.shape.lease)
	w.weather.ambush, w.weather.left = pick(w, 0, 30, 60), 8
	for range 2 + w.random.IntN(10) {
		w.soon(w.between(first, w.weather.calm), w.strike)
	}
	w.later(w.weather.calm, func() {
		w.tell("", "the faults stop")
		w.attend(0)
	})
}

// soon does something later, unless the faults have stopped by then.
func (w *world) soon(after time.Duration, do func()) {
	if w.now+after < w.weather.calm {
		w.later(after, func() {
			if !w.weather.over {
				do()
			}
		})
	}
}

// once does something shortly after a condition has come to hold, unless the faults have stopped by then.
func (w *world) once(holds func() bool, do func()) {
	if holds() {
		w.soon(w.between(0, 20*ms), do)
	} else {
		w.soon(5*ms, func() { w.once(holds, do) })
	}
}

func (w *world) strike() {
	kind, victim := pick(w, w.weather.kinds...), w.victim()
	w.tell(victim.name, "!! %s", kind)
	w.counts["faults"]++
	faults()[kind](w, victim)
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
func (w *world) noteCommit(before, after *state.State, command commands.Command) {
	for _, event := range after.Events[len(before.Events):] {
		w.tell("raft", "%s", event.Message)
	}
	switch command := command.(type) {
	case commands.SetTopology:
		w.weather.shape = w.weather.shapes[command.Changes[0]]
		w.counts["topologies"]++
	case commands.Grant:
		w.counts[map[bool]string{true: "rollbacks", false: "promotions"}[command.Run == 0]]++
	case commands.SuspendLease:
		w.counts["suspended leases"]++
	case commands.Fence:
		if command.Proof.Assumed {
			w.counts["proofs that rest on a person's word"]++
		}
	case commands.StartRun:
		if command.Run.Intent.Handover {
			w.counts["handovers"]++
		}
	case commands.Drain, commands.Revoke, commands.FollowDonor, commands.FirstWrite, commands.ChangeTerms, commands.SetSync:
	default:
		return
	}
	if after.Service(service).Noted != "" && w.weather.left > 0 && w.chance(w.weather.ambush) {
		w.weather.left--
		w.soon(w.between(0, pick(w, ms, 100*ms, w.weather.shape.lease)), w.strike)
	}
}
