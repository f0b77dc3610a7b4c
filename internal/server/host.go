package server

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
	"github.com/failoverd/failoverd/internal/platform/watch"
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

// deadForVariable tells a server that a drill has killed how long to stay so.
const deadForVariable = "FAILOVERD_DEAD_FOR"

// die replaces the process with a new one, which has none of its memory or its
// connections. To the others that is a crash, but it needs nobody to restart it.
func die(_ context.Context, fault model.Fault, on bool) error {
	if !on {
		return nil
	} else if fault.Kind != model.FaultKillLeader {
		return fmt.Errorf("a server cannot inject the fault %s", fault.Kind)
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	return syscall.Exec(program, os.Args, append(os.Environ(), deadForVariable+"="+fault.Duration.String()))
}

// playDead waits out what [die] began, and is false if ctx ends first.
func playDead(ctx context.Context) bool {
	length, _ := time.ParseDuration(os.Getenv(deadForVariable)) // Zero if it is not set.
	_ = os.Unsetenv(deadForVariable)
	return watch.Sleep(ctx, length, nil)
}
