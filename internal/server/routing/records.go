package routing

import (
	"fmt"
	"maps"
	"slices"

	"github.com/failoverd/failoverd/dnsctl"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// Records are a service's names for a primary and an active region, in the order
// of the topology. The canaries, if there are any, come after them.
func Records(current *state.State, name model.ServiceName, to model.Placement) []dnsctl.Record {
	spec := current.Topology.Services[name]
	var primary model.Host
	for _, each := range spec.DatabaseHosts() {
		if each.Place == current.Service(name).PrimaryPlace(to.Node) {
			primary = each.Host
		}
	}
	var all []dnsctl.Record
	for _, record := range spec.Records {
		host := record.Targets[to.Region]
		if record.Primary {
			host = primary
		}
		next := dnsctl.Record{Name: string(record.Name), TTL: record.TTL.Std(), TakeOver: record.TakeOver, Aliases: aliases(record)}
		if len(record.Weights) > 0 {
			next.Targets, next.Weights = shares(record, current.LeftOut(name))
		} else if host != "" {
			next.Targets, next.Fallback = []string{string(host)}, fallback(current, name, record, to)
		}
		all = append(all, next)
	}
	return append(all, Canaries(current, name)...)
}

func zoneOf(topology model.Topology, record dnsctl.Record) model.DomainName {
	zone, _ := topology.ZoneOf(model.DomainName(record.Name))
	return zone
}

func aliases(record model.DNSRecord) map[string]string {
	if len(record.Alias) == 0 {
		return nil
	}
	zones := map[string]string{}
	for region, zone := range record.Alias {
		zones[string(record.Targets[region])] = string(zone)
	}
	return zones
}

// fallback is the other of the two places of a record with health checks.
func fallback(current *state.State, name model.ServiceName, record model.DNSRecord, to model.Placement) *dnsctl.Fallback {
	if len(record.HealthChecks) == 0 {
		return nil
	}
	var found dnsctl.Fallback
	add := func(active bool, place string, region model.RegionName, host model.Host) {
		if check := fmt.Sprintf("http://%s/route/%s/%s", record.HealthChecks[region], name, place); active {
			found.Check = check
		} else {
			found.Target, found.TargetCheck = string(host), check
		}
	}
	for region, host := range record.Targets {
		add(region == to.Region, string(region), region, host)
	}
	if record.Primary {
		for _, each := range current.Topology.Services[name].DatabaseHosts() {
			add(each.Place == current.Service(name).PrimaryPlace(to.Node), each.Place, each.Region, each.Host)
		}
	}
	return &found
}

// shares returns the hosts of the regions that are left, or else of those with a
// weight of zero. With none left the probes may be at fault, so it leaves none out.
func shares(record model.DNSRecord, leftOut []model.RegionName) (hosts []string, weights []int) {
	var reserve []string
	for _, region := range slices.Sorted(maps.Keys(record.Weights)) {
		switch host, weight := string(record.Targets[region]), record.Weights[region]; {
		case slices.Contains(leftOut, region):
		case weight > 0:
			hosts, weights = append(hosts, host), append(weights, weight)
		default:
			reserve = append(reserve, host)
		}
	}
	switch {
	case len(hosts) > 0:
		return hosts, weights
	case len(reserve) > 0:
		return reserve, slices.Repeat([]int{1}, len(reserve))
	}
	return shares(record, nil)
}

// Canaries are what the last rehearsal changed, one in each of the service's zones.
// Their address is one of those that are set aside for documentation, and leads nowhere.
func Canaries(current *state.State, name model.ServiceName) (all []dnsctl.Record) {
	run := current.Service(name).Canary
	if run == 0 {
		return nil
	}
	for _, zone := range current.Topology.ZonesOf(name) {
		all = append(all, dnsctl.Record{
			Name: fmt.Sprintf("failoverd-canary-%s.%s", name, zone), TTL: current.Topology.RecordsIn(zone, name)[0].TTL.Std(),
			Targets: []string{fmt.Sprintf("192.0.2.%d", 1+run%254)},
		})
	}
	return all
}
