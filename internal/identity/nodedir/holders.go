package nodedir

import (
	"path/filepath"

	"github.com/failoverd/failoverd/internal/core/model"
)

// holder is what one directory should hold.
type holder struct {
	manifest
	// hosts are the names and addresses at which its certificate may serve.
	hosts []model.Host
	// readsBackups gives it the private half of the backup key.
	readsBackups bool
}

func (h holder) path(out string) string { return filepath.Join(out, string(h.Identity.Name)) }

func holdersOf(topology model.Topology) []holder {
	readers := map[model.MemberName]bool{model.MemberName(model.RoleAdmin): true}
	for _, service := range topology.Services {
		if service.Backup != nil && service.Backup.Traits().UsesKey {
			readers[service.Backup.Verify.Node] = true
			for node := range service.Nodes() {
				readers[node] = readers[node] || service.Strategy == model.BackupRestore
			}
		}
	}
	newHolder := func(role model.Role, name model.MemberName) holder {
		return holder{
			manifest:     manifest{Cluster: topology.Cluster, Identity: model.Identity{Role: role, Name: name}, Servers: topology.ServerAddresses()},
			readsBackups: readers[name],
		}
	}

	var holders []holder
	for _, name := range topology.ServerNames() {
		server, h := topology.Servers[name], newHolder(model.RoleServer, name)
		h.Address, h.DNS, h.Health = server.Address, server.DNS, server.Health
		h.hosts = []model.Host{server.Address.Host()}
		holders = append(holders, h)
	}
	for _, serviceName := range topology.ServiceNames() {
		service := topology.Services[serviceName]
		for _, name := range service.NodeNames() {
			node, h := service.Nodes()[name], newHolder(model.RoleAgent, name)
			h.Address, h.Health = node.Address, node.Health
			h.hosts = append(primaryNames(service), node.Address.Host(), node.Postgres.Host())
			holders = append(holders, h)
		}
	}
	for _, name := range topology.AgentNames() {
		h := newHolder(model.RoleAgent, name)
		h.Address, h.Health, h.Standalone = topology.Agents[name].Address, topology.Agents[name].Health, true
		h.hosts = []model.Host{h.Address.Host()}
		holders = append(holders, h)
	}
	for _, role := range []model.Role{model.RoleAdmin, model.RoleOperator, model.RoleViewer} {
		holders = append(holders, newHolder(role, model.MemberName(role)))
	}
	return holders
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
