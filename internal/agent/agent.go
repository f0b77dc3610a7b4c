// Package agent makes one PostgreSQL instance match the role that the cluster
// gave it.
//
// It is a few loops: follow takes assignments from the servers, the supervisor
// acts on them, the tenure renews the lease and arms the guard, and the
// reporter tells the servers what is true. They go on from the last saved
// assignment when no server can be reached.
package agent

import (
	"context"
	"crypto/rand"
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
	"github.com/failoverd/failoverd/internal/agent/jobs"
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

// node is what the agent's loops share.
type node struct {
	dir         nodedir.Dir
	name        model.MemberName
	log         *slog.Logger
	member      lease.Member
	grantor     *lease.Grantor
	guard       *guard.Client
	assignments *assignments
	archiver    *archiver.Archiver
	checkpoints checkpoints
	restarts    watch.Value[restart]
	// struck is the fault that a drill has put on this host, if any.
	struck     watch.Value[model.FaultKind]
	restorable watch.Value[restorable]
	underway   underway
	kept       keptDirs
	health     health
	// caretaker is nil in an agent proper.
	caretaker *caretaker
	// poke makes the supervisor look again at once.
	poke chan struct{}
}

// instance is PostgreSQL as the supervisor last located it.
func (n *node) instance() postgres.Instance { return n.archiver.Node.Get().Instance }

// inspectNode returns a fresh report of another node, or an empty one.
func (n *node) inspectNode(ctx context.Context, a model.Assignment, name model.MemberName) model.Report {
	peer := api.NewPeer(n.dir.Credentials, model.Identity{Role: model.RoleAgent, Name: name}, a.Database.Nodes[name].Address, nil)
	defer peer.Close()
	report, _ := api.Call[model.Report](ctx, peer, api.RouteInspect, api.Empty{})
	return report
}

func (n *node) wake() {
	select {
	case n.poke <- struct{}{}:
	default:
	}
}

func checkRole(dir nodedir.Dir) error {
	if dir.Identity.Role != model.RoleAgent {
		return fmt.Errorf("%s is the directory of %s, not of a database node", dir.Path, dir.Identity)
	}
	return nil
}

func guardOf(dir nodedir.Dir) *guard.Client {
	return guard.NewClient(filepath.Join(dir.StateDir(), "guard"))
}

func newNode(dir nodedir.Dir, log *slog.Logger) *node {
	n := &node{
		dir: dir, name: dir.Identity.Name, poke: make(chan struct{}, 1), health: health{dir: dir},
		guard:       guardOf(dir),
		assignments: &assignments{file: filepath.Join(dir.StateDir(), nodedir.AssignmentFile)},
	}
	n.log = logs.About(log, n.scope)
	n.archiver = &archiver.Archiver{Dir: dir, Log: n.log}
	return n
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
	present, err := occupy(ctx, dir, callTimeout)
	if err != nil {
		return err
	}
	defer present.Close()
	if err := killCaretaker(ctx, dir); err != nil {
		return err
	}
	n := newNode(dir, log)
	defer n.leaveCaretaker(ctx)
	return n.run(ctx)
}

// run is the loops of an agent or a caretaker.
func (n *node) run(ctx context.Context) error {
	debug.SetMemoryLimit(repositories.MemoryLimit)
	dir, log := n.dir, n.log
	mux, err := n.listen(ctx)
	if err != nil {
		return err
	}
	// The lease is renewed until every other loop has ended, however long they take.
	var loops, leasing sync.WaitGroup
	defer leasing.Wait()
	leaseCtx, endLease := context.WithCancel(context.WithoutCancel(ctx))
	defer endLease()
	defer loops.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	loops.Go(func() { _ = mux.Serve(ctx) })
	// Whoever watches the agent is to see that it has stopped.
	if n.caretaker == nil {
		serveHealth, err := api.ListenForHealth(dir.Health, n.health.handler())
		if err != nil {
			return err
		}
		loops.Go(func() { _ = serveHealth(ctx) })
	}

	n.guard.Exited = n.wake
	loops.Go(func() { n.keepCredentials(ctx) })
	if dir.Standalone {
		return n.runStandalone(ctx, &loops, mux)
	}
	if err := n.join(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	n.grantor = lease.NewGrantor(dir.StateDir(), n.member, monotonic.Now, log)
	tenure, err := newTenure(n)
	if err != nil {
		return err
	}
	reporter := &reporter{node: n, tenure: tenure}
	supervisor := &supervisor{node: n, tenure: tenure, reporter: reporter}
	n.health.reporter.Store(reporter)
	n.started()
	if n.caretaker == nil {
		log.Info("the agent is running", "address", dir.Address)
		loops.Go(func() { n.keepCaretaker(ctx) })
	} else {
		log.Info("the agent has gone, and a caretaker keeps its place")
		loops.Go(func() { reporter.awaitRelief(ctx); cancel() })
	}

	leases := mux.Listener(transport.Lease)
	loops.Go(func() { n.grantor.Serve(ctx, leases) })
	leasing.Go(func() { tenure.renew(leaseCtx) })
	leasing.Go(func() { tenure.arm(leaseCtx) })
	loops.Go(func() { tenure.keepSpares(ctx) })
	loops.Go(func() { supervisor.run(ctx) })
	loops.Go(func() { reporter.notice(ctx) })
	loops.Go(func() { reporter.watchHazards(ctx) })
	runner := &jobs.Runner{Dir: dir, Log: log, Node: &n.archiver.Node, Listed: n.archiver.Listed}
	loops.Go(func() { n.archiver.Run(ctx) })
	loops.Go(func() { runner.Run(ctx) })
	loops.Go(func() { n.keepCheckpoints(ctx) })
	loops.Go(func() { n.tendKept(ctx) })
	loops.Go(func() { n.rotateLog(ctx) })
	loops.Go(func() { reporter.keepRestorable(ctx, runner) })
	loops.Go(func() { reporter.keepHoldings(ctx) })
	faults := fault.NewInjector(dir, n.strike, log)
	loops.Go(func() { faults.Run(ctx) })
	loops.Go(func() { n.keepSuspended(ctx) })
	loops.Go(func() {
		watch.Each(ctx, &n.assignments.Value, func(a model.Assignment) []api.Endpoint { return api.Endpoints(a.Servers) }, func(ctx context.Context, at api.Endpoint) {
			server := api.NewPeer(dir.Credentials, model.Identity{Role: model.RoleServer, Name: at.Name}, at.Address, nil)
			var pushing sync.WaitGroup
			defer pushing.Wait()
			pushing.Go(func() { reporter.push(ctx, server) })
			n.follow(ctx, server)
		})
	})
	return api.Serve(ctx, mux.Listener(transport.HTTP), n.faultRoutes(faults, routes(n, tenure, reporter, runner)))
}

// join loads the agent's state, or waits to be admitted if it has none.
func (n *node) join(ctx context.Context) error {
	if err := n.dir.SetDamagedStateAside(n.log); err != nil {
		return err
	}
	member, admitted, err := lease.LoadMember(n.dir.StateDir())
	if err != nil {
		return err
	}
	if assigned, err := n.assignments.load(); err != nil || (admitted && assigned) {
		n.member = member
		return err
	}
	// Admission needs other hosts, which may start later.
	n.started()
	client := api.NewClient(n.dir.Credentials, n.dir.Servers)
	defer client.Close()
	request := api.AdmitRequest{Incarnation: model.Incarnation(rand.Text())}
	for said := ""; ; {
		admission, err := api.Do[api.Admission](ctx, client, api.RouteAdmit, request)
		if err == nil {
			if !watch.Sleep(ctx, admission.Wait.Std(), nil) {
				return nil
			}
			if err := n.assignments.save(*admission.Assignment); err != nil {
				return err
			}
			n.member, err = lease.SaveAdmission(n.dir.StateDir(), request.Incarnation, admission)
			return err
		}
		if !watch.Sleep(ctx, 250*time.Millisecond, nil) {
			return nil
		}
		if err.Error() != said {
			said = err.Error()
			n.log.Info("waiting to be admitted", "because", said)
		}
	}
}
