// Package membership gets a server into the cluster, admits other members, and keeps Raft's voters and the certificates up to date.
package membership

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/peer/lease"
	"github.com/failoverd/failoverd/internal/platform/durable"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/observe"
	"github.com/failoverd/failoverd/internal/server/peers"
	"github.com/failoverd/failoverd/internal/server/store"
)

// Member is this server's standing in the cluster.
type Member struct {
	// Stop ends the server.
	Stop context.CancelFunc
	// Grantor is nil until the server has been admitted.
	Grantor atomic.Pointer[lease.Grantor]
	// Formed is set once the server belongs to a cluster.
	Formed atomic.Bool
	// Logless is set while a server that has lost its Raft log waits for a leader.
	Logless atomic.Bool
	// Generation is set before Raft starts, and leastGeneration before any request is served.
	Generation, leastGeneration model.Generation

	dir          nodedir.Dir
	log          *slog.Logger
	store        *store.Store
	peers        *peers.Pool
	observations *observe.Observations
	// changing keeps a server from being made a voter while it is being admitted anew.
	changing watch.Mutex
}

// New returns a member that has yet to join.
func New(dir nodedir.Dir, log *slog.Logger, db *store.Store, pool *peers.Pool, seen *observe.Observations) *Member {
	return &Member{dir: dir, log: log, store: db, peers: pool, observations: seen, changing: watch.NewMutex()}
}

// Ready says whether the server can do its work, or why not.
func (m *Member) Ready() (bool, string) {
	if !m.store.Current() || m.Grantor.Load() == nil {
		return false, "this server has no current state from a leader"
	}
	return true, "ready"
}

func supersededFile(dir nodedir.Dir) string { return filepath.Join(dir.StateDir(), "superseded") }

// Supersede stops for good a server that was declared off, and has come back.
func (m *Member) Supersede(by model.MemberName) {
	if err := durable.WriteFile(supersededFile(m.dir), []byte(by), 0o600); err != nil {
		m.log.Error("cannot record that this server is superseded", "error", err)
	}
	m.Stop()
}

// CheckSuperseded fails for a server that the cluster was recovered without.
func CheckSuperseded(dir nodedir.Dir) error {
	by, err := os.ReadFile(supersededFile(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot read this server's state: %w; to see why: drctl doctor --dir %s", err, dir.Path)
	}
	return fmt.Errorf("the cluster was recovered on %s without this server; to add it again, move %s away, "+
		"apply a topology that has it, and start it", by, dir.StateDir())
}
