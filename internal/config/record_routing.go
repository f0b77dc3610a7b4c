package config

import (
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

// aliasTTL is that of a load balancer's own name, which an alias answers with.
const aliasTTL = time.Minute

// routing reads the keys of a record that not every provider can honour.
func (d *decoder) routing(o object, record *model.DNSRecord, zone model.Zone, s model.Service) {
	switch user := "the zone's " + string(zone.Provider) + " provider"; zone.Provider {
	case model.ProviderRoute53:
	case model.ProviderRFC2136, model.ProviderCommand:
		o.refuse(user, "weights", "alias", "health_checks")
		return
	case model.ProviderBuiltin:
		o.refuse(user, "alias", "health_checks", "take_over")
		return
	default:
		return
	}
	if alias := o.optional("alias"); alias.present() {
		record.Alias = d.alias(alias, *record)
	}
	if checks := o.optional("health_checks"); checks.present() {
		record.HealthChecks = d.healthChecks(checks, *record, s)
	}
}

func (d *decoder) alias(f field, record model.DNSRecord) map[model.RegionName]model.HostedZone {
	problems := len(f.report.Problems)
	zones := perRegion(d, f, field.hostedZone)
	switch {
	case len(f.report.Problems) > problems:
	case record.Primary:
		f.errorf("is set, but a database's host has no hosted zone; expected it only with targets")
	case !slices.Equal(slices.Sorted(maps.Keys(zones)), slices.Sorted(maps.Keys(record.Targets))):
		f.errorf("has other regions than targets; expected the hosted zone of each target")
	case slices.ContainsFunc(slices.Collect(maps.Values(record.Targets)), func(host model.Host) bool { return ip(host).IsValid() }):
		f.errorf("is set, but a target is an IP address; expected host names, such as a load balancer's")
	}
	return zones
}

func (d *decoder) healthChecks(f field, record model.DNSRecord, s model.Service) map[model.RegionName]model.Address {
	problems := len(f.report.Problems)
	checks := perRegion(d, f, field.address)
	regions, families := slices.Collect(maps.Keys(record.Targets)), map[int]bool{}
	for _, host := range record.Targets {
		families[ip(host).BitLen()] = true
	}
	for _, node := range s.Nodes() {
		if record.Primary {
			regions, families[ip(node.Postgres.Host()).BitLen()] = append(regions, node.Region), true
		}
	}
	if record.Primary && s.Managed != nil {
		for region, member := range s.Managed.Members {
			regions, families[ip(member.Endpoint.Host()).BitLen()] = append(regions, region), true
		}
	}
	slices.Sort(regions)
	switch {
	case len(f.report.Problems) > problems:
	case len(record.Weights) > 0:
		f.errorf("is set beside weights; expected at most one of them")
	case len(regions) != 2 || regions[0] == regions[1]:
		f.errorf("is set, but Route 53 fails over between exactly two places; expected two targets, or a database with one member in each of " +
			"two regions")
	case !slices.Equal(regions, slices.Sorted(maps.Keys(checks))):
		f.errorf("has other regions than the record; expected an address for each of %s and %s", regions[0], regions[1])
	case len(families) > 1:
		f.errorf("is set on targets of different kinds; expected all IPv4, all IPv6 or all host names")
	case !slices.ContainsFunc(slices.Collect(maps.Values(d.topology.Servers)), func(server model.Server) bool { return server.Health != "" }):
		f.errorf("is set, but no server has a health address for Route 53 to read")
	}
	return checks
}
