package model

import "slices"

// ZoneProvider says who answers for a zone.
type ZoneProvider string

// The providers. With the built-in one, the servers answer for the zone themselves.
const (
	ProviderBuiltin ZoneProvider = "builtin"
	ProviderRoute53 ZoneProvider = "route53"
	ProviderRFC2136 ZoneProvider = "rfc2136"
	ProviderCommand ZoneProvider = "command"
)

// Zone is a DNS zone that holds services' records.
type Zone struct {
	Provider ZoneProvider `json:"provider"`
	// Resolvers are those through which clients see the zone.
	Resolvers []Address `json:"resolvers,omitempty"`
	// NameServers, if set, are asked in place of those that the provider knows.
	NameServers []Address `json:"name_servers,omitempty"`
	// CheckEvery is how often the leader looks for changes by hand.
	CheckEvery Duration `json:"check_every_seconds,omitempty"`

	// ZoneID and AWS are for Route 53.
	ZoneID HostedZone `json:"zone_id,omitempty"`
	AWS    AWS        `json:"aws,omitzero"`
	// Server and TSIG are for RFC 2136.
	Server Address `json:"server,omitempty"`
	TSIG   TSIG    `json:"tsig,omitzero"`
	// Run names an executable in each server's hooks directory.
	Run string `json:"run,omitempty"`
}

// HostedZone is the id of a zone in Route 53.
type HostedZone string

// TSIG names a key, and says where each server finds its secret.
type TSIG struct {
	Name       DomainName `json:"name"`
	Algorithm  string     `json:"algorithm"`
	SecretFile string     `json:"secret_file,omitempty"`
	SecretEnv  string     `json:"secret_env,omitempty"`
}

// Remote reports whether somebody else's servers answer for the zone.
func (z Zone) Remote() bool { return z.Provider != "" && z.Provider != ProviderBuiltin }

// ZonesOf lists, in order of name, the zones in which a service has records.
func (t Topology) ZonesOf(service ServiceName) (zones []DomainName) {
	for _, record := range t.Services[service].Records {
		zone, _ := t.ZoneOf(record.Name)
		zones = append(zones, zone)
	}
	slices.Sort(zones)
	return slices.Compact(zones)
}

// RecordsIn lists a service's records in a zone.
func (t Topology) RecordsIn(zone DomainName, service ServiceName) []DNSRecord {
	return slices.DeleteFunc(slices.Clone(t.Services[service].Records), func(record DNSRecord) bool {
		in, _ := t.ZoneOf(record.Name)
		return in != zone
	})
}

// ZoneOf returns the longest zone that contains name.
func (t Topology) ZoneOf(name DomainName) (DomainName, bool) {
	var best DomainName
	for zone := range t.Zones {
		if name.within(zone) && len(zone) > len(best) {
			best = zone
		}
	}
	return best, best != ""
}

// DNSRecord is a DNS name that follows the service. It names either the primary
// database's host or one host for each region.
type DNSRecord struct {
	Name    DomainName          `json:"name"`
	TTL     Duration            `json:"ttl_seconds"`
	Primary bool                `json:"primary,omitempty"`
	Targets map[RegionName]Host `json:"targets,omitempty"`
	// Weights, if set, spread the answers over all the regions that are well.
	Weights map[RegionName]int `json:"weights,omitempty"`
	// Alias, if set, has the hosted zone of each target, whose addresses Route 53 then answers.
	Alias map[RegionName]HostedZone `json:"alias,omitempty"`
	// HealthChecks, if set, has for each of two regions where Route 53 reaches a server's health listener.
	HealthChecks map[RegionName]Address `json:"health_checks,omitempty"`
	// TakeOver lets failoverd replace addresses that somebody else has given the name.
	TakeOver bool `json:"take_over,omitempty"`
}

// DatabaseHost is a copy of a database that clients can be sent to.
type DatabaseHost struct {
	// Place is its name in a route check: a node's, or a region's.
	Place  string
	Region RegionName
	Host   Host
}

// DatabaseHosts lists the copies of a service's database, in order of place.
func (s Service) DatabaseHosts() (all []DatabaseHost) {
	for _, name := range s.NodeNames() {
		all = append(all, DatabaseHost{string(name), s.Nodes()[name].Region, s.Nodes()[name].Postgres.Host()})
	}
	if s.Managed != nil {
		for _, region := range s.Managed.Regions() {
			all = append(all, DatabaseHost{string(region), region, s.Managed.Members[region].Endpoint.Host()})
		}
	}
	return all
}
