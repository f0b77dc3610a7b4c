package config

import (
	"maps"
	"slices"
	"time"
)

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
func (t Topology) RecordsIn(zone DomainName, service ServiceName) []Record {
	return slices.DeleteFunc(slices.Clone(t.Services[service].Records), func(record Record) bool {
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

func (d *decoder) zones(f field) {
	names := claims{}
	pairs := f.pairs()
	d.zonesInDoubt = f.present() && !f.empty() && len(pairs) == 0
	for _, p := range pairs {
		name := p.key.domainName()
		names.take(string(name), p.key, "each zone once")
		zone := d.zone(p.value)
		if name == "" {
			d.zonesInDoubt = true
			continue
		}
		put(&d.topology.Zones, name, zone)
	}
}

func (d *decoder) zone(f field) Zone {
	o := f.shaped(zoneShape)
	zone := Zone{
		Provider:  oneOf(o.optional("provider"), ProviderBuiltin, ProviderRoute53, ProviderRFC2136, ProviderCommand),
		Resolvers: each(o.optional("resolvers"), field.address),
	}
	user, every := "the "+string(zone.Provider)+" provider", time.Minute
	switch zone.Provider {
	case ProviderBuiltin:
		o.refuse(user, "name_servers", "check_every", "zone_id", "aws", "server", "tsig", "run")
	case ProviderRoute53:
		zone.ZoneID, zone.AWS = o.optional("zone_id").hostedZone(), d.aws(o.optional("aws"))
		o.refuse(user, "server", "tsig", "run")
	case ProviderRFC2136:
		zone.Server, zone.TSIG, every = o.required("server").address(), decodeTSIG(o.required("tsig")), 10*time.Second
		o.refuse(user, "zone_id", "aws", "run")
	case ProviderCommand:
		zone.Run = o.required("run").hook()
		o.refuse(user, "zone_id", "aws", "server", "tsig")
	}
	if zone.Remote() {
		zone.NameServers, zone.CheckEvery = each(o.optional("name_servers"), field.address), o.optional("check_every").duration(every, time.Second, day)
	}
	return zone
}

func decodeTSIG(f field) TSIG {
	if !f.present() {
		return TSIG{}
	}
	o := f.shaped(tsigShape)
	file, env := o.either("secret_file", "secret_env")
	return TSIG{
		Name:       o.required("name").domainName(),
		Algorithm:  oneOf(o.optional("algorithm"), "hmac-sha256", "hmac-sha1", "hmac-sha224", "hmac-sha384", "hmac-sha512"),
		SecretFile: file.file(), SecretEnv: env.matching(envPattern, "the name of an environment variable"),
	}
}

var hostedZonePattern = newPattern(`^[A-Z0-9]{1,32}$`)

func (f field) hostedZone() HostedZone {
	return HostedZone(f.matching(hostedZonePattern, "the id of a hosted zone, such as Z2P70J7HTTTPLU"))
}

func (d *decoder) zoneNames() []DomainName { return slices.Sorted(maps.Keys(d.topology.Zones)) }
