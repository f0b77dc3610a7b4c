package authoritative

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/miekg/dns"

	"github.com/failoverd/failoverd/dnsctl"
	"github.com/failoverd/failoverd/fencing"
)

var _ dnsctl.Provider = (*Server)(nil)

// NameServer is one of the servers that the zones are delegated to.
type NameServer struct {
	// Label makes the server's name within each zone, unless Host is a name.
	Label string
	// Host is an IP address or a host name. An unspecified address such as
	// 0.0.0.0 is not published.
	Host string
}

// service is the last change applied to one service.
type service struct {
	epoch   fencing.Epoch
	version uint64
	records []dnsctl.Record
	nodes   map[string]node
}

// SetZones replaces the zones that the server answers for and their name servers.
func (s *Server) SetZones(zones []string, nameServers []NameServer) {
	canonical := make([]string, len(zones))
	for i, zone := range zones {
		canonical[i] = dns.CanonicalName(zone)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.Equal(s.zones, canonical) && slices.Equal(s.nameServers, nameServers) {
		return
	}
	s.zones, s.nameServers = canonical, slices.Clone(nameServers)
	s.reindex()
}

// SetOtherZones names zones that somebody else answers for. The server refuses
// their names, also where they lie within one of its own.
func (s *Server) SetOtherZones(zones []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.otherZones = nil
	for _, zone := range zones {
		s.otherZones = append(s.otherZones, dns.CanonicalName(zone))
	}
}

// Apply replaces all of a service's records at once, unless it holds a higher
// epoch or version. Repeating a change costs only a comparison.
func (s *Server) Apply(_ context.Context, change dnsctl.Change) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := s.services[change.Service]
	if change.Epoch < held.epoch || (change.Epoch == held.epoch && change.Version < held.version) {
		return fmt.Errorf("set the records of %s at epoch %d, after epoch %d: %w",
			change.Service, change.Epoch, held.epoch, dnsctl.ErrStaleEpoch)
	}
	if change.Epoch == held.epoch && slices.EqualFunc(change.Records, held.records, sameRecord) {
		held.version = change.Version
		s.services[change.Service] = held
		return nil
	}
	next, err := newService(change)
	if err != nil {
		return fmt.Errorf("set the records of %s: %w", change.Service, err)
	}
	s.services[change.Service] = next
	if s.keepsItsNames(change.Service, held.nodes, next.nodes) {
		maps.Copy(s.index.nodes, next.nodes)
	} else {
		s.reindex()
	}
	return nil
}

// keepsItsNames reports whether a service keeps its names, and has each in the index.
// A failover then costs the same however many other services there are.
func (s *Server) keepsItsNames(service string, before, after map[string]node) bool {
	for name := range after {
		if indexed := s.index.nodes[name]; !indexed.owned || indexed.service != service {
			return false
		}
	}
	return len(before) == len(after)
}

// Remove forgets a service: its records, its epoch and that it was trusted.
func (s *Server) Remove(service string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.trusted, service)
	if _, known := s.services[service]; known {
		delete(s.services, service)
		s.reindex()
	}
}

// SetTrusted says whether a service's records are known to be right. Until
// they are, its names get SERVFAIL.
func (s *Server) SetTrusted(service string, trusted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if trusted {
		s.trusted[service] = true
	} else {
		delete(s.trusted, service)
	}
}

// SetCurrent says whether the server knows every name that exists. Until it
// does, an unknown name gets SERVFAIL instead of NXDOMAIN.
func (s *Server) SetCurrent(current bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current = current
}

func (s *Server) reindex() { s.index = newIndex(s.zones, s.nameServers, s.services) }

func newService(change dnsctl.Change) (service, error) {
	made := service{epoch: change.Epoch, version: change.Version, nodes: make(map[string]node, len(change.Records))}
	for _, record := range change.Records {
		name := dns.CanonicalName(record.Name)
		if _, twice := made.nodes[name]; twice {
			return service{}, fmt.Errorf("%s is listed twice", record.Name)
		}
		parsed, err := parseRecord(record)
		if err != nil {
			return service{}, err
		}
		parsed.owned, parsed.service = true, change.Service
		made.nodes[name] = parsed
		record.Targets, record.Weights = slices.Clone(record.Targets), slices.Clone(record.Weights)
		made.records = append(made.records, record)
	}
	return made, nil
}

func sameRecord(a, b dnsctl.Record) bool {
	return a.Name == b.Name && a.TTL == b.TTL && slices.Equal(a.Targets, b.Targets) && slices.Equal(a.Weights, b.Weights) &&
		len(a.Aliases) == len(b.Aliases) && a.Fallback == b.Fallback
}
