// Package peers is how a server finds and calls the other members.
package peers

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/server/store"
)

// Pool holds the connections to each member that the server has called.
type Pool struct {
	Dir   nodedir.Dir
	Store *store.Store
	Open  func(model.Identity, model.Address) *api.Peer

	mu     sync.Mutex
	opened map[model.Identity]*api.Peer
}

func (p *Pool) get(role model.Role, name model.MemberName, address model.Address) *api.Peer {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.opened == nil {
		p.opened = map[model.Identity]*api.Peer{}
	}
	who := model.Identity{Role: role, Name: name}
	if peer := p.opened[who]; peer == nil || peer.Address != address {
		p.opened[who] = p.Open(who, address)
	}
	return p.opened[who]
}

// Agent returns the agent at an address.
func (p *Pool) Agent(name model.MemberName, address model.Address) *api.Peer {
	return p.get(model.RoleAgent, name, address)
}

// Servers are those of the topology, or until there is one those of the directory.
func (p *Pool) Servers(current *state.State) map[model.MemberName]model.Address {
	if current.TopologyVersion == 0 {
		return p.Dir.Servers
	}
	return current.Topology.ServerAddresses()
}

// OtherServers leaves this one out.
func (p *Pool) OtherServers(current *state.State) []api.Endpoint {
	return slices.DeleteFunc(api.Endpoints(p.Servers(current)), func(e api.Endpoint) bool { return e.Name == p.Store.Self })
}

// Server returns another server, or nil.
func (p *Pool) Server(name model.MemberName) *api.Peer {
	if address, ok := p.Servers(p.Store.Get())[name]; ok && name != p.Store.Self {
		return p.get(model.RoleServer, name, address)
	}
	return nil
}

// Members returns every server and agent of the topology, and its address.
func (p *Pool) Members() map[model.Identity]model.Address {
	current, all := p.Store.Get(), map[model.Identity]model.Address{}
	for name, address := range p.Servers(current) {
		all[model.Identity{Role: model.RoleServer, Name: name}] = address
	}
	for name, agent := range current.Topology.Agents {
		all[model.Identity{Role: model.RoleAgent, Name: name}] = agent.Address
	}
	for _, service := range current.Topology.Services {
		for name, node := range service.Nodes() {
			all[model.Identity{Role: model.RoleAgent, Name: name}] = node.Address
		}
	}
	return all
}

// AskServer calls a server, which may be this one.
func AskServer[Out, In any](
	ctx context.Context, p *Pool, name model.MemberName, route api.Route, in In, timeout time.Duration,
) (Out, error) {
	address, ok := p.Servers(p.Store.Get())[name]
	if !ok {
		return *new(Out), fmt.Errorf("%s is no longer in the topology", name)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return api.Call[Out](ctx, p.get(model.RoleServer, name, address), route, in)
}

// AskAgent calls a node's agent, or one with no database.
func AskAgent[Out, In any](
	ctx context.Context, p *Pool, name model.MemberName, route api.Route, in In, timeout time.Duration,
) (Out, error) {
	address, ok := p.Store.Get().Topology.AgentAddress(name)
	if !ok {
		return *new(Out), fmt.Errorf("%s is no longer in the topology", name)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return api.Call[Out](ctx, p.Agent(name, address), route, in)
}
