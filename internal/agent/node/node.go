// Package node puts together the parts of an agent that decide whether its database
// may write: the lease holder, the reconciler and the reporter. They go on from the
// last saved assignment when no server can be reached.
//
// A node takes its world as arguments. Package agent passes the real instance, guard,
// disk, peers and clock, and the simulation passes models of them.
package node

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/agent/leaseholder"
	"github.com/failoverd/failoverd/internal/agent/reconcile"
	"github.com/failoverd/failoverd/internal/agent/reporter"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/peer/lease"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// World is all that a node acts on.
type World struct {
	Name model.MemberName
	// Member is its admission, and Grantor makes its promises to other holders.
	Member      lease.Member
	Grantor     *lease.Grantor
	Assignments *leaseholder.Assignments
	Underway    *reporter.Underway
	// Caretaker is nil in an agent proper.
	Caretaker *Caretaker
	// Wake has the node look at its instance again at once.
	Wake watch.Signal
	Log  *slog.Logger

	Instance Instance
	Guard    leaseholder.Guard
	Disk     leaseholder.Disk
	Peers    Peers
	Clock    leaseholder.Clock
	// Describe, if set, adds to each report what the process knows besides. It must not block.
	Describe func(*model.Report, model.Assignment)
}

// Instance is the node's PostgreSQL.
type Instance interface {
	reconcile.Instance
	// EndStrays ends the processes of the service's database that have no guard, and latches
	// its directory. It touches no other database, and may be called from any goroutine.
	EndStrays(context.Context, model.Assignment) error
}

// Peers are the other members.
type Peers interface {
	// Link returns the way to a grantor of the node's lease.
	Link(a model.Assignment, grantor model.MemberName) lease.Link
	// Inspect returns a fresh report of another node, or an empty one.
	Inspect(ctx context.Context, a model.Assignment, node model.MemberName) model.Report
	Server(api.Endpoint) Server
}

// Server is one of the servers.
type Server interface {
	reporter.Server
	// Assignment waits for one that is later than a version. It returns nil if none comes within [api.AssignmentWait].
	Assignment(ctx context.Context, after uint64) (*api.Assigned, error)
	Close()
}

// Node is the parts of an admitted node.
type Node struct {
	World
	Lease      *leaseholder.Holder
	Reconciler *reconcile.Reconciler
	Reporter   *reporter.Reporter
	// Fault is the one that a drill has put on this host, if any.
	Fault watch.Value[model.FaultKind]
}

// New makes a node whose assignment has been loaded.
func New(w World) (_ *Node, err error) {
	n := &Node{World: w}
	n.Lease, err = leaseholder.New(leaseholder.World{
		Name: w.Name, Member: w.Member, Assignments: w.Assignments, Fault: &n.Fault, IsCaretaker: w.Caretaker != nil,
		Wake: w.Wake, Log: w.Log, Clock: w.Clock, Disk: w.Disk, Guard: w.Guard, Link: w.Peers.Link, EndStrays: w.Instance.EndStrays,
	})
	if err != nil {
		return nil, err
	}
	n.Reconciler = reconcile.New(reconcile.World{
		Name: w.Name, Assignments: w.Assignments, Lease: n.Lease, Grantor: w.Grantor, Fault: &n.Fault, IsCaretaker: w.Caretaker != nil,
		Wake: w.Wake, Log: w.Log, Clock: w.Clock, Guard: w.Guard, Instance: w.Instance, InspectPeer: w.Peers.Inspect,
	})
	n.Reporter = &reporter.Reporter{World: reporter.World{
		Name: w.Name, Incarnation: w.Member.Incarnation, Assignments: w.Assignments, Lease: n.Lease, Grantor: w.Grantor,
		Findings: &n.Reconciler.Findings, Fault: &n.Fault, Underway: w.Underway, Wake: w.Wake, Log: w.Log, Clock: w.Clock,
		Describe: n.describe,
	}}
	return n, nil
}

func (n *Node) describe(report *model.Report, a model.Assignment) {
	if report.Departure = n.Caretaker.departure(a); n.Describe != nil {
		n.Describe(report, a)
	}
}

// Run runs the node's loops, and the process's others beside them, until ctx ends or a caretaker has nothing left to do.
// The lease is renewed until all of them have ended, however long they take.
func (n *Node) Run(ctx context.Context, others ...func(context.Context)) {
	var loops, leasing sync.WaitGroup
	defer leasing.Wait()
	leaseCtx, endLease := context.WithCancel(context.WithoutCancel(ctx))
	defer endLease()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	a := n.Assignments.Get()
	n.Grantor.Configure(a.Service, a.Granting)
	leasing.Go(func() { n.Lease.Run(leaseCtx) })
	for _, loop := range append(others, n.Reconciler.Run, n.Reporter.Run, n.talkToServers) {
		loops.Go(func() { loop(ctx) })
	}
	if n.Caretaker != nil {
		n.awaitRelief(ctx)
		cancel()
	}
	loops.Wait()
}

func (n *Node) talkToServers(ctx context.Context) {
	servers := func(a model.Assignment) []api.Endpoint { return api.Endpoints(a.Servers) }
	watch.Each(ctx, &n.Assignments.Value, servers, func(ctx context.Context, at api.Endpoint) {
		server := n.Peers.Server(at)
		defer server.Close()
		var pushing sync.WaitGroup
		defer pushing.Wait()
		pushing.Go(func() { n.Reporter.Push(ctx, server) })
		n.follow(ctx, server)
	})
}

// follow takes assignments from one server. The agent follows them all, so
// that the loss of one delays nothing.
func (n *Node) follow(ctx context.Context, server Server) {
	for said := ""; ctx.Err() == nil; {
		callCtx, cancel := context.WithTimeout(ctx, api.AssignmentWait+2*time.Second)
		next, err := server.Assignment(callCtx, n.Assignments.Get().Version)
		cancel()
		if err == nil && next != nil && n.awaitLink(ctx) {
			n.Underway.Hear(next.Underway)
			var accepted bool
			if accepted, err = n.Assignments.Accept(next.Assignment, n.Grantor); accepted {
				n.Wake.Raise()
			}
		}
		if err == nil {
			said = ""
			continue
		}
		if !n.Clock.Sleep(ctx, 250*time.Millisecond, nil) {
			return
		}
		if code := string(model.CodeOf(err)); code != said {
			said = code
			n.Log.Warn("cannot take assignments from a server", "error", err)
		}
	}
}

// awaitLink returns once the host is not cut off, and is false if ctx ends first.
func (n *Node) awaitLink(ctx context.Context) bool {
	_, err := n.Fault.Until(ctx, func(kind model.FaultKind) bool { return kind == "" })
	return err == nil
}
