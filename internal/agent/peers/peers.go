// Package peers is how a node calls the servers and the other nodes over the network.
package peers

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"strconv"

	"github.com/failoverd/failoverd/internal/agent/leaseholder"
	"github.com/failoverd/failoverd/internal/agent/node"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/peer/lease"
	"github.com/failoverd/failoverd/internal/peer/transport"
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
