// Package peers is how a node calls the servers and the other nodes over the network.
package peers

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/agent/leaseholder"
	"github.com/failoverd/failoverd/internal/agent/node"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/peer/lease"
	"github.com/failoverd/failoverd/internal/peer/transport"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// Network is an admitted node's way to the other members.
type Network struct {
	Member      lease.Member
	dir         nodedir.Dir
	assignments *leaseholder.Assignments
	warm        warmConns
}

// Agent returns a caller of another node's agent.
func Agent(dir nodedir.Dir, a model.Assignment, name model.MemberName) *api.Peer {
	return api.NewPeer(dir.Credentials, model.Identity{Role: model.RoleAgent, Name: name}, a.Database.Nodes[name].Address, nil)
}

// Inspect returns a fresh report of another node, or an empty one.
func (n *Network) Inspect(ctx context.Context, a model.Assignment, name model.MemberName) model.Report {
	peer := Agent(n.dir, a, name)
	defer peer.Close()
	report, _ := api.Call[model.Report](ctx, peer, api.RouteInspect, api.Empty{})
	return report
}

// Link returns the way to a grantor of the node's lease.
func (n *Network) Link(a model.Assignment, grantor model.MemberName) lease.Link {
	return lease.NewLink(func(ctx context.Context) (net.Conn, error) {
		if conn := n.warm.take(grantor); conn != nil {
			return conn, nil
		}
		return n.dial(ctx, a, grantor)
	})
}

func (n *Network) dial(ctx context.Context, a model.Assignment, grantor model.MemberName) (net.Conn, error) {
	peer, address := model.Identity{Role: model.RoleAgent, Name: grantor}, a.Database.Nodes[grantor].Address
	if server := cmp.Or(n.assignments.Get().Servers[grantor], a.Servers[grantor]); server != "" {
		peer.Role, address = model.RoleServer, server
	}
	return transport.Dial(ctx, n.dir.Credentials, peer, address, transport.Lease)
}

// Run keeps connections to the servers ready while an epoch ends, until ctx does.
func (n *Network) Run(ctx context.Context) {
	n.warm.keep(ctx, &n.assignments.Value, func(ctx context.Context, server model.MemberName) (net.Conn, error) {
		return n.dial(ctx, n.assignments.Get(), server)
	})
}

// Server returns a caller of one server.
func (n *Network) Server(at api.Endpoint) node.Server { return Server(n.dir, n.Member.Formation, at) }

// Server returns a caller of one server, for a member of a formation.
func Server(dir nodedir.Dir, formation model.Formation, at api.Endpoint) node.Server {
	return server{api.NewPeer(dir.Credentials, model.Identity{Role: model.RoleServer, Name: at.Name}, at.Address, nil), formation}
}

type server struct {
	*api.Peer
	formation model.Formation
}

func (s server) Assignment(ctx context.Context, after uint64) (*api.Assigned, error) {
	route := api.RouteAssignment.Query(url.Values{"after": {strconv.FormatUint(after, 10)}, "formation": {string(s.formation)}})
	return api.Call[*api.Assigned](ctx, s.Peer, route, api.Empty{})
}

func (s server) Report(ctx context.Context, report model.Report) (model.Underway, error) {
	return api.Call[model.Underway](ctx, s.Peer, api.RouteReport, report)
}

// Join loads a node's state, or calls waiting and waits to be admitted if it has none. It returns nil if ctx ends first.
func Join(ctx context.Context, dir nodedir.Dir, assignments *leaseholder.Assignments, log *slog.Logger, waiting func()) (*Network, error) {
	if err := dir.SetDamagedStateAside(log); err != nil {
		return nil, err
	}
	member, admitted, err := lease.LoadMember(dir.StateDir())
	if err != nil {
		return nil, err
	}
	if assigned, err := assignments.Load(); err != nil || (admitted && assigned) {
		return &Network{Member: member, dir: dir, assignments: assignments}, err
	}
	// Admission needs other hosts, which may start later.
	waiting()
	client := api.NewClient(dir.Credentials, dir.Servers)
	defer client.Close()
	request := api.AdmitRequest{Incarnation: model.Incarnation(rand.Text())}
	for said := ""; ; {
		admission, err := api.Do[api.Admission](ctx, client, api.RouteAdmit, request)
		if err == nil && admission.Assignment == nil {
			err = errors.New("the leader gave no assignment")
		} else if err == nil {
			if !watch.Sleep(ctx, admission.Wait.Std(), nil) {
				return nil, nil
			}
			first := func(model.Assignment) (*model.Assignment, error) { return admission.Assignment, nil }
			if _, err := assignments.Replace(first); err != nil {
				return nil, err
			}
			member, err = lease.SaveAdmission(dir.StateDir(), request.Incarnation, admission)
			return &Network{Member: member, dir: dir, assignments: assignments}, err
		}
		if !watch.Sleep(ctx, 250*time.Millisecond, nil) {
			return nil, nil
		}
		if err.Error() != said {
			said = err.Error()
			log.Info("waiting to be admitted", "because", said)
		}
	}
}

type dialFunc func(context.Context, model.MemberName) (net.Conn, error)

// warmConns are connections that a node opens to the servers while an epoch ends. If it
// gets the next one, its first renewal takes one round trip instead of three.
// Nothing is sent on a warm connection, and one that has broken costs a retry.
type warmConns struct {
	mu   sync.Mutex
	idle map[model.MemberName]net.Conn
}

// keep holds one for each server, from the revocation until the next holder writes.
func (s *warmConns) keep(ctx context.Context, assignments *watch.Value[model.Assignment], dial dialFunc) {
	watch.Each(ctx, assignments, func(a model.Assignment) []api.Endpoint {
		if a.Epoch > 0 && (a.Revoked >= a.Epoch || !a.Writing) {
			return api.Endpoints(a.Servers)
		}
		return nil
	}, func(ctx context.Context, server api.Endpoint) {
		if conn, err := dial(ctx, server.Name); err == nil {
			s.put(server.Name, conn)
			<-ctx.Done()
			s.put(server.Name, nil)
		}
	})
}

// put closes the connection whose place it takes.
func (s *warmConns) put(server model.MemberName, conn net.Conn) {
	if old := s.swap(server, conn); old != nil {
		_ = old.Close()
	}
}

// take returns nil if there is none.
func (s *warmConns) take(server model.MemberName) net.Conn { return s.swap(server, nil) }

func (s *warmConns) swap(server model.MemberName, conn net.Conn) net.Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.idle == nil {
		s.idle = map[model.MemberName]net.Conn{}
	}
	conn, s.idle[server] = s.idle[server], conn
	return conn
}
