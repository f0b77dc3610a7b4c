//go:build linux

// Package standin plays a database node, so that one machine can put hundreds
// before real servers.
//
// It is the real agent's node, with its real network, state files and clock. Only the
// guard and PostgreSQL are models. Each probe still gets a login and a query.
package standin

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/leaseholder"
	"github.com/failoverd/failoverd/internal/agent/node"
	"github.com/failoverd/failoverd/internal/agent/peers"
	"github.com/failoverd/failoverd/internal/agent/reporter"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/peer/lease"
	"github.com/failoverd/failoverd/internal/peer/transport"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// Kind is a kind of [Event].
type Kind string

// The kinds of event.
const (
	// Extended has the lease's new Deadline.
	Extended Kind = "extended"
	// Writing is the moment of a holder's first write in an epoch.
	Writing Kind = "writing"
	// Answered says how long a Grantor Took over a renewal. It is told only if asked for.
	Answered Kind = "answered"
)

// Event is something that happened to a node. Its instants are those of [monotonic.Now].
type Event struct {
	Kind     Kind
	Service  model.ServiceName
	Epoch    fencing.Epoch
	At       fencing.Instant
	Deadline fencing.Instant  `json:",omitempty"`
	Grantor  model.MemberName `json:",omitempty"`
	Took     time.Duration    `json:",omitempty"`
}

// Node is one stand-in.
type Node struct {
	Dir nodedir.Dir
	Log *slog.Logger
	// Tell is called from many goroutines.
	Tell func(Event)
	// TimeRenewals asks for the events of the kind [Answered].
	TimeRenewals bool
}

// Run plays the node until ctx ends.
func (n *Node) Run(ctx context.Context) error {
	mux, err := transport.Listen(n.Dir.Address, n.Dir.Credentials, n.Log)
	if err != nil {
		return err
	}
	var loops sync.WaitGroup
	defer loops.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	loops.Go(func() { _ = mux.Serve(ctx) })
	if err := os.MkdirAll(n.Dir.StateDir(), 0o700); err != nil {
		return err
	}
	disk := node.Files(n.Dir.StateDir())
	assignments := leaseholder.NewAssignments(disk)
	network, err := peers.Join(ctx, n.Dir, assignments, n.Log, func() {})
	if err != nil || ctx.Err() != nil {
		return err
	}
	grantor := lease.NewGrantor(n.Dir.StateDir(), network.Member, monotonic.Now, n.Log)
	db := &database{name: n.Dir.Identity.Name, assignments: assignments, grantor: grantor, tell: n.Tell}
	world := node.World{
		Name: db.name, Member: network.Member, Grantor: grantor, Assignments: assignments, Underway: new(reporter.Underway),
		Wake: watch.NewSignal(), Log: n.Log, Instance: db, Guard: db, Disk: disk, Peers: network, Clock: node.HostClock{},
	}
	if n.TimeRenewals {
		world.Peers = timedPeers{network, n.Tell}
	}
	agent, err := node.New(world)
	if err != nil {
		return err
	}
	probes, err := listenAsPostgres(assignments.Get().Database.Nodes[db.name].Postgres, n.Dir.Credentials, db.writes)
	if err != nil {
		return err
	}
	leases, routes := mux.Listener(transport.Lease), http.NewServeMux()
	agent.Handle(routes)
	loops.Go(func() {
		agent.Run(ctx, network.Run, probes.serve, func(ctx context.Context) { grantor.Serve(ctx, leases) })
	})
	return api.Serve(ctx, mux.Listener(transport.HTTP), routes)
}

// timedPeers tell how long each renewal waited, whether or not an answer came.
type timedPeers struct {
	node.Peers
	tell func(Event)
}

func (p timedPeers) Link(a model.Assignment, grantor model.MemberName) lease.Link {
	return timedLink{p.Peers.Link(a, grantor), grantor, p.tell}
}

type timedLink struct {
	lease.Link
	grantor model.MemberName
	tell    func(Event)
}

func (l timedLink) Ask(ctx context.Context, r lease.Request, timeout time.Duration, dials int) bool {
	began := time.Now()
	promised := l.Link.Ask(ctx, r, timeout, dials)
	l.tell(Event{Kind: Answered, Service: r.Service, Epoch: r.Epoch, At: monotonic.Now(), Grantor: l.grantor, Took: time.Since(began)})
	return promised
}
