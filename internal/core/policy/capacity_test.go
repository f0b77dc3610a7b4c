package policy_test

import (
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
)

func TestSizesArePutBackAndSampledOnlyAtRest(t *testing.T) {
	saved := map[model.WorkloadID]model.Size{"web": {}}
	raised := func(v *policy.View) { v.Sizes.Raised = saved }
	lowered := func(v *policy.View) { v.Sizes.Lowered = saved }
	away := func(v *policy.View) { v.Spec.Home = "b" }
	ran := func(run state.Run) change {
		run.Service = "orders"
		return func(v *policy.View) { v.Cluster.Runs = []*state.Run{&run} }
	}
	unfit := report("db1", func(r *model.Report) { r.Unfit = "it keeps crashing" })
	justLeft := all(ran(state.Run{Status: model.RunSucceeded, Promoted: true, From: model.Placement{Region: "b"}, Ended: noon}),
		func(v *policy.View) {
			v.Spec.Records = []model.DNSRecord{{TTL: model.Duration(time.Minute)}}
		})
	// The service is in a.
	for name, test := range map[string]struct {
		change            change
		region            model.RegionName
		putsBack, samples bool
	}{
		"nothing was changed":          {all(), "b", false, true},
		"a region that waits":          {raised, "b", true, true},
		"home, once it serves":         {lowered, "a", true, true},
		"the floor away from home":     {all(raised, away), "a", false, false},
		"home, lowered while it waits": {all(lowered, away), "b", false, false},
		"home, raised for nothing":     {all(raised, lowered, away), "b", true, false},
		"during a run":                 {all(raised, ran(state.Run{Status: model.RunRunning})), "b", false, false},
		"after half a move": {all(raised, ran(state.Run{
			Status: model.RunFailed, Promoted: true, To: model.Placement{Region: "b"},
		})), "b", false, false},
		"while the service is lost":     {all(raised, unfit), "b", false, false},
		"lost, with a failover refused": {all(raised, unfit, func(v *policy.View) { v.Declined = 1 }), "b", true, false},
		"while paused":                  {all(raised, func(v *policy.View) { v.Paused = true }), "b", false, true},
		"within the TTL":                {all(raised, justLeft), "b", false, true},
		"active-active away from home":  {all(raised, away, func(v *policy.View) { v.Spec.Strategy = model.ActiveActive }), "b", false, false},
	} {
		if v := scene(test.change); v.ShouldRestoreSize("web", test.region) != test.putsBack || v.HealthyAtHome() != test.samples {
			t.Errorf("%s: it puts back: %v; it samples: %v", name, v.ShouldRestoreSize("web", test.region), v.HealthyAtHome())
		}
	}
}
