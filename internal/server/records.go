package server

import (
	"fmt"
	"maps"
	"slices"

	"github.com/failoverd/failoverd/dnsctl"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/state"
)

// records are a service's names for a primary and an active region, in the order
// of the topology. The canary, if there is one, comes after them.
func records(current *state.State, name config.ServiceName, to api.Placement) []dnsctl.Record {
	spec := current.Topology.Services[name]
	var all []dnsctl.Record
	for _, record := range spec.Records {
		host := record.Targets[to.Region]
		if record.Primary && spec.Managed != nil {
			host = spec.Managed.Members[current.Services[name].Managed.Primary.Region].Endpoint.Host()
		} else if record.Primary {
			host = spec.Nodes()[to.Node].Postgres.Host()
		}
		next := dnsctl.Record{Name: string(record.Name), TTL: record.TTL.Std()}
		if len(record.Weights) > 0 {
			next.Targets, next.Weights = shares(record, current.LeftOut(name))
		} else if host != "" {
			next.Targets = []string{string(host)}
		}
		all = append(all, next)
	}
	if canary, ok := canaryRecord(current, name); ok {
		all = append(all, canary)
	}
	return all
}

// shares returns the hosts of the regions that are left, or else of those with a
// weight of zero. With none left the probes may be at fault, so it leaves none out.
func shares(record config.Record, leftOut []config.RegionName) (hosts []string, weights []int) {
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

// canaryRecord is what the last rehearsal changed. Its address is one of those
// that are set aside for documentation, and leads nowhere.
func canaryRecord(current *state.State, name config.ServiceName) (dnsctl.Record, bool) {
	spec, run := current.Topology.Services[name], current.Services[name].Canary
	if run == 0 || len(spec.Records) == 0 {
		return dnsctl.Record{}, false
	}
	zone, _ := current.Topology.ZoneOf(spec.Records[0].Name)
	return dnsctl.Record{
		Name: fmt.Sprintf("failoverd-canary-%s.%s", name, zone), TTL: spec.Records[0].TTL.Std(), Targets: []string{fmt.Sprintf("192.0.2.%d", 1+run%254)},
	}, true
}
