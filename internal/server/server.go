// Package server wires up the parts of a member of the control plane.
//
// Every server probes, grants leases, answers DNS and the API, and tells the others what it sees.
// The leader also decides and runs runbooks. Each part is a package under this one, and they meet
// in the [store.Store] and the [observe.Observations].
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/failoverd/failoverd/dnsctl/authoritative"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/peer/lease"
	"github.com/failoverd/failoverd/internal/peer/transport"
	"github.com/failoverd/failoverd/internal/platform/logs"
	"github.com/failoverd/failoverd/internal/platform/metrics"
	"github.com/failoverd/failoverd/internal/platform/systemd"
	"github.com/failoverd/failoverd/internal/provider/fault"
	"github.com/failoverd/failoverd/internal/server/alerts"
	"github.com/failoverd/failoverd/internal/server/assess"
	"github.com/failoverd/failoverd/internal/server/backups"
	"github.com/failoverd/failoverd/internal/server/controller"
	"github.com/failoverd/failoverd/internal/server/drills"
	"github.com/failoverd/failoverd/internal/server/engine"
	"github.com/failoverd/failoverd/internal/server/httpapi"
	"github.com/failoverd/failoverd/internal/server/membership"
	"github.com/failoverd/failoverd/internal/server/observe"
	"github.com/failoverd/failoverd/internal/server/peers"
	"github.com/failoverd/failoverd/internal/server/proxies"
	"github.com/failoverd/failoverd/internal/server/routing"
	"github.com/failoverd/failoverd/internal/server/runs"
	"github.com/failoverd/failoverd/internal/server/scaling"
	"github.com/failoverd/failoverd/internal/server/store"
)

// server is the list of parts.
type server struct {
	dir nodedir.Dir
	log *slog.Logger

	store        *store.Store
	observations *observe.Observations
	member       *membership.Member
	observer     *observe.Observer
	router       *routing.Router
	proxies      *proxies.Registry
	publisher    *routing.Publisher
	scaler       *scaling.Scaler
	engines      *engine.Set
	executor     *runs.Executor
	controller   *controller.Controller
	backups      *backups.Scheduler
	assessor     *assess.Assessor
	drills       *drills.Runner
	watcher      *drills.Watcher
	notifier     *alerts.Notifier
	api          *httpapi.API
}

// assemble makes the parts and starts none of them.
func assemble(dir nodedir.Dir, log *slog.Logger, host Host) *server {
	db := store.New(dir.Identity.Name, host)
	log = logs.About(log, db.LogScope)
	pool := &peers.Pool{Dir: dir, Store: db, Open: host.Peer}
	seen := &observe.Observations{Store: db, Peers: pool}
	member := membership.New(dir, log, db, pool, seen)
	probed := new(metrics.Probes)

	s := &server{dir: dir, log: log, store: db, observations: seen, member: member}
	s.router = &routing.Router{Store: db, Grantor: member.Grantor.Load}
	s.proxies = &proxies.Registry{Store: db, Router: s.router, Observations: seen}
	s.publisher = &routing.Publisher{Dir: dir, Store: db, Observations: seen}
	s.scaler = &scaling.Scaler{Dir: dir, Log: log, Store: db, Peers: pool, Observations: seen}
	s.engines = engine.NewSet(dir, log, db, pool, seen, probed)
	s.observer = &observe.Observer{
		Dir: dir, Log: log, Store: db, Peers: pool, Observations: seen, Probed: probed,
		Grantor: member.Grantor.Load, Supersede: member.Supersede, Engines: s.engines,
	}
	s.executor = &runs.Executor{
		Dir: dir, Log: log, Store: db, Peers: pool, Observations: seen, Scaler: s.scaler, Proxies: s.proxies,
		Engine: func(spec model.Service) runs.Engine { return s.engines.Of(spec) }, Revoke: member.Revoke, Reach: host.Reach,
	}
	s.controller = &controller.Controller{
		Log: log, Store: db, Peers: pool, Observations: seen, Executor: s.executor, Grantor: member.Grantor.Load,
	}
	s.backups = &backups.Scheduler{Log: log, Store: db, Peers: pool, Observations: seen, Engines: s.engines}
	s.assessor = &assess.Assessor{
		Dir: dir, Store: db, Peers: pool, Observations: seen,
		Executor: s.executor, Engines: s.engines, Scaler: s.scaler, Publisher: s.publisher, Proxies: s.proxies,
	}
	s.drills = &drills.Runner{
		Store: db, Observations: seen, Executor: s.executor, Engines: s.engines, Scaler: s.scaler, Assessor: s.assessor,
	}
	s.watcher = &drills.Watcher{Dir: dir, Store: db}
	s.notifier = &alerts.Notifier{Dir: dir, Log: log, Store: db, Peers: pool}
	s.api = &httpapi.API{
		Dir: dir, Store: db, Peers: pool, Observations: seen, Probed: probed, Member: member, Router: s.router, Scaler: s.scaler,
		Executor: s.executor, Backups: s.backups, Assessor: s.assessor, Drills: s.drills, Watcher: s.watcher, Notifier: s.notifier,
		Proxies: s.proxies,
	}
	// These three refer back to parts that are built on them.
	seen.Readiness, s.executor.Drills, s.api.Metrics = s.assessor.Latest, s.drills, metrics.NewPage(dir.Cluster, s.api.Measure)
	return s
}

// lead runs the leader's parts. Its context ends with the leadership.
func (s *server) lead(ctx context.Context) {
	s.log.Info("this server leads")
	s.store.Leading.Store(true)
	var parts sync.WaitGroup
	defer parts.Wait()
	defer s.store.Leading.Store(false)
	for _, run := range []func(context.Context){
		s.member.Lead, s.controller.Run, s.executor.Run, s.backups.Run, s.engines.Lead,
		s.scaler.Run, s.drills.Run, s.assessor.Run, s.publisher.Run, s.notifier.Lead,
	} {
		parts.Go(func() { run(ctx) })
	}
	<-ctx.Done()
}

// Run is the server. It returns when ctx ends.
func Run(ctx context.Context, dir nodedir.Dir, log *slog.Logger) error {
	if dir.Identity.Role != model.RoleServer {
		return fmt.Errorf("%s is the directory of %s, not of a server", dir.Path, dir.Identity)
	}
	if err := membership.CheckSuperseded(dir); err != nil {
		return err
	}
	if !playDead(ctx) {
		return nil
	}
	host := &machine{dir: dir}
	s := assemble(dir, log, host)
	host.store = s.store
	ctx, s.member.Stop = context.WithCancel(ctx)
	defer s.member.Stop()
	loops, loopsCtx := errgroup.WithContext(ctx)
	loops.Go(func() error { return s.start(loopsCtx, loops) })
	if err := loops.Wait(); ctx.Err() == nil || (err != nil && !errors.Is(err, context.Canceled)) {
		return err
	}
	return membership.CheckSuperseded(dir)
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
	s.api.HealthRoutes(plain)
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
	s.api.Faults = fault.NewInjector(s.dir, die, s.log)
	spawn(s.api.Faults.Run)
	spawn(s.store.RunAnnouncements)
	spawn(s.watcher.Run)
	joining, err := s.member.PrepareToJoin(disk)
	if err != nil {
		return err
	}
	// Not before: until now the server could not say whether it belongs to a cluster.
	loops.Go(func() error { return api.Serve(ctx, requests, s.api.Handler()) })
	systemd.Ready(s.log)
	s.api.Started.Store(true)
	s.log.Info("the server is running", "address", s.dir.Address, "cluster", s.dir.Cluster)

	// A server whose certificate has expired cannot join until it has signed another.
	spawn(s.member.RenewCredentials)
	spawn(s.notifier.AnnounceExpiry)
	form, err := joining.AwaitCluster(ctx)
	if err != nil {
		return err
	}
	if s.member.Generation, err = joining.SettleGeneration(disk); err != nil {
		return err
	}
	raft, err := store.StartRaft(s.dir, disk, mux.Listener(transport.Raft), form, &s.store.Value, s.log)
	if err != nil {
		return err
	}
	defer func() { _ = raft.Stop() }()
	s.store.Raft.Store(raft)
	spawn(func(ctx context.Context) { raft.Lead(ctx, s.lead) })
	spawn(s.store.RunSnapshots)
	spawn(s.store.RunClock)
	spawn(s.notifier.PageWithNoLeader)

	member, err := joining.Finish(ctx)
	if err != nil {
		return err
	}
	grantor := lease.NewGrantor(s.dir.StateDir(), member, s.store.Host.Now, s.log)
	s.member.Grantor.Store(grantor)
	leases := mux.Listener(transport.Lease)
	spawn(func(ctx context.Context) { grantor.Serve(ctx, leases) })
	spawn(s.router.Run)
	if names != nil {
		spawn(func(ctx context.Context) { s.router.Answer(ctx, names) })
	}
	s.observer.Incarnation, s.observer.Generation = member.Incarnation, s.member.Generation
	spawn(s.observer.Run)
	spawn(s.engines.Run)
	<-ctx.Done()
	return nil
}
