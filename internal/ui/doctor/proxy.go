package doctor

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
)

// checkProxyTopology needs no file: a proxy's directory says all that the proxy needs to start.
func (e *exam) checkProxyTopology(given *model.Topology) {
	name := e.dir.Identity.Name
	e.proxy = e.dir.Proxy.Proxy
	if given == nil {
		e.ok("topology", "going by what drctl init wrote for %s", name)
		return
	}
	proxy, known := given.Proxies[name]
	if !e.isIn(*given, known) {
		return
	}
	if reflect.DeepEqual(proxy, e.proxy) {
		e.checkServers(*given)
	} else {
		// A running proxy follows the servers, but a new copy starts from the directory.
		e.warn("topology", fixInit, "the file describes %s otherwise than its directory does", name)
	}
	e.topology, e.proxy = *given, proxy
}

// proxyNodes are the nodes of the proxy's services. Only the file or an agent can say where their PostgreSQL is.
func (e *exam) proxyNodes() map[model.MemberName]api.ProxyNode {
	nodes := map[model.MemberName]api.ProxyNode{}
	for _, listener := range e.proxy.Listen {
		if service, known := e.topology.Services[listener.Service]; known {
			for name, node := range service.Nodes() {
				nodes[name] = api.ProxyNode{Agent: node.Address, Postgres: node.Postgres}
			}
			continue
		}
		for name, address := range e.dir.Proxy.Agents[listener.Service] {
			nodes[name] = api.ProxyNode{Agent: address}
		}
	}
	return nodes
}

// checkProxyLinks holds no link to a lease, since none depends on a proxy.
func (e *exam) checkProxyLinks(ctx context.Context) {
	nodes, links := e.proxyNodes(), e.serverLinks(0)
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		links = append(links, link{peer: model.Identity{Role: model.RoleAgent, Name: name}, address: nodes[name].Agent})
	}
	found, routes := make([]findings, len(links)), make([]api.ProxyRoute, len(links))
	var calls sync.WaitGroup
	for i, outcome := range e.reach(ctx, links) {
		if outcome == answered && links[i].peer.Role == model.RoleAgent {
			calls.Go(func() { routes[i] = e.askRoute(ctx, links[i], &found[i]) })
		}
	}
	calls.Wait()
	e.findings = append(e.findings, slices.Concat(found...)...)
	for _, route := range routes {
		for name, told := range route.Nodes {
			nodes[name] = api.ProxyNode{Postgres: cmp.Or(nodes[name].Postgres, told.Postgres)}
		}
	}
	var databases []link
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		if address := nodes[name].Postgres; address != "" {
			databases = append(databases, link{peer: model.Identity{Role: model.RoleAgent, Name: name}, address: address, postgres: true})
		} else {
			e.warn("link", "pass the topology file with -f", "no agent said where PostgreSQL of %s is, so that link is not checked", name)
		}
	}
	e.reach(ctx, databases)
}

// askRoute asks an agent what the proxy asks while it hears no server.
func (e *exam) askRoute(ctx context.Context, agent link, found *findings) api.ProxyRoute {
	const check = "route"
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	peer := api.NewPeer(e.dir.Credentials, agent.peer, agent.address, nil)
	defer peer.Close()
	answer, err := api.Call[api.NodeRoute](ctx, peer, api.RouteNodeRoute, api.Empty{})
	switch {
	case err == nil:
		found.ok(check, "%s answers this proxy, and knows of epoch %d", agent.peer.Name, answer.Route.Epoch)
	case model.CodeOf(err) == model.CodeUnavailable:
		found.warn(check, "run this again once the service has started", "%s has no route to give yet: %v", agent.peer.Name, err)
	default:
		found.fail(check, "upgrade that agent if it is of an earlier release, and apply a topology that has this proxy",
			"%s does not serve this proxy: %v", agent.peer.Name, err)
	}
	return answer.Route
}
