package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/policy/monitor"
)

func TestOutlookSaysWhatTheLossOfEachRegionWouldDo(t *testing.T) {
	mode := func(mode model.FailoverMode) change { return func(v *policy.View) { v.Spec.Failover.Mode = mode } }
	strict := func(v *policy.View) { v.Spec.Database.Durability = model.SyncStrict }
	lossless := func(v *policy.View) { v.Sync = model.SyncState{Node: "db2", Version: 7, Lossless: true} }
	for name, c := range map[string]struct {
		view policy.View
		want string
	}{
		"healthy":                 {scene(), "a fails-over"},
		"paused":                  {scene(paused), "a needs-person"},
		"manual":                  {scene(mode(model.Manual)), "a needs-person"},
		"approval":                {scene(mode(model.Approval)), "a needs-person"},
		"paused, no standby":      {scene(paused, silent("db2")), "a at-risk"},
		"the witness is gone":     {scene(silent("s3")), "a at-risk, b at-risk"},
		"b is gone":               {scene(silent("s2"), silent("db2")), "a at-risk, c at-risk"},
		"sync-strict":             {scene(strict, lossless), "a at-risk, b at-risk"},
		"strict, one at home":     {scene(strict, standby("db3", "a", 100), lossless), "a at-risk"},
		"strict, two elsewhere":   {scene(strict, standby("db3", "c", 100), lossless), "a fails-over"},
		"a fencer in the region":  {scene(func(v *policy.View) { v.Spec.Fencers = []model.Fencer{{Driver: model.FencerEC2}} }), "a needs-person"},
		"lost":                    {scene(regionLost), "a at-risk, b at-risk, c at-risk"},
		"starting":                {scene(unborn), "a at-risk, b at-risk, c at-risk"},
		"managed, with no fencer": {scene(onRDS, func(v *policy.View) { v.Spec.Fencers = nil }), "a needs-person"},
	} {
		var got []string
		for _, exposure := range monitor.Outlook(c.view, monitor.Status(c.view)).Exposures {
			if got = append(got, fmt.Sprint(exposure.Region, " ", exposure.Fate)); exposure.Reason == "" {
				t.Errorf("%s: %+v has no reason", name, exposure)
			}
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestOutlookShowsTheServerThatDisagrees(t *testing.T) {
	view := scene()
	view.Votes["s3"].Databases["db1"] = detector.Down
	probe := monitor.Outlook(view, monitor.Status(view)).Probes[0]
	if got, want := fmt.Sprint(probe), "{{db1 a} up map[s1:up s2:up s3:down]}"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
