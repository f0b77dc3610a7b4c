package nodedir

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
)

// dirSpec is what one directory should hold.
type dirSpec struct {
	manifest
	// hosts are the names and addresses at which its certificate may serve.
	hosts []model.Host
	// readsBackups gives it the private half of the backup key.
	readsBackups bool
}

func (s dirSpec) path(out string) string { return filepath.Join(out, string(s.Identity.Name)) }

func dirSpecs(topology model.Topology) []dirSpec {
	readers := map[model.MemberName]bool{model.MemberName(model.RoleAdmin): true}
	for _, service := range topology.Services {
		if service.Backup != nil && service.Backup.Traits().UsesKey {
			readers[service.Backup.Verify.Node] = true
			for node := range service.Nodes() {
				readers[node] = readers[node] || service.Strategy == model.BackupRestore
			}
		}
	}
	newSpec := func(role model.Role, name model.MemberName) dirSpec {
		identity := model.Identity{Role: role, Name: name}
		return dirSpec{
			manifest:     manifest{Cluster: topology.Cluster, Identity: identity, Servers: topology.ServerAddresses()},
			readsBackups: readers[name],
		}
	}

	var specs []dirSpec
	for _, name := range topology.ServerNames() {
		server, s := topology.Servers[name], newSpec(model.RoleServer, name)
		s.Address, s.DNS, s.Health = server.Address, server.DNS, server.Health
		s.hosts = []model.Host{server.Address.Host()}
		specs = append(specs, s)
	}
	for _, serviceName := range topology.ServiceNames() {
		service := topology.Services[serviceName]
		for _, name := range service.NodeNames() {
			node, s := service.Nodes()[name], newSpec(model.RoleAgent, name)
			s.Address, s.Health = node.Address, node.Health
			s.hosts = append(primaryNames(service), node.Address.Host(), node.Postgres.Host())
			specs = append(specs, s)
		}
	}
	for _, name := range topology.AgentNames() {
		s := newSpec(model.RoleAgent, name)
		s.Address, s.Health, s.Standalone = topology.Agents[name].Address, topology.Agents[name].Health, true
		s.hosts = []model.Host{s.Address.Host()}
		specs = append(specs, s)
	}
	for _, name := range slices.Sorted(maps.Keys(topology.Proxies)) {
		proxy, s := topology.Proxies[name], newSpec(model.RoleProxy, name)
		s.Health, s.Proxy, s.hosts = proxy.Health, seedOf(topology, proxy), listenHosts(proxy)
		specs = append(specs, s)
	}
	for _, role := range []model.Role{model.RoleAdmin, model.RoleOperator, model.RoleViewer} {
		specs = append(specs, newSpec(role, model.MemberName(role)))
	}
	return specs
}

func seedOf(topology model.Topology, proxy model.Proxy) *model.ProxySeed {
	seed := &model.ProxySeed{Proxy: proxy, Agents: map[model.ServiceName]map[model.MemberName]model.Address{}}
	for _, listener := range proxy.Listen {
		agents := map[model.MemberName]model.Address{}
		for name, node := range topology.Services[listener.Service].Nodes() {
			agents[name] = node.Address
		}
		seed.Agents[listener.Service] = agents
	}
	return seed
}

// listenHosts are the names by which clients reach a proxy, as far as the topology tells.
func listenHosts(proxy model.Proxy) []model.Host {
	var hosts []model.Host
	for _, listener := range proxy.Listen {
		host := listener.Address.Host()
		if !host.IsWildcard() {
			hosts = append(hosts, host)
		}
		if host.IsWildcard() || host.IsLoopback() {
			hosts = append(hosts, "localhost", "127.0.0.1", "::1")
		}
	}
	return hosts
}

// primaryNames are the names by which applications find whichever node is the
// primary, and which they check with sslmode=verify-full.
func primaryNames(service model.Service) []model.Host {
	var names []model.Host
	for _, record := range service.Records {
		if record.Primary {
			names = append(names, model.Host(record.Name))
		}
	}
	return names
}
