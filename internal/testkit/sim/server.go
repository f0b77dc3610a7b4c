package sim

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/server"
)

// serverProcess carries a real server's messages and makes its probes.
type serverProcess struct {
	member
	leadership
	core   *server.Core
	state  *state.State
	probes []*probe
	// said is its last observation, which it sent at saidAt.
	said   api.Observation
	saidAt time.Duration
}

// probe starts afresh when its node's role changes.
type probe struct {
	probeKey
	history *detector.History
}

type probeKey struct {
	node    *host
	epoch   fencing.Epoch
	primary bool
	lease   time.Duration
}

func (h *host) startServer() {
	s := &serverProcess{member: member{process: process{host: h, member: true}}}
	h.catchUp()
	h.server, s.core = s, server.NewCore(h.name, service, s)
	// It has only its last snapshot, until a leader says what else is committed.
	h.disk.applied = max(0, h.disk.applied-h.random.IntN(8))
	s.state = h.raft.log[h.disk.applied]
	s.core.Publish(s.state)
	s.join(model.RoleServer, func(api.Admission) { h.disk.hasLog = true }, func() {
		s.core.Join(s.grantor)
		s.act()
		s.every(100*ms, s.observe)
	})
}

// follow applies the log up to an index.
func (s *serverProcess) follow(index int) {
	if index <= s.disk.applied {
		return
	}
	before := s.state
	s.disk.applied, s.state = index, s.raft.log[index]
	s.change(func() { s.core.Publish(s.state) })
	if s.state.Service(service).Version != before.Service(service).Version {
		s.act()
		for _, h := range s.hosts {
			s.assign(h)
		}
	}
}

// act brings the grantor and the probes in step with the state.
func (s *serverProcess) act() {
	if s.grantor != nil {
		s.core.Direct()
		s.save()
		s.keepProbes()
	}
}

// assign answers an agent that waits for a newer assignment.
func (s *serverProcess) assign(to *host) {
	if to.agent == nil || !to.reaches(s.host) {
		return
	}
	if poll, waits := to.agent.polls[s.name]; waits && s.state.Service(service).Version > poll.after {
		if next, ok := s.state.Assignment(to.name); ok {
			assigned := &api.Assigned{Assignment: next, Underway: s.underway()}
			s.send(&to.agent.process, func() { poll.answer(assigned, nil) })
		}
	}
}

func (s *serverProcess) underway() model.Underway {
	run, _ := s.state.ActiveRun(service)
	return model.Underway{Index: s.state.Index, Run: run.ID}
}

func (s *serverProcess) keepProbes() {
	spec, current := s.state.Topology.Services[service], s.state.Service(service)
	var kept []*probe
	for _, node := range spec.NodeNames() {
		key := probeKey{node: s.world.host(node), lease: spec.Failover.Lease.Std()}
		wanted := slices.Contains(current.LatestTerms().Standbys, node)
		if node == current.Holder {
			key.epoch, key.primary, wanted = current.Epoch, current.Writing, current.Epoch > 1 || current.Writing
		}
		if at := slices.IndexFunc(s.probes, func(p *probe) bool { return p.probeKey == key }); wanted && at >= 0 {
			kept = append(kept, s.probes[at])
		} else if wanted {
			p := &probe{key, detector.NewHistory(s.wall(), key.lease, spec.Failover.SlowAfter.Std())}
			kept = append(kept, p)
			s.after(0, func() { s.call(p) })
		}
	}
	s.probes = kept
}

var errProbe = errors.New("no answer")

func (s *serverProcess) call(p *probe) {
	if !slices.Contains(s.probes, p) {
		return
	}
	began, took, err := s.wall(), 3*s.delay(p.node), errProbe
	if postmaster := p.node.db.running(); !s.connected(p.node) || !s.passes(p.node) || took > p.lease {
		took = p.lease
	} else if postmaster != nil && postmaster.accepts() && (postmaster.writable || !p.primary) {
		err = nil
	}
	s.after(took, func() { p.history.Record(began, s.wall(), err) })
	s.after(p.lease/5, func() { s.call(p) })
}

func (s *serverProcess) observe() {
	if _, listed := s.state.Topology.Servers[s.name]; !listed {
		return
	}
	vote, said := s.core.Vote(), s.said.Votes[service]
	for _, p := range s.probes {
		if vote.Databases == nil {
			vote.Databases = map[model.MemberName]detector.Health{}
		}
		vote.Databases[p.node.name] = p.history.Vote(s.wall())
	}
	same := s.said.Leading == s.leads() && said.Epoch == vote.Epoch && said.Lapsed == vote.Lapsed &&
		maps.Equal(said.Databases, vote.Databases)
	if same && s.now-s.saidAt < api.PushEvery {
		return
	}
	observation := api.Observation{
		Incarnation: s.incarnation, Leading: s.leads(), Index: s.state.Index, Votes: map[model.ServiceName]model.Vote{service: vote},
	}
	s.said, s.saidAt = observation, s.now
	for _, h := range s.hosts {
		if _, listed := s.state.Topology.Servers[h.name]; listed && h.server != nil {
			other := h.server
			s.send(&other.process, func() { other.change(func() { other.core.Observed(s.name, observation) }) })
		}
	}
}
