package authoritative

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/failoverd/failoverd/dnsctl"
)

// TTLs in seconds.
const (
	nameServerTTL = 300
	negativeTTL   = 5
)

// node is a name that exists. It may exist only because names below it do.
type node struct {
	// owned is set for a service's name, which is answered only on trust.
	owned   bool
	service string
	// aimless is set for a name that should have a target and has none.
	aimless   bool
	ttl       uint32
	addresses []netip.Addr
	alias     string
	// shares, if any, has each choice of a weighted record as many times as its weight.
	shares []*node
}

func parseRecord(record dnsctl.Record) (node, error) {
	if !isName(record.Name) {
		return node{}, fmt.Errorf("%q is not a domain name", record.Name)
	}
	if len(record.Aliases) > 0 || record.Fallback != nil {
		return node{}, fmt.Errorf("%s has an alias or a fallback: %w", record.Name, dnsctl.ErrUnsupported)
	}
	seconds := int64(record.TTL / time.Second)
	if record.TTL < 0 || seconds > math.MaxInt32 {
		return node{}, fmt.Errorf("%s has a TTL of %s, which is out of range", record.Name, record.TTL)
	}
	parsed := node{ttl: uint32(seconds), aimless: len(record.Targets) == 0}
	if len(record.Weights) > 0 {
		return parsed, parsed.weigh(record)
	}
	for _, target := range record.Targets {
		address, err := netip.ParseAddr(target)
		switch {
		case err == nil:
			if address = address.Unmap(); !slices.Contains(parsed.addresses, address) {
				parsed.addresses = append(parsed.addresses, address)
			}
		case isName(target) && len(record.Targets) == 1:
			parsed.alias = dns.CanonicalName(target)
		default:
			return node{}, fmt.Errorf("%s points at %q; expected IP addresses or one host name", record.Name, record.Targets)
		}
	}
	return parsed, nil
}

func (n *node) weigh(record dnsctl.Record) error {
	const maxWeight = 255
	if len(record.Weights) != len(record.Targets) || slices.Min(record.Weights) < 1 || slices.Max(record.Weights) > maxWeight {
		return fmt.Errorf("%s has the weights %v; expected one from 1 to %d for each target", record.Name, record.Weights, maxWeight)
	}
	for i, target := range record.Targets {
		choice, err := parseRecord(dnsctl.Record{Name: record.Name, TTL: record.TTL, Targets: []string{target}})
		if err != nil {
			return err
		}
		n.shares = append(n.shares, slices.Repeat([]*node{&choice}, record.Weights[i])...)
	}
	return nil
}

func isName(name string) bool {
	_, valid := dns.IsDomainName(name)
	return valid && name != "."
}

// records returns the node's records of one type, spelling its name as owner.
func (n node) records(owner string, kind uint16) []dns.RR {
	if len(n.shares) > 0 {
		n = *n.shares[rand.N(len(n.shares))]
	}
	if n.alias != "" {
		return []dns.RR{&dns.CNAME{Hdr: header(owner, dns.TypeCNAME, n.ttl), Target: n.alias}}
	}
	var found []dns.RR
	for _, address := range n.addresses {
		switch {
		case address.Is4() && wants(kind, dns.TypeA):
			found = append(found, &dns.A{Hdr: header(owner, dns.TypeA, n.ttl), A: address.AsSlice()})
		case address.Is6() && wants(kind, dns.TypeAAAA):
			found = append(found, &dns.AAAA{Hdr: header(owner, dns.TypeAAAA, n.ttl), AAAA: address.AsSlice()})
		}
	}
	return found
}

func wants(asked, kind uint16) bool { return asked == kind || asked == dns.TypeANY }

func header(owner string, kind uint16, ttl uint32) dns.RR_Header {
	return dns.RR_Header{Name: owner, Rrtype: kind, Class: dns.ClassINET, Ttl: ttl}
}

type zone struct {
	name        string
	nameServers []string
}

// soa returns the zone's SOA record, whose TTL is how long a denial is cached.
// Nothing transfers the zone, so the serial and the timers are nominal.
func (z zone) soa(owner string, ttl uint32) dns.RR {
	primary := z.name
	if len(z.nameServers) > 0 {
		primary = z.nameServers[0]
	}
	return &dns.SOA{
		Hdr: header(owner, dns.TypeSOA, ttl), Ns: primary, Mbox: "hostmaster." + z.name,
		Serial: 1, Refresh: 3600, Retry: 600, Expire: 604800, Minttl: negativeTTL,
	}
}

// index finds zones and nodes by their canonical names.
type index struct {
	zones map[string]zone
	nodes map[string]node
}

func newIndex(zones []string, nameServers []NameServer, services map[string]service) index {
	made := index{zones: map[string]zone{}, nodes: map[string]node{}}
	for _, name := range zones {
		made.addZone(name, nameServers)
	}
	// Two services share a name only while it moves from one to the other. The
	// order makes every server pick the same owner meanwhile.
	for _, service := range slices.Sorted(maps.Keys(services)) {
		for name, each := range services[service].nodes {
			made.add(name, each)
		}
	}
	return made
}

func (x index) addZone(name string, nameServers []NameServer) {
	made := zone{name: name}
	x.add(name, node{})
	for _, server := range nameServers {
		host := dns.CanonicalName(server.Host)
		if address, err := netip.ParseAddr(server.Host); err == nil || server.Host == "" {
			host = dns.CanonicalName(server.Label + "." + name)
			glue := node{ttl: nameServerTTL, aimless: err != nil || address.IsUnspecified()}
			if !glue.aimless {
				glue.addresses = []netip.Addr{address.Unmap()}
			}
			x.add(host, glue)
		}
		if !slices.Contains(made.nameServers, host) {
			made.nameServers = append(made.nameServers, host)
		}
	}
	x.zones[name] = made
}

// add also makes the names above name exist: NXDOMAIN for one of them would
// deny everything below it (RFC 8020).
func (x index) add(name string, added node) {
	for _, start := range dns.Split(name) {
		if _, exists := x.nodes[name[start:]]; !exists {
			x.nodes[name[start:]] = node{}
		}
	}
	x.nodes[name] = added
}

// zoneOf returns the longest zone that contains name.
func (x index) zoneOf(name string) (zone, bool) {
	for _, start := range dns.Split(name) {
		if found, exists := x.zones[name[start:]]; exists {
			return found, true
		}
	}
	return zone{}, false
}
