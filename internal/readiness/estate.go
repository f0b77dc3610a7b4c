package readiness

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/state"
)

func (s subject) checkQuorum() api.Finding {
	topology := s.Cluster.Topology
	var fatal []config.RegionName
	for _, region := range slices.Sorted(maps.Keys(topology.Regions)) {
		left := slices.DeleteFunc(slices.Clone(s.Voters), func(name config.MemberName) bool {
			return s.Members[name].Err != nil || topology.Servers[name].Region == region
		})
		if len(left) <= len(topology.Servers)/2 {
			fatal = append(fatal, region)
		}
	}
	const fix, text = "have every server running, and spread them over three regions", "losing %s would leave no majority of the servers"
	switch {
	case slices.Contains(fatal, s.Here().Region):
		return failure(fix, text, s.Here().Region)
	case len(fatal) > 0:
		return warning(fix, text, "any of "+state.List(fatal))
	}
	return ok("a majority of the servers outlives any one region")
}

func (s subject) checkCapacity() api.Finding {
	if len(s.Spec.Capacity) == 0 || s.target.Region == "" {
		return api.Finding{}
	}
	finding := ok("%s has room for all its capacity", s.target.Region)
	for i, spec := range s.Spec.Capacity {
		switch room, known := s.Members[s.Checker].Headroom[i]; {
		case !known:
			finding = warning("give it a headroom hook", "nothing says whether %s could run the %d of capacity[%d]", s.target.Region, spec.Active, i)
		case room.Error != "":
			return failure("mend the hook or the credentials", "the headroom of capacity[%d] cannot be read: %s", i, room.Error)
		case room.Most < spec.Active:
			return failure("raise the quota or the limit there", "%s could run only %d of the %d of capacity[%d]", s.target.Region, room.Most, spec.Active, i)
		}
	}
	return finding
}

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

func (s subject) checkCertificates() api.Finding {
	const soon = 7 * 24 * time.Hour
	members := s.answering()
	if alerts := s.Cluster.Credentials.Alerts; len(alerts) > 0 {
		return warning("see: drctl credentials list", "%s", alerts[0].Message)
	} else if len(members) == 0 {
		return api.Finding{}
	}
	first := slices.MinFunc(members, func(a, b config.MemberName) int { return s.Members[a].Expires.Compare(s.Members[b].Expires) })
	switch left := s.Members[first].Expires.Sub(s.Now); {
	case left <= 0:
		return failure("see its log for why it is not renewed", "the certificate of %s has expired", first)
	case left < soon:
		return warning("see its log, or lengthen the lifetime with drctl init", "the certificate of %s expires in %s", first, short(left))
	default:
		return ok("the first to expire is that of %s, in %s", first, short(left))
	}
}

// checkClocks is about loss bounds, restores and certificates. Leases need no agreement on the time.
func (s subject) checkClocks() api.Finding {
	var earliest, latest config.MemberName
	for _, name := range s.answering() {
		if earliest == "" || s.Members[name].Skew < s.Members[earliest].Skew {
			earliest = name
		}
		if latest == "" || s.Members[name].Skew > s.Members[latest].Skew {
			latest = name
		}
	}
	const fix, text = "run NTP on every host", "the clock of %s is at least %s ahead of that of %s"
	switch skew := s.Members[latest].Skew - s.Members[earliest].Skew; {
	case skew > time.Minute:
		return failure(fix, text, latest, short(skew), earliest)
	case skew > time.Second:
		return warning(fix, text, latest, short(skew), earliest)
	}
	return ok("no two are known to be more than a second apart")
}

func (s subject) checkNotifications() api.Finding {
	topology := s.Cluster.Topology
	for _, name := range topology.ChannelNames() {
		if queue := s.Cluster.Outbox.Queues[name]; len(queue) > 0 && s.Now.Sub(queue[0].Time) > time.Minute {
			return warning("drctl notify test "+string(name), "notifications to %s have waited for %s", name, short(s.Now.Sub(queue[0].Time)))
		}
	}
	paged := slices.DeleteFunc(topology.ChannelNames(), func(name config.ChannelName) bool {
		return !topology.Notifications[name].Takes(config.TopicBlocked, s.Name)
	})
	if len(paged) == 0 {
		return warning("add a channel under notifications", "nobody is told when it is blocked")
	}
	return ok("%s would be paged", state.List(paged))
}
