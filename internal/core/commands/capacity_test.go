package commands

import (
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

func TestEarlierSizeIsSavedOnceAndOutlastsALateRelease(t *testing.T) {
	const home, away model.WorkloadID = "group web in a", "group web in b"
	spec := model.Capacity{LikeHome: true, Active: 3, Workloads: map[model.RegionName]model.Workload{"a": {Group: "web"}, "b": {Group: "web"}}}
	next := topology()
	orders := next.Services["orders"]
	orders.Capacity = []model.Capacity{spec}
	next.Services["orders"] = orders
	s := newStory(t, append(setUp(), SetTopology{IfVersion: 1, Topology: next})...)
	sizes := func() state.Sizes { return s.Service("orders").Sizes }
	for ran, want := range map[int]int{2: 3, 8: 8} {
		if s.do(SampleCapacity{"orders", home, ran, 0}); sizes().Count(spec, "a") != want {
			t.Errorf("after %d the count is %d", ran, sizes().Count(spec, "a"))
		}
	}

	s.do(startRun(1), SaveCapacity{Run: 1, Workload: away, Size: model.Size{Desired: 2}},
		SaveCapacity{Run: 1, Workload: away, Size: model.Size{Desired: 8}},
		SaveCapacity{Run: 1, Workload: away, Size: model.Size{Desired: 5}, Lowering: true})
	s.refuses(SampleCapacity{"orders", home, 0, 0}, "run 1 of orders has started")
	s.refuses(ReleaseCapacity{Service: "orders", Workload: away}, "run 1 of orders has started")
	if got := sizes().Raised[away]; got.Desired != 2 {
		t.Errorf("it saved %s", got)
	}

	s.do(EndRun{1, model.RunRolledBack, "no"}, ReleaseCapacity{Service: "orders", Workload: away, After: 1})
	s.refuses(SaveCapacity{Run: 1, Workload: away}, "has ended")
	if got := sizes(); len(got.Raised) != 0 || got.Lowered[away].Desired != 5 {
		t.Errorf("got %+v", got)
	}
	if s.do(ReleaseCapacity{Service: "orders", Workload: away, Wholly: true, After: 1}); sizes().Changed(away) {
		t.Errorf("got %+v", sizes())
	}
}
