package proxies

import (
	"context"
	"fmt"
	"hash/fnv"
	"strconv"
	"sync"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy/monitor"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/server/store"
)

// Orders answers a proxy as soon as there is something new for it, and otherwise after [api.ProxyWait].
func (r *Registry) Orders(ctx context.Context, request api.Request[api.ProxyQuestion]) (api.ProxyOrders, error) {
	ctx, cancel := context.WithTimeout(ctx, api.ProxyWait)
	defer cancel()
	for {
		_, routed := r.Router.Watch()
		// A switchover's hold ends only once the state says that the primary drains. So the holds are read first, and
		// the state is the store's, which may be ahead of the router's. Otherwise an answer could lack both.
		asked, changed := r.asked.Watch()
		orders, err := r.ordersOf(r.Store.Get(), asked, request.Caller.Name)
		if err != nil || orders.Tag != request.Body.Tag || ctx.Err() != nil {
			return orders, err
		}
		select {
		case <-routed:
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (r *Registry) ordersOf(current *state.State, asked requests, name model.MemberName) (api.ProxyOrders, error) {
	spec, err := r.specOf(current, name)
	if err != nil {
		return api.ProxyOrders{}, err
	}
	orders := api.ProxyOrders{
		Current: r.Store.Current(), Topology: current.TopologyVersion, Proxy: spec, Servers: current.Topology.ServerAddresses(),
		Routes:  map[model.ServiceName]api.ProxyRoute{},
		Holds:   keep(asked.holds, func(hold api.ProxyHold) bool { return spec.Serves(hold.Service) }),
		Surveys: keep(asked.surveys, func(survey api.ProxySurvey) bool { return spec.Serves(survey.Service) }),
	}
	tagged := fmt.Append(nil, current.Formation, orders.Current, orders.Topology, orders.Holds, orders.Surveys)
	for _, listener := range spec.Listen {
		if route, ok := r.route(current, listener.Service); ok {
			orders.Routes[listener.Service] = route
			tagged = fmt.Appendln(tagged, route.SystemID, route.Epoch, route.Version, route.Primary, route.Revoked, route.Draining)
		}
	}
	hash := fnv.New64a()
	_, _ = hash.Write(tagged) // A hash takes everything.
	orders.Tag = strconv.FormatUint(hash.Sum64(), 36)
	return orders, nil
}

// routeCache lets all the copies that wake at one change share the work of a route.
type routeCache struct {
	mu       sync.Mutex
	topology uint64
	built    map[model.ServiceName]builtRoute
}

type builtRoute struct {
	api.ProxyRoute
	// from is shared by all the states in which the service is the same.
	from *state.Service
	at   fencing.Instant
}

// routeAge is how old a route's lags and state may be.
const routeAge = 2 * store.Tick

// route is false for a service whose database no agents run. Callers must not modify the route.
func (r *Registry) route(current *state.State, name model.ServiceName) (api.ProxyRoute, bool) {
	cache, now := &r.routes, r.Store.Host.Now()
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if cache.built == nil || cache.topology != current.TopologyVersion {
		cache.topology, cache.built = current.TopologyVersion, map[model.ServiceName]builtRoute{}
	}
	if last, ok := cache.built[name]; ok && last.from == current.Services[name] && now.Sub(last.at) < routeAge {
		return last.ProxyRoute, true
	}
	nodes := current.Topology.Services[name].NodeNames()
	if len(nodes) == 0 {
		return api.ProxyRoute{}, false
	}
	assignment, _ := current.Assignment(nodes[0])
	route, view := api.RouteOf(assignment), r.Observations.View(current, name)
	for node, described := range route.Nodes {
		described.Lag = view.ReadLag(node)
		route.Nodes[node] = described
	}
	is, why, _ := monitor.Summary(view)
	route.State = fmt.Sprintf("%s: %s", is, why)
	cache.built[name] = builtRoute{route, current.Services[name], now}
	return route, true
}
