package config

import (
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/config/shape"
	"github.com/failoverd/failoverd/internal/core/model"
)

func (d *decoder) record(f field, s model.Service) model.DNSRecord {
	o := f.object()
	name, ttl := o.required("name"), o.optional("ttl")
	aliased, usualTTL := o.optional("alias").present(), shape.UsualTTL
	if aliased {
		usualTTL = shape.AliasTTL
	}
	record := model.DNSRecord{Name: name.domainName(), TTL: ttl.durationOr(usualTTL), TakeOver: o.optional("take_over").flag()}
	if record.TTL.Std()%time.Second != 0 {
		ttl.expected("a whole number of seconds")
	}
	d.records.take(string(record.Name), name, "each record once in the cluster")
	zone, inZone := d.topology.ZoneOf(record.Name)
	switch {
	case inZone || record.Name == "" || d.zonesInDoubt:
	case len(d.topology.Zones) == 0:
		name.expected("a name within a zone, and the file has no zones")
	default:
		name.expected("a name within one of the zones: %s", shape.Choices(slices.Sorted(maps.Keys(d.topology.Zones))))
	}

	// A host name is served as a CNAME, which cannot stand beside the zone's SOA.
	checkTarget := func(at field, host model.Host) {
		if isName(host) && inZone && zone == record.Name && !aliased {
			at.errorf("leads to the host name %q at the apex of the zone %s; expected an IP address, or a record below the apex",
				host, zone)
		} else if isName(host) && host == model.Host(record.Name) {
			at.errorf("leads to %q, which is the record itself; expected another host", host)
		}
	}
	target, targets := o.either("target", "targets")
	record.Primary = target.present() && chosen[string](target) != ""
	if record.Primary && !s.Engine().HasData {
		target.errorf(`is "primary", but the service has no database; expected targets, with a host for each region`)
	} else if record.Primary {
		for _, each := range s.DatabaseHosts() {
			checkTarget(target, each.Host)
		}
	}
	record.Targets = perRegion(d, targets, func(f field) model.Host {
		host := f.host()
		checkTarget(f, host)
		return host
	})
	if weights := o.optional("weights"); weights.present() {
		record.Weights = d.weights(weights, record, s)
	}
	d.routing(o, &record, d.topology.Zones[zone], s)
	return record
}

func (d *decoder) weights(f field, record model.DNSRecord, s model.Service) map[model.RegionName]int {
	problems := len(f.report.Problems)
	weights := perRegion(d, f, field.count)
	families := map[int]bool{}
	for _, host := range record.Targets {
		families[ip(host).BitLen()] = true
	}
	switch regions := slices.Sorted(maps.Keys(record.Targets)); {
	case len(f.report.Problems) > problems || s.Strategy == "":
	case s.Strategy != model.ActiveActive:
		f.errorf("is set, but only a service with strategy: active-active serves from several regions at once")
	case record.Primary:
		f.errorf("is set, but there is only one primary; expected it only with targets")
	case !slices.Equal(regions, slices.Sorted(maps.Keys(weights))):
		f.errorf("has other regions than targets; expected a weight for each of them, and for no other")
	case slices.Max(slices.Collect(maps.Values(weights))) == 0:
		f.errorf("has only zeros; expected at least one region with a share")
	case len(families) > 1:
		f.errorf("is set on targets of different kinds; expected all IPv4, all IPv6 or all host names, since an answer has only one")
	}
	for _, p := range f.pairs() {
		d.checkResidency(p.key, s, model.RegionName(p.key.node.Text))
	}
	return weights
}

// checkRecordsCoverRegions makes sure that a name has an answer wherever the service goes.
func checkRecordsCoverRegions(fields []field, s model.Service) {
	regions := s.Regions()
	for i, record := range s.Records {
		if _, misnamed := record.Targets[""]; misnamed || len(record.Targets) == 0 {
			continue
		}
		missing := slices.DeleteFunc(slices.Clone(regions), func(region model.RegionName) bool {
			_, covered := record.Targets[region]
			return covered || !model.IsName(string(region))
		})
		if len(missing) > 0 {
			fields[i].optional("targets").errorf("has no host for %s; expected one for every region of the service", shape.Choices(missing))
		}
	}
}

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
	if record.Primary {
		for _, each := range s.DatabaseHosts() {
			regions, families[ip(each.Host).BitLen()] = append(regions, each.Region), true
		}
	}
	slices.Sort(regions)
	switch {
	case len(f.report.Problems) > problems:
	case len(record.Weights) > 0:
		f.errorf("is set beside weights; expected at most one of them")
	case len(regions) != 2 || regions[0] == regions[1]:
		f.errorf("is set, but Route 53 fails over between exactly two places; " +
			"expected two targets, or a database with one member in each of two regions")
	case !slices.Equal(regions, slices.Sorted(maps.Keys(checks))):
		f.errorf("has other regions than the record; expected an address for each of %s and %s", regions[0], regions[1])
	case len(families) > 1:
		f.errorf("is set on targets of different kinds; expected all IPv4, all IPv6 or all host names")
	case !d.anyServer(func(server model.Server) bool { return server.Health != "" }):
		f.errorf("is set, but no server has a health address for Route 53 to read")
	}
	return checks
}
