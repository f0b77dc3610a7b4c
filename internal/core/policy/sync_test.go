package policy_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
)

func durable(durability model.Durability, node model.MemberName, lossless bool) change {
	return func(v *policy.View) {
		v.Spec.Database.Durability, v.Sync = durability, model.SyncState{Node: node, Version: 7, Lossless: lossless}
		report("db1", func(r *model.Report) { r.Sync = model.SyncReport{Version: 7, Proven: lossless} })(v)
	}
}

func seen(edit func(*model.SyncReport)) change {
	return report("db1", func(r *model.Report) { edit(&r.Sync) })
}

func TestChoiceOfTheSynchronousStandby(t *testing.T) {
	keepUp := func(nodes ...model.MemberName) change { return seen(func(r *model.SyncReport) { r.Close = nodes }) }
	stalled, local := seen(func(r *model.SyncReport) { r.Stalled = true }), standby("db3", "a", 100)
	for name, test := range map[string]struct {
		change change
		want   string
	}{
		"all is well":                {all(durable(model.Sync, "db2", true), keepUp("db2")), ""},
		"none keeps up yet":          {durable(model.Sync, "", false), ""},
		"another region comes first": {all(local, durable(model.Sync, "", false), keepUp("db2", "db3")), "wait for db2"},
		"it leaves a local one":      {all(local, durable(model.Sync, "db3", true), keepUp("db2", "db3")), "wait for db2"},
		"a local one will do":        {all(local, durable(model.Sync, "db2", true), keepUp("db3"), stalled), "wait for db3"},
		"sync falls back":            {all(durable(model.Sync, "db2", true), stalled), "wait for none"},
		"strict does not":            {all(durable(model.SyncStrict, "db2", true), stalled), ""},
		"it has caught up":           {all(durable(model.Sync, "db2", false), seen(func(r *model.SyncReport) { r.Proven = true })), "lossless"},
		"a proof of an old choice": {all(durable(model.Sync, "db2", false), seen(func(r *model.SyncReport) {
			r.Proven, r.Version = true, 6
		})), ""},
		"the setting is overridden": {all(durable(model.SyncStrict, "db2", true), seen(func(r *model.SyncReport) { r.Proven = false })),
			"wait for db2"},
		"the primary is gone": {all(durable(model.Sync, "db2", true), regionLost), ""},
		"it is async again":   {durable(model.Async, "db2", true), "wait for none"},
	} {
		got := ""
		switch command := scene(test.change).Reconcile().(type) {
		case commands.SetSync:
			got = "wait for " + cmp.Or(string(command.Node), "none")
		case commands.Lossless:
			got = "lossless"
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestTargetAndDonor(t *testing.T) {
	hostLost := all(silent("db1"), probed("db1", detector.Down), serversSeeNoRenewal)
	fed := func(settled bool) change {
		return all(func(v *policy.View) { v.Source = "db2" }, report("db2", func(r *model.Report) { r.Settled = settled }))
	}
	for name, test := range map[string]struct {
		change    change
		now, soon string
	}{
		"a local standby that is behind":  {standby("db3", "a", 90), "db2", "db3 from db2"},
		"a local standby that is level":   {standby("db3", "a", 100), "db2", "db3"},
		"a local standby beyond the RPO":  {all(standby("db3", "a", 90), behind("db3", time.Hour)), "db2", "db2"},
		"lossless elsewhere":              {all(standby("db3", "a", 110), durable(model.Sync, "db2", true)), "db2", "db3 from db2"},
		"the lossless one still receives": {all(standby("db3", "a", 100), durable(model.Sync, "db2", true), fed(false)), "db2", "db3 from db2"},
		"it has passed everything on":     {all(standby("db3", "a", 110), durable(model.Sync, "db2", true), fed(true)), "db3", "db3"},
		"the lossless one is gone":        {all(standby("db3", "b", 110), durable(model.Sync, "db2", true), silent("db2")), "rpo", "rpo"},
		"none is lossless":                {durable(model.Sync, "db2", false), "rpo", "rpo"},
	} {
		v := scene(test.change, hostLost)
		say := func(target policy.Target, refusal *model.Refusal) string {
			if refusal != nil {
				return refusal.Rule
			}
			return strings.TrimSuffix(fmt.Sprintf("%s from %s", target.Node, target.Donor), " from ")
		}
		intent := state.Intent{Automatic: true}
		if now, soon := say(v.ChooseNow(intent)), say(v.Choose(intent)); now != test.now || soon != test.soon {
			t.Errorf("%s: got %q now and %q soon, want %q and %q", name, now, soon, test.now, test.soon)
		}
	}
}

func TestScheduledSwitchoverWaitsAndIsDroppedIfItMissesItsTime(t *testing.T) {
	due := func(ago time.Duration) change {
		return func(v *policy.View) { v.Scheduled = &model.Scheduled{At: noon.Add(-ago)} }
	}
	for name, test := range map[string]struct {
		change       change
		starts, drop bool
	}{
		"not yet":              {due(-time.Second), false, false},
		"due, within cooldown": {all(due(time.Second), justMoved), true, false},
		"refused for now":      {all(due(time.Second), standbyCutOff), false, false},
		"paused":               {all(due(time.Second), paused), false, false},
		"too late":             {due(time.Hour), false, true},
	} {
		if _, target, drop := scene(test.change).DueSwitchover(); (target != nil) != test.starts || (drop != nil) != test.drop {
			t.Errorf("%s: got %+v and %+v", name, target, drop)
		}
	}
}

func TestPrimaryThatHasJustStartedIsNotLostForWhatTheProbesSawBefore(t *testing.T) {
	unseen := all(probed("db1", detector.Down), report("db2", func(r *model.Report) { r.Hearing = false }))
	if scene(unseen).Lost() == "" {
		t.Error("a primary that nobody reaches is not lost")
	}
	if lost := scene(unseen, report("db1", func(r *model.Report) { r.JustStarted = true })).Lost(); lost != "" {
		t.Error(lost)
	}
}
