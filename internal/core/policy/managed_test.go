package policy_test

import (
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/policy/monitor"
	"github.com/failoverd/failoverd/internal/core/state"
)

// onRDS turns the scene into one of the instance "one" in a, whose replica "two" in b is a second behind.
func onRDS(v *policy.View) {
	v.Spec.Database, v.Spec.Fencers = nil, []model.Fencer{{Driver: model.FencerCommand}}
	v.Spec.Managed = &model.Managed{
		Driver: model.DriverRDS, Members: map[model.RegionName]model.ManagedMember{"a": {ID: "one"}, "b": {ID: "two"}},
	}
	v.Service = state.Service{
		Epoch: 1, ActiveRegion: "a", Writing: true, Managed: state.Managed{Primary: state.Instance{Region: "a", ID: "one"}},
	}
	clear(v.Reports)
	votes(func(vote *model.Vote) {
		vote.Endpoints = map[model.RegionName]model.EndpointHealth{
			"a": {Health: detector.Up, Primary: true, Writable: true, Beat: noon},
			"b": {Health: detector.Up, Recovering: true, Beat: noon.Add(-time.Second)},
		}
	})(v)
}

func sighted(region model.RegionName, edit func(*model.EndpointHealth)) change {
	return votes(func(vote *model.Vote) {
		sight := vote.Endpoints[region]
		edit(&sight)
		vote.Endpoints[region] = sight
	})
}

func beatAt(region model.RegionName, at time.Time) change {
	return sighted(region, func(s *model.EndpointHealth) { s.Beat = at })
}

func TestManagedDatabaseMovesOnlyWhenItIsSafe(t *testing.T) {
	lost := all(sighted("a", func(s *model.EndpointHealth) {
		s.Health, s.Writable = detector.Down, false
	}), func(v *policy.View) { v.Now = noon.Add(time.Hour) })
	for name, c := range map[string]struct {
		change change
		state  model.ServiceState
		says   string
	}{
		"well":                   {all(), model.Protected, "two in b is 1.0s behind"},
		"lost, however long ago": {lost, model.FailingOver, "has not committed on one in a"},
		"still heard by replica": {all(lost, beatAt("b", noon.Add(time.Hour))), model.Degraded, "the servers find one in a down"},
		"lagging": {all(lost, beatAt("b", noon.Add(-time.Minute))), model.Blocked,
			"drctl failover orders --to b --accept-data-loss"},
		"lag never measured": {all(lost, beatAt("a", time.Time{})), model.Blocked, "any amount of writes"},
		"no fencer": {all(lost, manual, func(v *policy.View) { v.Spec.Fencers = nil }), model.Blocked,
			"drctl failover orders --assume-fenced"},
		"a group is no proof": {all(lost, func(v *policy.View) {
			v.Spec.Fencers[0].Driver = model.FencerSecurityGroup
		}), model.Blocked, "--assume-fenced"},
		"replica takes writes": {all(lost, sighted("b", func(s *model.EndpointHealth) { s.Writable = true })), model.Blocked,
			"no healthy replica"},
		"retired": {func(v *policy.View) {
			v.Managed.Retired = []state.Instance{{Region: "b", ID: "two"}}
		}, model.Degraded, "create a read replica of one"},
		"promotion not confirmed": {all(lost, func(v *policy.View) {
			v.Managed.Pending = state.Instance{Region: "b", ID: "two"}
		}), model.Down, "is not confirmed"},
		"down in an earlier role": {all(lost, sighted("a", func(s *model.EndpointHealth) { s.Primary = false })), model.Degraded,
			"one in a unknown"},
	} {
		status := monitor.Status(scene(onRDS, c.change))
		if status.Refusal != nil {
			status.Reason += "; " + status.Refusal.Command
		}
		if status.State != c.state || !strings.Contains(status.Reason, c.says) {
			t.Errorf("%s: it is %s: %s", name, status.State, status.Reason)
		}
	}
}

func TestManagedLossBoundRunsUntilTheFence(t *testing.T) {
	target, refusal := scene(onRDS).RecheckReplica(state.Run{
		Planned: model.Placement{Region: "b"}, Fencing: state.Fencing{At: noon.Add(time.Minute)},
	})
	if refusal != nil || target.LossBound == nil || target.LossBound.Std() != 61*time.Second {
		t.Errorf("got %+v and %+v", target, refusal)
	}
}

func TestAuroraSwitchoverNeedsAPrimaryAndNoFencer(t *testing.T) {
	aurora := func(v *policy.View) { v.Spec.Managed.Driver, v.Spec.Fencers = model.DriverAurora, nil }
	promoted := sighted("b", func(s *model.EndpointHealth) { s.Writable, s.Recovering = true, false })
	down := sighted("a", func(s *model.EndpointHealth) { s.Health, s.Writable = detector.Down, false })
	for name, c := range map[string]struct {
		change change
		rule   string
	}{
		"rds":                           {all(), model.RuleHealthyPrimary},
		"aurora":                        {aurora, ""},
		"lost":                          {all(aurora, down), model.RuleHealthyPrimary},
		"switched by hand":              {all(aurora, down, promoted, sighted("a", func(s *model.EndpointHealth) { s.Recovering = true })), ""},
		"failed over by hand, unfenced": {all(aurora, down, promoted), model.RuleHealthyTarget},
	} {
		_, refusal := scene(onRDS, c.change).Plan(state.Intent{Kind: state.Switchover, To: "b"})
		if (refusal == nil) != (c.rule == "") || (refusal != nil && refusal.Rule != c.rule) {
			t.Errorf("%s: got %+v", name, refusal)
		}
	}
}
