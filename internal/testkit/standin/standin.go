//go:build linux

// Package standin plays a database node, so that one machine can put hundreds
// before real servers.
//
// All that a server sees is real: mutual TLS, the lease's holder and grantor
// with its state file, reports, assignments, and a login and a query for each
// probe. There is no guard and no data.
package standin

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net/url"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/failoverd/failoverd/fencing"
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

	member     lease.Member
	grantor    *lease.Grantor
	assignment watch.Value[model.Assignment]
	tenure     watch.Value[tenure]
	// news changes when a report cannot wait.
	news watch.Value[struct{}]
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
	if err := n.join(ctx); err != nil {
		return err
	}
	a := n.assignment.Get()
	database, err := listenAsPostgres(a.Database.Nodes[n.Dir.Identity.Name].Postgres, n.Dir.Credentials, n.writes)
	if err != nil {
		return err
	}
	leases := mux.Listener(transport.Lease)
	loops.Go(func() { database.serve(ctx) })
	loops.Go(func() { n.grantor.Serve(ctx, leases) })
	loops.Go(func() { watch.Each(ctx, &n.assignment, n.held, n.hold) })
	for _, at := range api.Endpoints(a.Servers) {
		server := api.NewPeer(n.Dir.Credentials, model.Identity{Role: model.RoleServer, Name: at.Name}, at.Address, nil)
		loops.Go(func() { n.follow(ctx, server) })
		loops.Go(func() { n.push(ctx, server) })
	}
	return api.Serve(ctx, mux.Listener(transport.HTTP), n.routes())
}

func (n *Node) join(ctx context.Context) error {
	client := api.NewClient(n.Dir.Credentials, n.Dir.Servers)
	defer client.Close()
	request := api.AdmitRequest{Incarnation: model.Incarnation(rand.Text())}
	admission, err := api.Do[api.Admission](ctx, client, api.RouteAdmit, request)
	for err != nil && watch.Sleep(ctx, time.Second, nil) {
		admission, err = api.Do[api.Admission](ctx, client, api.RouteAdmit, request)
	}
	if err != nil {
		return err
	}
	if err := os.MkdirAll(n.Dir.StateDir(), 0o700); err != nil {
		return err
	}
	if n.member, err = lease.SaveAdmission(n.Dir.StateDir(), request.Incarnation, admission); err != nil {
		return err
	}
	n.grantor = lease.NewGrantor(n.Dir.StateDir(), n.member, monotonic.Now, n.Log)
	n.accept(*admission.Assignment)
	return nil
}

func (n *Node) accept(next model.Assignment) {
	n.assignment.Update(func(a *model.Assignment) bool {
		if next.Version <= a.Version {
			return false
		}
		n.grantor.Configure(next.Service, next.Granting)
		if next.Epoch != a.Epoch {
			n.news.Set(struct{}{})
		}
		*a = next
		return true
	})
}

func (n *Node) follow(ctx context.Context, server *api.Peer) {
	defer server.Close()
	for ctx.Err() == nil {
		route := api.RouteAssignment.Query(url.Values{
			"after":     {strconv.FormatUint(n.assignment.Get().Version, 10)},
			"formation": {string(n.member.Formation)},
		})
		callCtx, cancel := context.WithTimeout(ctx, api.AssignmentWait+2*time.Second)
		next, err := api.Call[*model.Assignment](callCtx, server, route, api.Empty{})
		cancel()
		if err != nil {
			watch.Sleep(ctx, 250*time.Millisecond, nil)
		} else if next != nil {
			n.accept(*next)
		}
	}
}

func (n *Node) push(ctx context.Context, server *api.Peer) {
	for {
		_, news := n.news.Watch()
		callCtx, cancel := context.WithTimeout(ctx, api.Freshness/2)
		_, _ = api.Call[api.Empty](callCtx, server, api.RouteReport, n.report()) // The next one takes its place.
		cancel()
		if !watch.Sleep(ctx, api.PushEvery, news) {
			return
		}
	}
}
