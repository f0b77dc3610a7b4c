// Package agent is the process that runs beside one PostgreSQL instance.
//
// Package node decides what that instance does. This package gives it the real instance, guard, disk,
// peers and clock, and runs what goes on beside it: backups, certificates, logins, drills and the caretaker.
package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/agent/archiver"
	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/agent/instance"
	"github.com/failoverd/failoverd/internal/agent/jobs"
	"github.com/failoverd/failoverd/internal/agent/leaseholder"
	"github.com/failoverd/failoverd/internal/agent/logins"
	"github.com/failoverd/failoverd/internal/agent/node"
	"github.com/failoverd/failoverd/internal/agent/peers"
	"github.com/failoverd/failoverd/internal/agent/reconcile"
	"github.com/failoverd/failoverd/internal/agent/reporter"
	"github.com/failoverd/failoverd/internal/agent/sessionfacts"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/peer/lease"
	"github.com/failoverd/failoverd/internal/peer/transport"
	"github.com/failoverd/failoverd/internal/platform/logs"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/provider/fault"
	"github.com/failoverd/failoverd/internal/provider/repositories"
)

// process is what the loops of an agent or a caretaker share.
type process struct {
	dir         nodedir.Dir
	name        model.MemberName
	log         *slog.Logger
	guard       *guard.Client
	assignments *leaseholder.Assignments
	archiver    *archiver.Archiver
	underway    reporter.Underway
	// wake makes the reconciler look again at once.
	wake watch.Signal
	// caretaker is nil in an agent proper.
	caretaker *node.Caretaker
	// node, database and the two for proxies are nil until the agent is admitted.
	node        *node.Node
	database    *instance.Database
	proxyLogins *logins.Checker
	proxyFacts  *sessionfacts.Facts

	health         health
	kept           keptDirs
	hazards        watch.Value[hazards]
	earlierBackups watch.Value[earlierBackups]
}

func newProcess(dir nodedir.Dir, log *slog.Logger) *process {
	p := &process{
		dir: dir, name: dir.Identity.Name, wake: watch.NewSignal(), health: health{dir: dir},
		guard: guardOf(dir), assignments: leaseholder.NewAssignments(node.Files(dir.StateDir())),
	}
	p.log = logs.About(log, p.scope)
	p.archiver = &archiver.Archiver{Dir: dir, Log: p.log}
	return p
}

// postgres is the instance as the reconciler last located it.
func (p *process) postgres() postgres.Instance { return p.archiver.Node.Get().Instance }

func checkRole(dir nodedir.Dir) error {
	if dir.Identity.Role != model.RoleAgent {
		return fmt.Errorf("%s is the directory of %s, not of a database node", dir.Path, dir.Identity)
	}
	return nil
}

func guardOf(dir nodedir.Dir) *guard.Client {
	return guard.NewClient(filepath.Join(dir.StateDir(), "guard"))
}

// Run is the agent. It returns when ctx ends, and leaves PostgreSQL to its guard and a primary's lease to a caretaker.
func Run(ctx context.Context, dir nodedir.Dir, log *slog.Logger) error {
	if err := checkRole(dir); err != nil {
		return err
	}
	if os.Geteuid() == 0 {
		return errors.New("PostgreSQL does not run as root: start the agent as the owner of the data directory, such as the user postgres")
	}
	if err := os.MkdirAll(dir.StateDir(), 0o700); err != nil {
		return err
	}
	present, err := occupy(ctx, dir, reconcile.CallTimeout)
	if err != nil {
		return err
	}
	defer present.Close()
	if err := killCaretaker(ctx, dir); err != nil {
		return err
	}
	p := newProcess(dir, log)
	defer p.leaveCaretaker(ctx)
	return p.run(ctx)
}

// run is the loops of an agent or a caretaker.
func (p *process) run(ctx context.Context) error {
	debug.SetMemoryLimit(repositories.MemoryLimit)
	mux, err := p.listen(ctx)
	if err != nil {
		return err
	}
	var loops sync.WaitGroup
	defer loops.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	loops.Go(func() { _ = mux.Serve(ctx) })
	// Whoever watches the agent is to see that it has stopped.
	if p.caretaker == nil {
		serveHealth, err := api.ListenForHealth(p.dir.Health, p.health.handler())
		if err != nil {
			return err
		}
		loops.Go(func() { _ = serveHealth(ctx) })
	}
	p.guard.Exited = p.wake.Raise
	loops.Go(func() { p.keepCredentials(ctx) })
	if p.dir.Standalone {
		return p.runStandalone(ctx, &loops, mux)
	}
	network, err := peers.Join(ctx, p.dir, p.assignments, p.log, p.started)
	if err != nil || ctx.Err() != nil {
		return err
	}
	if err := p.makeNode(network); err != nil {
		return err
	}
	p.proxyLogins = p.newLoginChecker()
	defer p.proxyLogins.Close()
	p.proxyFacts = p.newSessionFacts()
	defer p.proxyFacts.Close()
	p.health.node.Store(p.node)
	p.started()

	runner := &jobs.Runner{Dir: p.dir, Log: p.log, Node: &p.archiver.Node, Listed: p.archiver.Listed}
	faults := fault.NewInjector(p.dir, p.injectFault, p.log)
	others := []func(context.Context){
		network.Run, p.archiver.Run, runner.Run, faults.Run,
		p.keepSuspended, p.watchHazards, p.watchKept, p.rotateLog, p.findEarlierBackups,
		func(ctx context.Context) { p.keepRestorable(ctx, runner) },
		func(ctx context.Context) { p.node.Grantor.Serve(ctx, mux.Listener(transport.Lease)) },
		func(ctx context.Context) {
			defer cancel()
			err = api.Serve(ctx, mux.Listener(transport.HTTP), p.faultRoutes(faults, p.routes(runner)))
		},
	}
	if p.caretaker == nil {
		p.log.Info("the agent is running", "address", p.dir.Address)
		others = append(others, p.keepCaretaker)
	} else {
		p.log.Info("the agent has gone, and a caretaker keeps its place")
	}
	p.node.Run(ctx, others...)
	return err
}

// makeNode gives the node's parts the real world.
func (p *process) makeNode(network *peers.Network) (err error) {
	p.database = &instance.Database{World: instance.World{
		Dir: p.dir, Log: p.log, Guard: p.guard, Archiver: p.archiver, Wake: p.wake, InspectPeer: network.Inspect,
	}}
	p.node, err = node.New(node.World{
		Name: p.name, Member: network.Member, Grantor: lease.NewGrantor(p.dir.StateDir(), network.Member, monotonic.Now, p.log),
		Assignments: p.assignments, Underway: &p.underway, Caretaker: p.caretaker, Wake: p.wake, Log: p.log,
		Instance: p.database, Guard: p.guard, Disk: node.Files(p.dir.StateDir()), Peers: network, Clock: node.HostClock{},
		Describe: func(report *model.Report, a model.Assignment) {
			report.Hazards, report.Archives = p.currentHazards(report.Epoch), p.archiver.Reports()
			report.Kept, report.FoundBackups = p.kept.Get(), p.currentEarlierBackups(a)
		},
	})
	return err
}

// scope is the node's service, unless a line is about a job for another.
func (p *process) scope(named model.ServiceName) logs.Scope {
	a := p.assignments.Get()
	if named != "" && named != a.Service {
		return logs.Scope{}
	}
	return logs.Scope{Service: a.Service, Epoch: a.Epoch, Underway: p.underway.Get()}
}

// rotateLog bounds PostgreSQL's log.
func (p *process) rotateLog(ctx context.Context) {
	rotation := logs.Rotation{File: instance.LogFile(p.dir), Limit: 32 << 20, Keep: 4}
	for pause := time.Second; watch.Sleep(ctx, pause, nil); {
		pause = time.Second
		if err := rotation.Rotate(); err != nil {
			p.log.Warn("cannot keep the older part of PostgreSQL's log", "error", err)
			pause = time.Minute
		}
	}
}
