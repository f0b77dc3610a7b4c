package state

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
)

// DNSTarget is where a service's records lead.
type DNSTarget struct {
	// Primary is the database's node, or the region of a managed one.
	Primary string           `json:"primary,omitempty"`
	Region  model.RegionName `json:"region,omitempty"`
	Canary  model.RunID      `json:"canary,omitempty"`
}

// DNSTarget returns where the records should lead.
func (s Service) DNSTarget() DNSTarget {
	return DNSTarget{s.PrimaryPlace(s.Named), s.ActiveRegion, s.Canary}
}

// Publication is what the leader knows of a service's records in one remote zone.
type Publication struct {
	// Reached is where they were last known to lead.
	Reached DNSTarget `json:"reached,omitzero"`
	// Names stay the service's own, even if the zone's record of that is deleted.
	Names []model.DomainName `json:"names,omitempty"`
	// NameServers are those that the provider has named, for when it cannot be asked.
	NameServers []model.Address `json:"name_servers,omitempty"`
	// Trouble says why they cannot be kept up.
	Trouble string `json:"trouble,omitempty"`
}

// Warning says in words that the zone has trouble.
func (p Publication) Warning(zone model.DomainName) string {
	return fmt.Sprintf("the records in %s cannot be kept up: %s", zone, p.Trouble)
}

// RemoteZones lists the remote zones in which a service has records, or has yet to delete some.
func (s *State) RemoteZones(name model.ServiceName) []model.DomainName {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Topology.Zones)), func(zone model.DomainName) bool {
		left := s.Service(name).Published[zone]
		return !s.Topology.Zones[zone].Remote() || s.Service(name).Ownership.Released ||
			(len(left.Names) == 0 && left.Trouble == "" && len(s.Topology.RecordsIn(zone, name)) == 0)
	})
}

// DNSTroubles says which of a service's zones cannot be kept up.
func (s *State) DNSTroubles(name model.ServiceName) (warnings []string) {
	for _, zone := range s.RemoteZones(name) {
		if published := s.Service(name).Published[zone]; published.Trouble != "" {
			warnings = append(warnings, published.Warning(zone))
		}
	}
	return warnings
}

// StaleZone returns a remote zone whose records lead to where the service was, if there is one.
func (s *State) StaleZone(name model.ServiceName) model.DomainName {
	service := s.Service(name)
	for _, zone := range slices.Sorted(maps.Keys(service.Published)) {
		at := service.Published[zone].Reached
		if s.Topology.Zones[zone].Remote() && slices.ContainsFunc(s.Topology.RecordsIn(zone, name), func(r model.DNSRecord) bool {
			if r.Primary {
				return at.Primary != "" && at.Primary != service.DNSTarget().Primary
			}
			return at.Region != "" && at.Region != service.ActiveRegion && len(r.Weights) == 0
		}) {
			return zone
		}
	}
	return ""
}

// NameServers returns the authoritative servers of one of a service's remote zones.
func (s *State) NameServers(name model.ServiceName, zone model.DomainName) []model.Address {
	if listed := s.Topology.Zones[zone].NameServers; len(listed) > 0 {
		return listed
	}
	return s.Service(name).Published[zone].NameServers
}

// HasPublished reports whether any service has a name in a zone as its own.
func (s *State) HasPublished(zone, name model.DomainName) bool {
	for _, service := range s.Services {
		if slices.Contains(service.Published[zone].Names, name) {
			return true
		}
	}
	return false
}

// LeftOut lists the regions that a service's weighted records do not name while any other is left.
func (s *State) LeftOut(name model.ServiceName) []model.RegionName {
	if !s.Topology.Services[name].HasWeightedRecords() {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Service(name).Dropped, s.Evacuated))))
}

// PrimaryPlace is the [model.DatabaseHost.Place] of a service's primary: the named node, or the region of a managed database.
func (s Service) PrimaryPlace(named model.MemberName) string {
	return cmp.Or(string(named), string(s.Managed.Primary.Region))
}
