// Package routing decides where each service's clients go, and takes that to DNS.
package routing

import (
	"context"
	"maps"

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
