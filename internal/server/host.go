package server

import (
	"context"
	"maps"
	"slices"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/metrics"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
)

// Host is what a server needs of the world to move a database: a real machine, or a simulated one.
type Host interface {
	// Now reads the clock that leases go by.
	Now() fencing.Instant
	// Propose and Voters are Raft's.
	Propose(context.Context, state.Entry) (*state.State, error)
	Voters() []model.MemberName
	Peer(model.Identity, model.Address) *api.Peer
	// Reach is told as each attempt at a step begins and ends, so that a test can strike there.
	Reach(ctx context.Context, point string)
}

func (s *server) standOn(host Host) {
	s.host, s.board.now = host, host.Now
	s.membership = make(chan struct{}, 1)
	s.agents.host, s.agents.role = host, model.RoleAgent
	s.peers.host, s.peers.role = host, model.RoleServer
	s.state.Set(new(state.State))
	s.changes.paced.Set(s.state.Get())
	s.board.owners = &s.changes.owners
	s.metrics = metrics.NewPage(s.dir.Cluster, s.measure)
	s.clock.set()
}

// machine is the real [Host].
type machine struct{ server *server }

func (machine) Now() fencing.Instant { return monotonic.Now() }

func (m machine) Propose(ctx context.Context, entry state.Entry) (*state.State, error) {
	return m.server.raft.Load().Propose(ctx, entry)
}

func (m machine) Voters() []model.MemberName {
	if raft := m.server.raft.Load(); raft != nil {
		return slices.Sorted(maps.Keys(raft.Voters()))
	}
	return nil
}

func (m machine) Peer(peer model.Identity, address model.Address) *api.Peer {
	return api.NewPeer(m.server.dir.Credentials, peer, address, nil)
}

func (machine) Reach(_ context.Context, point string) { failpoint(point) }
