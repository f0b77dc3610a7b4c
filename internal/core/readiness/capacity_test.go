package readiness

import (
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
)

func TestHeadroomIsHeldToWhatHomeRan(t *testing.T) {
	for _, test := range []struct {
		ran   state.Sample
		level summary.Level
		want  string
	}{
		{state.Sample{}, summary.LevelFailure, "what the group web in fortaleza runs is not known"},
		{state.Sample{Count: 6, At: noon}, summary.LevelOK, "nothing that its providers show"},
		{state.Sample{Count: 6, At: noon.AddDate(0, 0, -3)}, summary.LevelWarning, "last read 3 days ago"},
		{state.Sample{Count: 7, At: noon}, summary.LevelFailure, "only 6 of the 7 of capacity[0]: no room"},
	} {
		s := well(t)
		s.target, _ = s.FailoverTarget()
		s.Spec.Capacity[0] = model.Capacity{
			LikeHome: true, Active: 1, Workloads: map[model.RegionName]model.Workload{"fortaleza": {Group: "web"}},
		}
		s.Members["s1"].Headroom[0] = summary.Headroom{Most: 6, Limit: "no room"}
		if test.ran.Count > 0 {
			s.Sizes.Ran = map[model.WorkloadID]state.Sample{"group web in fortaleza": test.ran}
		}
		if got := s.checkCapacity(); got.Level != test.level || !strings.Contains(got.Message, test.want) {
			t.Errorf("got %+v, want %s", got, test.want)
		}
	}
}

func TestTopicInTheRegionBeingLeftIsAWarning(t *testing.T) {
	s, access := well(t), model.AWS{Region: "sa-east-1"}
	s.Cluster.Topology.Regions["fortaleza"] = model.Region{Jurisdiction: "BR", AWS: access}
	s.Cluster.Topology.Notifications["sns"] = model.Channel{Driver: model.ChannelSNS, AWS: access}
	if got := s.checkIndependence(); got.Level != summary.LevelWarning ||
		got.Message != "the channel sns calls AWS's sa-east-1, which is in fortaleza" {
		t.Errorf("got %+v", got)
	}
}
