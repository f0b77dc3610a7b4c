package readiness

import (
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/summary"
)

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
			finding = warning("give it a headroom hook", "nothing says whether %s could run the %d of capacity[%d]", s.target.Region, count, i)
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
