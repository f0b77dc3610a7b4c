package config

import (
	"fmt"
	"maps"
	"slices"
)

// Warnings lists what is allowed in the topology but weakens it.
func (t Topology) Warnings() []string {
	var warnings []string
	if region, ok := t.MajorityRegion(); ok {
		warnings = append(warnings, fmt.Sprintf(
			"losing %s would leave no majority of the servers, so nothing could fail over; spread the servers over three regions", region))
	}
	for _, name := range t.ServiceNames() {
		service := t.Services[name]
		switch alone := len(service.Regions()) == 1; {
		case alone && service.Database != nil:
			warnings = append(warnings, fmt.Sprintf("%s has no standby outside %s, so it cannot survive the loss of that region", name, service.Home))
		case alone:
			warnings = append(warnings, fmt.Sprintf("%s has no record or probe outside %s, so it has nowhere to fail over to", name, service.Home))
		case service.Database == nil && service.Failover.Mode == Automatic && len(service.Probes) == 0:
			warnings = append(warnings, fmt.Sprintf("%s is automatic but has no database and no probe, so nothing would notice a failure", name))
		}
	}
	answersDNS := slices.ContainsFunc(t.ServerNames(), func(name MemberName) bool { return t.Servers[name].DNS != "" })
	for _, zone := range slices.Sorted(maps.Keys(t.Zones)) {
		if t.Zones[zone].Provider == ProviderBuiltin && !answersDNS {
			warnings = append(warnings, fmt.Sprintf("no server has a dns address, so nothing answers for the zone %s", zone))
		}
	}
	return warnings
}
