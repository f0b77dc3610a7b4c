package server

import (
	"context"
	"maps"
	"slices"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
	"github.com/failoverd/failoverd/internal/server/failpoint"
	"github.com/failoverd/failoverd/internal/server/store"
)

// Host is what a server needs of the world to move a database: a real machine, or a simulated one.
type Host interface {
	store.Host
	Peer(model.Identity, model.Address) *api.Peer
	// Reach is told as each attempt at a step begins and ends, so that a test can strike there.
	Reach(ctx context.Context, point string)
}

// machine is the real [Host].
type machine struct {
	dir   nodedir.Dir
	store *store.Store
}

func (*machine) Now() fencing.Instant { return monotonic.Now() }

func (m *machine) Propose(ctx context.Context, entry commands.Entry) (*state.State, error) {
	return m.store.Raft.Load().Propose(ctx, entry)
}

func (m *machine) Voters() []model.MemberName {
	if raft := m.store.Raft.Load(); raft != nil {
		return slices.Sorted(maps.Keys(raft.Voters()))
	}
	return nil
}

func (m *machine) Peer(peer model.Identity, address model.Address) *api.Peer {
	return api.NewPeer(m.dir.Credentials, peer, address, nil)
}

func (*machine) Reach(_ context.Context, point string) { failpoint.Reach(point) }
