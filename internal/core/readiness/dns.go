package readiness

import (
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// route53Home is the one region that has Route 53's API.
const route53Home = "us-east-1"

func (s subject) checkDNS() summary.Finding {
	if len(s.Spec.Records) == 0 {
		return summary.Finding{}
	}
	finding := ok("the name servers and the resolvers give the right answers")
	for _, zone := range s.Cluster.Topology.ZonesOf(s.Name) {
		if found := s.checkZone(zone); found.Level == summary.LevelFailure {
			return found
		} else if found.Level != "" {
			finding = found
		}
	}
	switch {
	case s.NameServers != nil:
		return failure("see that server's log", "%v", s.NameServers)
	case s.Resolvers != nil:
		return failure("delegate the zone to every server, and have the resolver honour short TTLs", "%v", s.Resolvers)
	}
	return finding
}

// checkZone gives no finding if it has no objection.
func (s subject) checkZone(name model.DomainName) summary.Finding {
	topology, here := s.Cluster.Topology, s.Here().Region
	zone, published := topology.Zones[name], s.Published[name]
	survives := slices.ContainsFunc(s.answering(), func(name model.MemberName) bool {
		return topology.Servers[name].DNS != "" && topology.Servers[name].Region != here
	})
	needsAPI := slices.ContainsFunc(topology.RecordsIn(name, s.Name), func(r model.DNSRecord) bool { return len(r.HealthChecks) == 0 })
	switch {
	case !zone.Remote() && !survives:
		return failure("give a server in another region a dns address", "no server outside %s answers DNS", here)
	case zone.Remote() && published.Trouble != "":
		return failure("mend that; the leader keeps trying", "the records in %s cannot be kept up: %s", name, published.Trouble)
	case s.hostsOnlyIn(here)[zone.Server.Host()]:
		return failure("move the zone's primary out of that region", "%s is updated through %s, which is in %s", name, zone.Server, here)
	case zone.Provider == model.ProviderRoute53 && needsAPI && topology.Regions[here].AWS.Region == route53Home:
		return warning("give the records in "+string(name)+" health_checks",
			"Route 53 takes changes only in %s, which is the region that would be lost", route53Home)
	case len(zone.Resolvers) > 0:
		return summary.Finding{}
	case zone.Remote() && len(s.Cluster.NameServers(s.Name, name)) == 0:
		return warning(fmt.Sprintf("set zones.%s.name_servers or resolvers", name),
			"no server is known that could be asked what %s really answers", name)
	}
	return warning(fmt.Sprintf("list your clients' resolvers in zones.%s.resolvers", name),
		"the name servers answer, but nothing shows that %s is delegated to them", name)
}

func (s subject) checkTTL() summary.Finding {
	switch ttl, rto := s.Spec.TTL(), s.Spec.Objectives.RTO; {
	case len(s.Spec.Records) == 0:
		return summary.Finding{}
	case ttl > rto/2:
		return warning("lower the records' ttl", "a TTL of %s is more than half the RTO of %s", ttl, rto)
	default:
		return ok("the longest is %s", ttl)
	}
}
