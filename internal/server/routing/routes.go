// Package routing decides where each service's clients go, and takes that to DNS.
package routing

import (
	"context"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/failoverd/failoverd/dnsctl"
	"github.com/failoverd/failoverd/dnsctl/authoritative"
	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/peer/lease"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/store"
)

// Route says who serves a service.
type Route struct {
	// Placement has the primary, if there is a node for it, and the active region.
	model.Placement
	Epoch fencing.Epoch
	// Draining is set while a switchover stops the primary.
	Draining bool
	// Trusted is false if the service may have moved without this server's knowledge. Such a route must not be given to clients.
	Trusted bool
}

// Table is the route of every service at one moment. Its readers must not modify it.
type Table struct {
	Routes map[model.ServiceName]Route
	// State is what the routes were computed from. It is nil until the server has joined.
	State *state.State
	// Current is set if that state is a leader's.
	Current bool
}

// Router computes the routes once, for everything that directs clients. It also keeps the server's grantor in step with the state.
type Router struct {
	Store   *store.Store
	Grantor func() *lease.Grantor

	table watch.Value[Table]
}

// Watch returns the latest table, and a channel that closes when there is another.
func (r *Router) Watch() (Table, <-chan struct{}) { return r.table.Watch() }

// Run makes a new table whenever a route, a service or the topology has changed.
func (r *Router) Run(ctx context.Context) {
	// lastVersions is the sum of the services' versions, and so grows with any of them.
	var lastVersions uint64
	for {
		current, changed := r.Store.WatchAll()
		last, next := r.table.Get(), Table{Routes: map[model.ServiceName]Route{}, State: current, Current: r.Store.Current()}
		var versions uint64
		for name := range current.Topology.Services {
			next.Routes[name] = r.Route(current, name, next.Current)
			versions += current.Service(name).Version
		}
		same := last.State != nil && last.State.TopologyVersion == current.TopologyVersion && versions == lastVersions
		if !same || last.Current != next.Current || !maps.Equal(last.Routes, next.Routes) {
			r.table.Set(next)
			lastVersions = versions
		}
		if !watch.Sleep(ctx, store.Tick, changed) {
			return
		}
	}
}

// Route trusts a state that is a leader's, or that nothing could have changed
// without the holder's consent. Failing that, it follows a holder that has a lease.
func (r *Router) Route(state *state.State, name model.ServiceName, current bool) Route {
	service, grantor := state.Service(name), r.Grantor()
	latest := grantor.Configure(name, state.Granting(name))
	heard := grantor.Last(name)
	immovable := !service.Leased() && !service.Suspended() && !service.IsRevoked()
	known := Route{
		Placement: model.Placement{Node: service.Named, Region: service.ActiveRegion},
		Epoch:     service.Epoch, Draining: service.Draining != 0, Trusted: current || (latest && immovable),
	}
	node, isNode := state.Topology.Services[name].Nodes()[heard.Holder]
	switch live := isNode && heard.LiveUntil > r.Store.Host.Now() && heard.Epoch >= service.Epoch; {
	case live && (!current || heard.Epoch > service.Epoch):
		return Route{
			Placement: model.Placement{Node: heard.Holder, Region: node.Region},
			Epoch:     heard.Epoch, Draining: known.Draining && heard.Epoch == service.Epoch, Trusted: true,
		}
	case heard.Epoch > service.Epoch:
		known.Trusted = false
	}
	return known
}

// Answer keeps the server's own name server in step with the routes, until ctx ends.
func (r *Router) Answer(ctx context.Context, names *authoritative.Server) {
	var shown Table
	for ctx.Err() == nil {
		table, changed := r.Watch()
		if table.State != nil {
			show(ctx, names, shown, table)
			names.SetCurrent(table.Current)
			shown = table
		}
		select {
		case <-ctx.Done():
		case <-changed:
		}
	}
}

func show(ctx context.Context, names *authoritative.Server, last, next Table) {
	current, topology := next.State, next.State.Topology
	for name := range last.Routes {
		if _, kept := next.Routes[name]; !kept {
			names.Remove(string(name))
		}
	}
	for name, to := range next.Routes {
		own := slices.DeleteFunc(Records(current, name, to.Placement), func(record dnsctl.Record) bool {
			return topology.Zones[zoneOf(topology, record)].Remote()
		})
		err := names.Apply(ctx, dnsctl.Change{Service: string(name), Epoch: to.Epoch, Records: own})
		names.SetTrusted(string(name), to.Trusted && err == nil)
	}
	var zones, others []string
	for name, zone := range topology.Zones {
		if zone.Remote() {
			others = append(others, string(name))
		} else {
			zones = append(zones, string(name))
		}
	}
	var servers []authoritative.NameServer
	for _, name := range topology.ServerNames() {
		if address := dnsAddress(topology.Servers[name]); address != "" {
			servers = append(servers, authoritative.NameServer{Label: string(name), Host: string(address.Host())})
		}
	}
	names.SetZones(zones, servers)
	names.SetOtherZones(others)
}

// dnsAddress is where others reach a server's DNS, which may listen on every interface.
func dnsAddress(server model.Server) model.Address {
	if ip, err := netip.ParseAddr(string(server.DNS.Host())); server.DNS != "" &&
		(server.DNS.Host() == "" || (err == nil && ip.IsUnspecified())) {
		return model.Address(net.JoinHostPort(string(server.Address.Host()), strconv.Itoa(int(server.DNS.Port()))))
	}
	return server.DNS
}
