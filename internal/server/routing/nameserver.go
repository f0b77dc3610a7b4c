package routing

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/failoverd/failoverd/dnsctl"
	"github.com/failoverd/failoverd/dnsctl/authoritative"
	"github.com/failoverd/failoverd/internal/core/model"
)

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
