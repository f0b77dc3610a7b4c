package config

import (
	"maps"
	"slices"
)

// ZoneProvider says who answers for a zone.
type ZoneProvider string

// ProviderBuiltin makes the servers answer for the zone themselves.
const ProviderBuiltin ZoneProvider = "builtin"

// Zone is a DNS zone that holds services' records.
type Zone struct {
	Provider ZoneProvider `json:"provider"`
	// Resolvers are those through which clients see the zone.
	Resolvers []Address `json:"resolvers,omitempty"`
}

// ZoneOf returns the longest zone that contains name.
func (t Topology) ZoneOf(name DomainName) (DomainName, bool) {
	var best DomainName
	for zone := range t.Zones {
		if name.Within(zone) && len(zone) > len(best) {
			best = zone
		}
	}
	return best, best != ""
}

func (d *decoder) zones(f field) {
	names := claims{}
	pairs := f.pairs()
	d.zonesInDoubt = f.present() && !f.empty() && len(pairs) == 0
	for _, p := range pairs {
		name := p.key.domainName()
		names.take(string(name), p.key, "each zone once")
		o := p.value.object("provider", "resolvers")
		zone := Zone{Provider: oneOf(o.optional("provider"), ProviderBuiltin), Resolvers: each(o.optional("resolvers"), field.address)}
		if name == "" {
			d.zonesInDoubt = true
			continue
		}
		put(&d.topology.Zones, name, zone)
	}
}

func (d *decoder) zoneNames() []DomainName { return slices.Sorted(maps.Keys(d.topology.Zones)) }
