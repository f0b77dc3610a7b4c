package server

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
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// mirror keeps the server's grantor, DNS answers and route checks in step with the state.
type mirror struct {
	*server
	// names is nil for a server that answers no DNS.
	names    *authoritative.Server
	topology uint64
	// versions is the sum of the services' versions, and so grows with any of them.
	versions uint64
	shown    map[model.ServiceName]direction
}

// direction is where a server sends a service's clients.
type direction struct {
	epoch   fencing.Epoch
	node    model.MemberName
	region  model.RegionName
	trusted bool
}

func (m *mirror) run(ctx context.Context) {
	for {
		state, changed := m.watchAll()
		current := m.current()
		directions := map[model.ServiceName]direction{}
		var versions uint64
		for name := range state.Topology.Services {
			directions[name] = m.direct(state, name, current)
			versions += state.Service(name).Version
		}
		if state.TopologyVersion != m.topology || versions != m.versions || !maps.Equal(directions, m.shown) {
			m.show(ctx, state, directions)
			m.topology, m.versions, m.shown = state.TopologyVersion, versions, directions
		}
		if m.names != nil {
			m.names.SetCurrent(current)
		}
		if !watch.Sleep(ctx, tick, changed) {
			return
		}
	}
}

// direct trusts a state that is a leader's, or that nothing could have changed
// without the holder's consent. Failing that, it follows a holder that has a lease.
func (m *mirror) direct(state *state.State, name model.ServiceName, current bool) direction {
	service, grantor := state.Service(name), m.grantor.Load()
	latest := grantor.Configure(name, state.Granting(name))
	heard := grantor.Last(name)
	immovable := !service.Leased() && !service.Suspended() && !service.IsRevoked()
	known := direction{service.Epoch, service.Named, service.ActiveRegion, current || (latest && immovable)}
	node, isNode := state.Topology.Services[name].Nodes()[heard.Holder]
	switch live := isNode && heard.LiveUntil > m.host.Now() && heard.Epoch >= service.Epoch; {
	case live && (!current || heard.Epoch > service.Epoch):
		return direction{heard.Epoch, heard.Holder, node.Region, true}
	case heard.Epoch > service.Epoch:
		known.trusted = false
	}
	return known
}

func (m *mirror) show(ctx context.Context, current *state.State, directions map[model.ServiceName]direction) {
	topology := current.Topology
	m.routes.Set(directions)
	if m.names == nil {
		return
	}
	for name := range m.shown {
		if _, kept := directions[name]; !kept {
			m.names.Remove(string(name))
		}
	}
	for name, to := range directions {
		own := slices.DeleteFunc(records(current, name, model.Placement{Node: to.node, Region: to.region}), func(record dnsctl.Record) bool {
			return topology.Zones[zoneOf(topology, record)].Remote()
		})
		err := m.names.Apply(ctx, dnsctl.Change{Service: string(name), Epoch: to.epoch, Records: own})
		m.names.SetTrusted(string(name), to.trusted && err == nil)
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
	m.names.SetZones(zones, servers)
	m.names.SetOtherZones(others)
}

// dnsAddress is where others reach a server's DNS, which may listen on every interface.
func dnsAddress(server model.Server) model.Address {
	if ip, err := netip.ParseAddr(string(server.DNS.Host())); server.DNS != "" && (server.DNS.Host() == "" || (err == nil && ip.IsUnspecified())) {
		return model.Address(net.JoinHostPort(string(server.Address.Host()), strconv.Itoa(int(server.DNS.Port()))))
	}
	return server.DNS
}
