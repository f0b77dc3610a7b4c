package routing

import (
	"context"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/durable"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

const (
	routesFile, routesFormat = "routes.json", 1
	// askEvery is the pause after a server has failed to answer, and between two questions to an agent.
	askEvery = 250 * time.Millisecond
)

// Follower keeps a table up to date.
type Follower struct {
	Table watch.Value[Table]

	dir nodedir.Dir
	log *slog.Logger
	mu  sync.Mutex
	knowledge
}

// NewFollower starts from what the proxy knew when it last ran, or else from its directory.
func NewFollower(dir nodedir.Dir, log *slog.Logger) *Follower {
	f := &Follower{dir: dir, log: log, knowledge: knowledge{
		servers: map[model.MemberName]word[api.ProxyOrders]{}, agents: map[agent]word[api.NodeRoute]{},
		draining: map[model.ServiceName]word[model.RunID]{},
	}}
	saved, found, err := durable.Load[remembered](f.file(), routesFormat)
	if err != nil {
		log.Warn("cannot read the saved routes, and will ask for them", "error", err)
	}
	if f.known = saved; !found || err != nil || saved.Routes == nil {
		f.known = remembered{Proxy: dir.Proxy.Proxy, Servers: dir.Servers, Routes: map[model.ServiceName]api.ProxyRoute{}}
	}
	f.update(func() {})
	return f
}

func (f *Follower) file() string { return filepath.Join(f.dir.StateDir(), routesFile) }

func (f *Follower) update(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	f.Table.Set(f.conclude(time.Now()))
}

// Servers lists those of the table, and those of the directory in case the table is an earlier cluster's.
func (f *Follower) Servers(table Table) []api.Endpoint {
	all := maps.Clone(f.dir.Servers)
	maps.Copy(all, table.Servers)
	return api.Endpoints(all)
}

// Server returns a caller of one of them.
func (f *Follower) Server(at api.Endpoint) *api.Peer {
	return api.NewPeer(f.dir.Credentials, model.Identity{Role: model.RoleServer, Name: at.Name}, at.Address, nil)
}

// Run returns when ctx ends.
func (f *Follower) Run(ctx context.Context) {
	var loops sync.WaitGroup
	defer loops.Wait()
	loops.Go(func() { watch.Each(ctx, &f.Table, f.Servers, f.listen) })
	loops.Go(func() { watch.Each(ctx, &f.Table, f.agentsToAsk, f.ask) })
	// Time alone ends a hold whose server has gone.
	for saved := (remembered{}); watch.Sleep(ctx, api.ProxyWait, nil); {
		var known remembered
		if f.update(func() { known = f.known.lasting() }); !reflect.DeepEqual(known, saved) {
			saved = known
			f.save(known)
		}
	}
}

// lasting leaves out what is only true for a moment.
func (r remembered) lasting() remembered {
	r.Routes = maps.Clone(r.Routes)
	for service, route := range r.Routes {
		route.State, route.Nodes = "", maps.Clone(route.Nodes)
		for name, node := range route.Nodes {
			node.Lag = nil
			route.Nodes[name] = node
		}
		r.Routes[service] = route
	}
	return r
}

// save may fail: a directory can be read-only, and the agents know the routes too.
func (f *Follower) save(known remembered) {
	err := os.MkdirAll(f.dir.StateDir(), 0o700)
	if err == nil {
		err = durable.Save(f.file(), routesFormat, known)
	}
	if err != nil {
		f.log.Debug("cannot save the routes", "error", err)
	}
}

func (f *Follower) listen(ctx context.Context, server api.Endpoint) {
	peer := f.Server(server)
	defer peer.Close()
	for tag, failing := "", false; ctx.Err() == nil; {
		callCtx, cancel := context.WithTimeout(ctx, api.Freshness)
		orders, err := api.Call[api.ProxyOrders](callCtx, peer, api.RouteProxyOrders, api.ProxyQuestion{Tag: tag})
		cancel()
		if err == nil {
			tag, failing = orders.Tag, false
			f.update(func() { f.servers[server.Name] = word[api.ProxyOrders]{orders, time.Now()} })
			continue
		}
		if !failing && ctx.Err() == nil {
			f.log.Warn("a server gives no routes", "error", err)
		}
		tag, failing = "", true
		watch.Sleep(ctx, askEvery, nil)
	}
}

func (f *Follower) agentsToAsk(table Table) (agents []agent) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.hearsLeader(time.Now()) {
		return nil
	}
	for _, listener := range table.Proxy.Listen {
		addresses := map[model.MemberName]model.Address{}
		maps.Copy(addresses, f.dir.Proxy.Agents[listener.Service])
		for name, node := range table.Services[listener.Service].Nodes {
			addresses[name] = node.Agent
		}
		for _, at := range api.Endpoints(addresses) {
			agents = append(agents, agent{listener.Service, at})
		}
	}
	return agents
}

func (f *Follower) ask(ctx context.Context, of agent) {
	peer := api.NewPeer(f.dir.Credentials, model.Identity{Role: model.RoleAgent, Name: of.Name}, of.Address, nil)
	defer peer.Close()
	for goOn := true; goOn; goOn = watch.Sleep(ctx, askEvery, nil) {
		callCtx, cancel := context.WithTimeout(ctx, api.Freshness)
		route, err := api.Call[api.NodeRoute](callCtx, peer, api.RouteNodeRoute, api.Empty{})
		if cancel(); err == nil {
			f.update(func() { f.agents[of] = word[api.NodeRoute]{route, time.Now()} })
		}
	}
}
