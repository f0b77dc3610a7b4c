// Package server is a member of the control plane.
//
// Every server probes, grants leases, answers DNS and the API, and tells the
// others what it sees. The leader also decides and runs runbooks. Each of these
// is a loop in a file of its own, and they meet in the replicated state and on
// the board.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/failoverd/failoverd/dnsctl/authoritative"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/peer/lease"
	"github.com/failoverd/failoverd/internal/peer/transport"
	"github.com/failoverd/failoverd/internal/platform/logs"
	"github.com/failoverd/failoverd/internal/platform/metrics"
	"github.com/failoverd/failoverd/internal/platform/systemd"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/provider/fault"
	"github.com/failoverd/failoverd/internal/server/store"
)

// tick is how often a loop looks at what changes with time alone.
const tick = 50 * time.Millisecond

// server is what the loops share.
type server struct {
	dir     nodedir.Dir
	name    model.MemberName
	log     *slog.Logger
	host    Host
	peers   peers
	agents  peers
	clock   clock
	state   watch.Value[*state.State]
	changes changes
	board   board
	routes  watch.Value[map[model.ServiceName]direction]
	// membership is a lock that keeps a server from being made a voter while it is being admitted anew.
	membership chan struct{}
	// progress holds an [model.JobProgress] for each job that the leader drives.
	progress sync.Map
	// keys holds, by service, the backup key that came with a request to replace its data.
	keys sync.Map
	// breakers holds the leader's [notify.Breaker] for each channel.
	breakers sync.Map
	checks   checks
	watcher  watcher
	remotes  remotes
	faults   *fault.Keeper
	probed   metrics.Probes
	metrics  *metrics.Page
	// started is set once the server has opened its listeners and its store.
	started atomic.Bool
	// generation is set before raft is, and leastGeneration before any request is served.
	generation, leastGeneration model.Generation
	// stop ends the server.
	stop context.CancelFunc

	// raft and grantor are nil until the server has joined.
	raft    atomic.Pointer[store.Raft]
	grantor atomic.Pointer[lease.Grantor]
	formed  atomic.Bool
	// logless is set while a server that has lost its Raft log waits for a leader.
	logless atomic.Bool
	// leading is set while this server leads and has applied the whole log.
	leading atomic.Bool
}

// Run is the server. It returns when ctx ends.
func Run(ctx context.Context, dir nodedir.Dir, log *slog.Logger) error {
	if dir.Identity.Role != model.RoleServer {
		return fmt.Errorf("%s is the directory of %s, not of a server", dir.Path, dir.Identity)
	}
	if err := checkSuperseded(dir); err != nil {
		return err
	}
	if !playDead(ctx) {
		return nil
	}
	s := &server{dir: dir, name: dir.Identity.Name}
	s.log = logs.About(log, s.scope)
	s.standOn(machine{s})
	ctx, s.stop = context.WithCancel(ctx)
	defer s.stop()
	loops, loopsCtx := errgroup.WithContext(ctx)
	loops.Go(func() error { return s.start(loopsCtx, loops) })
	if err := loops.Wait(); ctx.Err() == nil || (err != nil && !errors.Is(err, context.Canceled)) {
		return err
	}
	return checkSuperseded(dir)
}

// start opens the listeners, joins the cluster, starts the loops and stops Raft after ctx ends.
func (s *server) start(ctx context.Context, loops *errgroup.Group) error {
	spawn := func(loop func(context.Context)) { loops.Go(func() error { loop(ctx); return nil }) }
	mux, err := transport.Listen(s.dir.Address, s.dir.Credentials, s.log)
	if err != nil {
		return err
	}
	requests := mux.Listener(transport.HTTP)
	loops.Go(func() error { return mux.Serve(ctx) })
	var names *authoritative.Server
	if s.dir.DNS != "" {
		if names, err = authoritative.Listen(string(s.dir.DNS)); err != nil {
			return err
		}
		loops.Go(func() error { return names.Serve(ctx) })
	}
	plain := http.NewServeMux()
	s.healthRoutes(plain)
	serveHealth, err := api.ListenForHealth(s.dir.Health, plain)
	if err != nil {
		return err
	}
	loops.Go(func() error { return serveHealth(ctx) })

	if err := os.MkdirAll(s.dir.StateDir(), 0o700); err != nil {
		return err
	}
	open := store.OpenOrReplaceDisk
	if len(s.dir.Servers) == 1 {
		open = store.OpenDisk
	}
	disk, err := open(s.dir.StateDir(), s.log)
	if err != nil {
		return err
	}
	defer disk.Close()
	s.faults = fault.NewKeeper(s.dir, die, s.log)
	spawn(s.faults.Run)
	spawn(func(ctx context.Context) { s.changes.follow(ctx, &s.state) })
	spawn(s.keepWatch)
	joining, err := s.prepareToJoin(disk)
	if err != nil {
		return err
	}
	// Not before: until now the server could not say whether it belongs to a cluster.
	loops.Go(func() error { return api.Serve(ctx, requests, s.handler()) })
	systemd.Ready(s.log)
	s.started.Store(true)
	s.log.Info("the server is running", "address", s.dir.Address, "cluster", s.dir.Cluster)

	// A server whose certificate has expired cannot join until it has signed another.
	spawn(s.keepCredentials)
	form, err := joining.awaitCluster(ctx)
	if err != nil {
		return err
	}
	if s.generation, err = joining.settleGeneration(disk); err != nil {
		return err
	}
	raft, err := store.StartRaft(s.dir, disk, mux.Listener(transport.Raft), form, &s.state, s.log)
	if err != nil {
		return err
	}
	defer func() { _ = raft.Stop() }()
	s.raft.Store(raft)
	spawn(func(ctx context.Context) { raft.Lead(ctx, s.lead) })
	spawn(s.keepSnapshot)
	spawn(s.keepClock)
	spawn(s.pageWithNoLeader)

	member, err := joining.finish(ctx)
	if err != nil {
		return err
	}
	grantor := lease.NewGrantor(s.dir.StateDir(), member, s.host.Now, s.log)
	s.grantor.Store(grantor)
	leases := mux.Listener(transport.Lease)
	spawn(func(ctx context.Context) { grantor.Serve(ctx, leases) })
	spawn((&mirror{server: s, names: names}).run)
	observer := &observer{server: s, incarnation: member.Incarnation}
	spawn(observer.run)
	spawn(func(ctx context.Context) { watch.Each(ctx, &s.changes.paced, wantedEndpoints, observer.probeEndpoint) })
	spawn(func(ctx context.Context) { watch.Each(ctx, &s.changes.paced, s.others, observer.push) })
	<-ctx.Done()
	return nil
}

// keepSnapshot saves the state soon after a service changes, so that a server
// that restarts with no leader about still knows what to answer.
func (s *server) keepSnapshot(ctx context.Context) {
	var saved uint64
	for watch.Sleep(ctx, time.Second, nil) {
		var latest uint64
		for _, service := range s.state.Get().Services {
			latest = max(latest, service.Version)
		}
		if latest > saved && s.current() && s.raft.Load().Snapshot(ctx) == nil {
			saved = latest
		}
	}
}

// current reports whether the server's state is that of a leader.
func (s *server) current() bool { return s.leading.Load() || s.board.follows(s.state.Get().Index) }

func (s *server) propose(ctx context.Context, by string, command state.Command) (*state.State, error) {
	return s.host.Propose(ctx, state.Entry{At: s.clock.now(), By: by, Command: command})
}
