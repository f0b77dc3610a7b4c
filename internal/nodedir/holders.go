package nodedir

import (
	"path/filepath"

	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/pki"
)

// holder is what one directory should hold.
type holder struct {
	manifest
	// hosts are the names and addresses at which its certificate may serve.
	hosts []config.Host
	// readsBackups gives it the private half of the backup key.
	readsBackups bool
}

func (h holder) path(out string) string { return filepath.Join(out, string(h.Identity.Name)) }

func holdersOf(topology config.Topology) []holder {
	readers := map[config.MemberName]bool{config.MemberName(pki.RoleAdmin): true}
	for _, service := range topology.Services {
		if service.Backup != nil && service.Backup.Engine == config.EngineBuiltin {
			readers[service.Backup.Verify.Node] = true
			for node := range service.Nodes() {
				readers[node] = readers[node] || service.Strategy == config.BackupRestore
			}
		}
	}
	newHolder := func(role pki.Role, name config.MemberName) holder {
		return holder{
			manifest:     manifest{Cluster: topology.Cluster, Identity: pki.Identity{Role: role, Name: name}, Servers: topology.ServerAddresses()},
			readsBackups: readers[name],
		}
	}

	var holders []holder
	for _, name := range topology.ServerNames() {
		server, h := topology.Servers[name], newHolder(pki.RoleServer, name)
		h.Address, h.DNS, h.Health = server.Address, server.DNS, server.Health
		h.hosts = []config.Host{server.Address.Host()}
		holders = append(holders, h)
	}
	for _, serviceName := range topology.ServiceNames() {
		service := topology.Services[serviceName]
		for _, name := range service.NodeNames() {
			node, h := service.Nodes()[name], newHolder(pki.RoleAgent, name)
			h.Address, h.Health = node.Address, node.Health
			h.hosts = append(primaryNames(service), node.Address.Host(), node.Postgres.Host())
			holders = append(holders, h)
		}
	}
	for _, name := range topology.AgentNames() {
		h := newHolder(pki.RoleAgent, name)
		h.Address, h.Health, h.Standalone = topology.Agents[name].Address, topology.Agents[name].Health, true
		h.hosts = []config.Host{h.Address.Host()}
		holders = append(holders, h)
	}
	for _, role := range []pki.Role{pki.RoleAdmin, pki.RoleOperator, pki.RoleViewer} {
		holders = append(holders, newHolder(role, config.MemberName(role)))
	}
	return holders
}

// primaryNames are the names by which applications find whichever node is the
// primary, and which they check with sslmode=verify-full.
func primaryNames(service config.Service) []config.Host {
	var names []config.Host
	for _, record := range service.Records {
		if record.Primary {
			names = append(names, config.Host(record.Name))
		}
	}
	return names
}
