package readiness

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
)

func (s subject) checkQuorum() summary.Finding {
	topology := s.Cluster.Topology
	var fatal []model.RegionName
	for _, region := range slices.Sorted(maps.Keys(topology.Regions)) {
		left := slices.DeleteFunc(slices.Clone(s.Voters), func(name model.MemberName) bool {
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

func (s subject) checkCertificates() summary.Finding {
	const soon = 7 * 24 * time.Hour
	members := s.answering()
	if alerts := s.Cluster.Credentials.Alerts; len(alerts) > 0 {
		return warning("see: drctl credentials list", "%s", alerts[0].Message)
	} else if len(members) == 0 {
		return summary.Finding{}
	}
	first := slices.MinFunc(members, func(a, b model.MemberName) int { return s.Members[a].Expires.Compare(s.Members[b].Expires) })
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
func (s subject) checkClocks() summary.Finding {
	var earliest, latest model.MemberName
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

func (s subject) checkNotifications() summary.Finding {
	topology := s.Cluster.Topology
	for _, name := range topology.ChannelNames() {
		if failure := s.Cluster.Outbox.Failed[name]; failure != "" {
			return warning("mend the cause, and: drctl notify test "+string(name), "notifications to %s fail: %s", name, failure)
		}
		if queue := s.Cluster.Outbox.Queues[name]; len(queue) > 0 && s.Now.Sub(queue[0].Time) > time.Minute {
			return warning("drctl notify test "+string(name), "notifications to %s have waited for %s",
				name, short(s.Now.Sub(queue[0].Time)))
		}
	}
	paged := slices.DeleteFunc(topology.ChannelNames(), func(name model.ChannelName) bool {
		return !topology.Notifications[name].Takes(model.TopicBlocked, s.Name)
	})
	if len(paged) == 0 {
		return warning("add a channel under notifications", "nobody is told when it is blocked")
	}
	return ok("%s would be paged", state.List(paged))
}

// staleSample is the age at which a count of the home region, which is recorded hourly, shows that it can no longer be read.
const staleSample = 3 * time.Hour

func (s subject) checkCapacity() summary.Finding {
	if len(s.Spec.Capacity) == 0 || s.target.Region == "" {
		return summary.Finding{}
	}
	finding, home := ok("%s has room for all its capacity", s.target.Region), s.Spec.Home
	for i, spec := range s.Spec.Capacity {
		const mendSampling = "let every server read it; the leader's log says why it cannot"
		count, id := s.Sizes.Count(spec, home), spec.Workloads[home].In(home)
		ran, sampled := s.Sizes.Ran[id]
		switch room, known := s.Members[s.Checker].Headroom[i]; {
		case !known:
			finding = warning("give it a headroom hook", "nothing says whether %s could run the %d of capacity[%d]",
				s.target.Region, count, i)
		case room.Error != "":
			return failure("mend the hook or the credentials", "the headroom of capacity[%d] cannot be read: %s", i, room.Error)
		case room.Most < count:
			return failure("raise the quota or the limit there", "%s could run only %d of the %d of capacity[%d]%s",
				s.target.Region, room.Most, count, i, strings.TrimSuffix(": "+room.Limit, ": "))
		case spec.LikeHome && !sampled && s.ActiveRegion == home:
			return failure(mendSampling, "what the %s runs is not known, so a failover would ask for only %d", id, count)
		case spec.LikeHome && s.ActiveRegion == home && s.Now.Sub(ran.At) > staleSample:
			finding = warning(mendSampling, "the %s was last read %s ago, when it ran %d", id, short(s.Now.Sub(ran.At)), ran.Count)
		case spec.Native() && spec.Headroom == "" && finding.Level == summary.LevelOK:
			finding = ok("nothing that its providers show keeps %s from running all its capacity", s.target.Region)
		}
	}
	return finding
}
