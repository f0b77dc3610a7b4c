package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

const (
	// raftTimeout is half of the shortest lease. An election ends one [turn] later.
	raftTimeout      = time.Second
	transportTimeout = 2 * time.Second
	// commitTimeout is how long a proposal may take before its outcome is called unknown.
	commitTimeout = 5 * time.Second
)

// Raft is one server's part in Raft.
type Raft struct {
	raft      *raft.Raft
	transport *patientTransport
	watcher   sync.WaitGroup
}

func newSettings(name model.MemberName, logger hclog.Logger) *raft.Config {
	settings := raft.DefaultConfig()
	settings.LocalID, settings.Logger = raft.ServerID(name), logger
	settings.HeartbeatTimeout, settings.ElectionTimeout, settings.LeaderLeaseTimeout = raftTimeout, raftTimeout, raftTimeout
	settings.SnapshotThreshold, settings.TrailingLogs = 1024, 1024
	// A follower is sent one batch a round trip, and a region's loss makes some 25 entries for each service.
	settings.MaxAppendEntries = 512
	settings.ShutdownOnRemove = false
	return settings
}

// StartRaft joins Raft and publishes each new state. With form set, the server
// makes a new cluster of itself alone, for the others to be added to.
func StartRaft(
	dir nodedir.Dir, disk *Disk, listener net.Listener, form bool, published *watch.Value[*state.State], log *slog.Logger,
) (*Raft, error) {
	settings := newSettings(dir.Identity.Name, disk.logger)
	generation, err := disk.Generation()
	if err != nil {
		return nil, err
	}
	node := &Raft{transport: newTransport(dir, listener, generation, disk.logger)}
	if form {
		alone := raft.Configuration{Servers: []raft.Server{{ID: settings.LocalID, Address: raft.ServerAddress(dir.Address)}}}
		err = raft.BootstrapCluster(settings, disk.logs, disk.logs, disk.snapshots, node.transport, alone)
	}
	if err == nil {
		node.raft, err = raft.NewRaft(settings, &machine{published, log}, disk.logs, disk.logs, disk.snapshots, node.transport)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot start Raft: %w", err), node.transport.Close())
	}
	node.transport.raft.Store(node.raft)
	node.watcher.Go(func() { watchLeader(node.transport.ctx, node.raft, dir.Identity.Name) })
	return node, nil
}

// Stop leaves Raft.
func (n *Raft) Stop() error {
	stopping := n.raft.Shutdown()
	n.transport.abort()
	n.watcher.Wait()
	return stopping.Error()
}

// Leader returns the server that this one takes for the leader, if any.
func (n *Raft) Leader() model.MemberName {
	_, id := n.raft.LeaderWithID()
	return model.MemberName(id)
}

// Lead calls lead each time this server has become the leader and has applied
// every earlier entry. The context given to it ends with the leadership.
func (n *Raft) Lead(ctx context.Context, lead func(context.Context)) {
	for leading := false; ctx.Err() == nil; {
		termCtx, cancel := context.WithCancel(ctx)
		var term sync.WaitGroup
		if leading {
			term.Go(func() {
				if await(termCtx, n.raft.Barrier(0)) == nil {
					lead(termCtx)
				}
			})
		}
		select {
		case <-ctx.Done():
		case leading = <-n.raft.LeaderCh():
		}
		cancel()
		term.Wait()
	}
}

// Propose commits a command and returns the state just after it. An error with
// [model.CodeUnavailable] leaves open whether the command will be applied.
func (n *Raft) Propose(ctx context.Context, entry commands.Entry) (*state.State, error) {
	data, err := entry.Encode()
	if err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, model.Errorf(model.CodeUnavailable, "%v", ctx.Err())
	}
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	future := n.raft.Apply(data, commitTimeout)
	if err := await(ctx, future); err != nil {
		return nil, err
	}
	result := future.Response().(applied)
	return result.state, result.err
}

// Voters lists the servers that count in elections and commits.
func (n *Raft) Voters() map[model.MemberName]model.Address { return voters(n.raft) }

func voters(r *raft.Raft) map[model.MemberName]model.Address {
	addresses := map[model.MemberName]model.Address{}
	for _, server := range r.GetConfiguration().Configuration().Servers {
		addresses[model.MemberName(server.ID)] = model.Address(server.Address)
	}
	return addresses
}

// AddVoter makes a server a voter, at an address.
func (n *Raft) AddVoter(ctx context.Context, name model.MemberName, address model.Address) error {
	return await(ctx, n.raft.AddVoter(raft.ServerID(name), raft.ServerAddress(address), 0, commitTimeout))
}

// RemoveVoter takes a server out of Raft.
func (n *Raft) RemoveVoter(ctx context.Context, name model.MemberName) error {
	return await(ctx, n.raft.RemoveServer(raft.ServerID(name), 0, commitTimeout))
}

// Snapshot saves the state, which is all that a restarted server knows until
// it hears from a leader.
func (n *Raft) Snapshot(ctx context.Context) error { return await(ctx, n.raft.Snapshot()) }

// await waits for a future, which Raft answers at the latest when it stops.
func await(ctx context.Context, future raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return model.Errorf(model.CodeUnavailable, "the servers did not agree: %v", err)
	}
	return nil
}

// newLogger passes Raft's warnings on, at most ten in ten seconds: it repeats
// them for as long as a peer is away.
func newLogger(log *slog.Logger) hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Level: hclog.Warn, DisableTime: true, Output: &logWriter{log: log}})
}

type logWriter struct {
	log   *slog.Logger
	mu    sync.Mutex
	since time.Time
	lines int
}

func (w *logWriter) Write(line []byte) (int, error) {
	w.mu.Lock()
	if time.Since(w.since) > 10*time.Second {
		w.since, w.lines = time.Now(), 0
	}
	w.lines++
	quiet := w.lines > 10
	w.mu.Unlock()
	if _, message, _ := strings.Cut(string(line), "] "); !quiet {
		w.log.Warn("raft: " + strings.TrimSpace(message))
	}
	return len(line), nil
}
