package routing

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
)

// drainLasts is a little longer than a primary stays stopped for a switchover of which it hears no more.
const drainLasts = 31 * time.Second

// word is the latest from one member.
type word[T any] struct {
	said T
	at   time.Time
}

func (w word[T]) fresh(now time.Time) bool { return now.Sub(w.at) < api.Freshness }

// knowledge is what the members have said, and what has been concluded from it.
type knowledge struct {
	servers map[model.MemberName]word[api.ProxyOrders]
	agents  map[agent]word[api.NodeRoute]
	known   remembered
	// draining is when each service's drain was first heard of.
	draining map[model.ServiceName]word[model.RunID]
}

type agent struct {
	service model.ServiceName
	api.Endpoint
}

// remembered is the content of the routes' file.
type remembered struct {
	Topology uint64                               `json:"topology"`
	Proxy    model.Proxy                          `json:"proxy"`
	Servers  map[model.MemberName]model.Address   `json:"servers"`
	Routes   map[model.ServiceName]api.ProxyRoute `json:"routes"`
}

func compare(a, b api.ProxyRoute) int {
	return cmp.Or(cmp.Compare(a.Epoch, b.Epoch), cmp.Compare(a.Version, b.Version))
}

func (k *knowledge) hearsLeader(now time.Time) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(k.servers)), func(w word[api.ProxyOrders]) bool {
		return w.fresh(now) && w.said.Current
	})
}

// conclude follows the highest epoch of each service, and never goes back.
func (k *knowledge) conclude(now time.Time) Table {
	table := Table{Services: map[model.ServiceName]Service{}}
	var holds []api.ProxyHold
	var orders []word[api.ProxyOrders]
	for _, w := range k.servers {
		if w.fresh(now) {
			orders, holds, table.Surveys = append(orders, w), append(holds, w.said.Holds...), append(table.Surveys, w.said.Surveys...)
		}
	}
	// Among equal routes the last wins: a current server's, and then the newest, for its lags.
	rank := map[bool]int{true: 1}
	slices.SortFunc(orders, func(a, b word[api.ProxyOrders]) int {
		return cmp.Or(cmp.Compare(rank[a.said.Current], rank[b.said.Current]), a.at.Compare(b.at))
	})
	for _, w := range orders {
		k.takeOrders(w.said, orders)
	}
	hearsLeader := k.hearsLeader(now)
	if !hearsLeader {
		k.takeAgents(now)
	}
	maps.DeleteFunc(k.known.Routes, func(name model.ServiceName, _ api.ProxyRoute) bool {
		// Sessions that are open go on being looked after, unless the cluster has dropped the proxy from their service.
		return hearsLeader && !k.known.Proxy.Serves(name)
	})
	table.Proxy, table.Servers = k.known.Proxy, k.known.Servers
	for name, route := range k.known.Routes {
		if k.draining[name].said != route.Draining {
			k.draining[name] = word[model.RunID]{route.Draining, now}
		} else if now.Sub(k.draining[name].at) > drainLasts {
			route.Draining = 0
		}
		own := slices.DeleteFunc(slices.Clone(holds), func(h api.ProxyHold) bool { return h.Service != name })
		table.Services[name] = Service{route, own}
	}
	return table
}

func (k *knowledge) takeOrders(orders api.ProxyOrders, all []word[api.ProxyOrders]) {
	for name, route := range orders.Routes {
		// The epochs of another database under the same name start again.
		last := k.known.Routes[name]
		stillThere := func(w word[api.ProxyOrders]) bool {
			return w.said.Current && w.said.Routes[name].SystemID == last.SystemID
		}
		if compare(route, last) >= 0 || orders.Current && !slices.ContainsFunc(all, stillThere) {
			k.known.Routes[name] = route
		}
	}
	if orders.Current || orders.Topology >= k.known.Topology {
		k.known.Topology, k.known.Proxy, k.known.Servers = orders.Topology, orders.Proxy, orders.Servers
	}
}

// takeAgents measures each standby's lag from the latest moment at which any node knows that the primary ran.
func (k *knowledge) takeAgents(now time.Time) {
	latest := map[model.ServiceName]time.Time{}
	for from, w := range k.agents {
		if !w.fresh(now) {
			continue
		}
		if compare(w.said.Route, k.known.Routes[from.service]) > 0 {
			k.known.Routes[from.service] = w.said.Route
		}
		if stamp, heard := latest[from.service]; !heard || w.said.Stamp.After(stamp) {
			latest[from.service] = w.said.Stamp
		}
	}
	for service, stamp := range latest {
		route := k.known.Routes[service]
		route.Nodes, route.State = maps.Clone(route.Nodes), "the proxy hears no leader of the servers"
		for name, node := range route.Nodes {
			node.Lag = nil
			if w := k.agents[agent{service, api.Endpoint{Name: name, Address: node.Agent}}]; w.fresh(now) && !w.said.CaughtUp.IsZero() {
				node.Lag = new(model.Duration(max(0, stamp.Sub(w.said.CaughtUp))))
			}
			route.Nodes[name] = node
		}
		k.known.Routes[service] = route
	}
}
