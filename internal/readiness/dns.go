package readiness

import (
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
)

func (s subject) checkDNS() api.Finding {
	topology := s.Cluster.Topology
	survives := slices.ContainsFunc(s.answering(), func(name config.MemberName) bool {
		return topology.Servers[name].DNS != "" && topology.Servers[name].Region != s.Here().Region
	})
	switch {
	case len(s.Spec.Records) == 0:
		return api.Finding{}
	case !survives:
		return failure("give a server in another region a dns address", "no server outside %s answers DNS", s.Here().Region)
	case s.NameServers != nil:
		return failure("see that server's log", "%v", s.NameServers)
	case s.Resolvers != nil:
		return failure("delegate the zone to every server, and have the resolver honour short TTLs", "%v", s.Resolvers)
	}
	for _, record := range s.Spec.Records {
		if zone, _ := topology.ZoneOf(record.Name); len(topology.Zones[zone].Resolvers) == 0 {
			return warning(fmt.Sprintf("list your clients' resolvers in zones.%s.resolvers", zone), "the name servers answer, but nothing shows that %s is delegated to them", zone)
		}
	}
	return ok("the name servers and the resolvers give the right answers")
}

func (s subject) checkTTL() api.Finding {
	switch ttl, rto := s.Spec.TTL(), s.Spec.Objectives.RTO; {
	case len(s.Spec.Records) == 0:
		return api.Finding{}
	case ttl > rto/2:
		return warning("lower the records' ttl", "a TTL of %s is more than half the RTO of %s", ttl, rto)
	default:
		return ok("the longest is %s", ttl)
	}
}
