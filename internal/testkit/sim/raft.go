package sim

import (
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

const (
	raftTimeout   = time.Second
	raftHeartbeat = 250 * ms
)

// raft keeps Raft's guarantees and no more. There is one committed log, which each
// server has up to some point. A deposed leader may not know it, and an entry
// whose leader never heard the outcome may or may not be committed.
type raft struct {
	// log holds the state after each entry.
	log    []*state.State
	voters []model.MemberName
	// leader is of the latest term, and pending what it has appended.
	leader  *serverProcess
	pending []proposal
	// election is when the followers give up on the leader.
	election time.Duration
}

type proposal struct {
	entry  commands.Entry
	answer func(*state.State, error)
}

func (w *world) committed() *state.State { return w.raft.log[len(w.raft.log)-1] }

// form starts the servers of a first topology, with no member admitted yet.
func (w *world) form() {
	w.raft.log = []*state.State{new(state.State)}
	command, err := w.reshape(w.firstShape())
	if err == nil {
		_, err = w.commit(commands.Entry{At: w.wall(), Command: command})
	}
	if err != nil {
		w.violate(Simulation, "%v", err)
	}
	w.raft.voters = w.committed().Topology.ServerNames()
	for _, h := range w.hosts {
		h.disk.hasLog = slices.Contains(w.raft.voters, h.name)
		h.adjust()
	}
	w.later(0, w.keepRaft)
}

func (w *world) commit(entry commands.Entry) (*state.State, error) {
	before := w.committed()
	after, err := commands.Apply(before, before.Index+1, entry)
	w.raft.log = append(w.raft.log, after)
	if err == nil {
		w.checkCommit(before, after, entry.Command)
		w.noteCommit(before, after, entry.Command)
	}
	return after, err
}

// takesPart reports whether a server can vote and append.
func (h *host) takesPart() bool {
	return h.server != nil && !h.server.stalled() && h.disk.hasLog && !h.has(full)
}

func (h *host) hasQuorum() bool {
	if !h.takesPart() || !slices.Contains(h.raft.voters, h.name) {
		return false
	}
	with := 0
	for _, other := range h.hosts {
		if other.takesPart() && h.connected(other) && slices.Contains(h.raft.voters, other.name) {
			with++
		}
	}
	return with > len(h.raft.voters)/2
}

func (w *world) keepRaft() {
	r := &w.raft
	for _, h := range w.hosts {
		switch s := h.server; {
		case s == nil || !s.leads() || s.stalled():
		case s == r.leader && h.hasQuorum():
			s.heard, r.election = w.now, w.now+w.between(raftTimeout, 2*raftTimeout)
			w.changeVoter()
			s.replicate()
			s.announce()
		case w.now-s.heard > raftTimeout:
			s.stepDown()
		}
	}
	if w.now >= r.election {
		w.elect()
	}
	w.later(raftHeartbeat, w.keepRaft)
}

// changeVoter adds a server of the topology that is up, or removes one that has left it.
func (w *world) changeVoter() {
	r, wanted := &w.raft, w.committed().Topology.Servers
	for _, h := range w.hosts {
		_, in := wanted[h.name]
		if at := slices.Index(r.voters, h.name); in && at < 0 && h.takesPart() {
			r.voters = append(slices.Clip(r.voters), h.name)
			return
		} else if !in && at >= 0 && len(r.voters) > len(wanted) {
			r.voters = slices.Delete(slices.Clone(r.voters), at, at+1)
			return
		}
	}
}

func (w *world) elect() {
	r := &w.raft
	candidates := slices.DeleteFunc(slices.Clone(w.hosts), func(h *host) bool { return !h.hasQuorum() })
	if len(candidates) == 0 {
		return
	}
	for _, p := range r.pending[:w.random.IntN(len(r.pending)+1)] {
		_, _ = w.commit(p.entry) // Nobody hears the outcome.
	}
	r.leader, r.pending, r.election = pick(w, candidates...).server, nil, w.now+raftTimeout
	r.leader.stepDown()
	r.leader.heard = w.now
	r.leader.follow(len(r.log) - 1)
	r.leader.lead()
}

func (s *serverProcess) append(p proposal) {
	if r := &s.raft; s == r.leader {
		r.pending = append(r.pending, p)
		s.after(s.diskDelay()+2*s.delay(s.world.host(pick(s.world, r.voters...))), s.replicate)
	}
}

// replicate commits the oldest entry that is pending.
func (s *serverProcess) replicate() {
	r := &s.raft
	if s != r.leader || !s.leads() || len(r.pending) == 0 || !s.hasQuorum() {
		return
	}
	p := r.pending[0]
	r.pending = r.pending[1:]
	after, err := s.commit(p.entry)
	s.follow(len(r.log) - 1)
	p.answer(after, err)
	s.announce()
}

// announce tells the followers how far the log is committed.
func (s *serverProcess) announce() {
	index := s.disk.applied
	for _, h := range s.hosts {
		if follower := h.server; h.takesPart() && h.disk.applied < index && h.reaches(s.host) && slices.Contains(s.raft.voters, h.name) {
			s.send(&follower.process, func() { follower.follow(index) })
		}
	}
}
