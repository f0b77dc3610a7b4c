package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// Intent checks a person's request for a failover.
func (v View) Intent(request model.FailoverRequest) (state.Intent, error) {
	intent := state.Intent{To: request.To, Overrides: slices.Clone(request.Override)}
	if request.AcceptDataLoss {
		intent.Overrides = append(intent.Overrides, model.RuleRPO)
	}
	slices.Sort(intent.Overrides)
	intent.Overrides = slices.Compact(intent.Overrides)
	for _, rule := range intent.Overrides {
		switch rule {
		case model.RuleMode, model.RulePause, model.RuleCooldown, model.RuleRPO, model.RuleAllDown:
		case model.RuleHealthyTarget, model.RuleHealthyPrimary, model.RuleResidency:
			return intent, model.Errorf(model.CodeInvalid, "the safety rule %s cannot be overridden", rule)
		default:
			return intent, model.Errorf(model.CodeInvalid, "there is no safety rule %q; those that can be overridden are %s, %s and %s",
				rule, model.RuleCooldown, model.RuleRPO, model.RuleAllDown)
		}
	}
	if request.AssumeFenced {
		intent.Overrides = append(intent.Overrides, model.RuleFencers)
	}
	_, isRegion := v.Cluster.Topology.Regions[model.RegionName(request.To)]
	_, isNode := v.Spec.Nodes()[model.MemberName(request.To)]
	if request.To != "" && !isRegion && !isNode {
		return intent, model.Errorf(model.CodeInvalid, "%q is neither a region nor a node of %s; its regions are %s",
			request.To, v.Name, state.List(v.Spec.Regions()))
	}
	return intent, nil
}

// Plan puts a run to every safety rule, and returns its target or the first refusal.
func (v View) Plan(intent state.Intent) (Target, *model.Refusal) {
	if refusal := v.permission(intent); refusal != nil {
		return Target{}, refusal
	}
	switch kind := intent.Traits(); {
	case kind.ReplacesData:
		return v.chooseRestorer()
	case kind.KeepsEpoch:
		return v.checkRestart()
	case kind.Drains:
		if refusal := v.engine().checkPrimary(v, intent); refusal != nil {
			return Target{}, refusal
		}
	}
	target, refusal := v.Choose(intent)
	if refusal != nil && refusal.Rule == model.RuleHealthyTarget && v.awaitsWordToStay(intent) {
		// The run promotes nobody. It records the fence, which the rollback then needs.
		target, refusal = Target{Placement: v.Here()}, nil
	}
	if refusal = cmp.Or(refusal, v.askFencers(intent), v.AskUnlogged(intent)); refusal != nil {
		return Target{}, refusal
	}
	return target, nil
}

// permission holds the rules that do not depend on the target.
func (v View) permission(intent state.Intent) *model.Refusal {
	if refusal := v.askFencers(intent); refusal != nil && intent.Automatic {
		return refusal // Its command is the one that works.
	}
	return cmp.Or(v.askMode(intent), v.askPause(intent), v.askCooldown(intent))
}

// NeedsPerson returns the rule that would keep a failover from starting by itself if the service's region were lost, or nil.
func (v View) NeedsPerson() *model.Refusal {
	intent := state.Intent{Automatic: true}
	refusal := cmp.Or(v.askFencers(intent), v.askMode(intent), v.askPause(intent))
	if v.Leased() {
		return refusal // The cooldown does not hold once a lease has lapsed.
	}
	return cmp.Or(refusal, v.askCooldown(intent))
}

// Blocking says what a run under way needs from a person, or nil.
func (v View) Blocking(run state.Run) *model.Refusal {
	if len(run.Awaited()) == 0 {
		return v.SameRunbook(run, v.stalledAtFencers(run))
	}
	refusal := v.refuse(model.RuleApproval, "run %d waits for an approval to move %s to %s", run.ID, v.Name, state.Name(run.To)).
		because("to give it up: drctl run abort %d", run.ID)
	refusal.Command = fmt.Sprintf("drctl run approve %d", run.ID)
	return refusal.final()
}

// askMode, like askPause, only says that a person must decide.
func (v View) askMode(intent state.Intent) *model.Refusal {
	switch {
	case !intent.Automatic:
	case v.Spec.Failover.Mode == model.Manual:
		return v.refuse(model.RuleMode, "%s is in %s mode, so a person must start its failover",
			v.Name, v.Spec.Failover.Mode).goAhead(v, intent, "")
	case v.Declined != 0:
		return v.refuse(model.RuleMode, "run %d did not go through, so a person must start the failover of %s",
			v.Declined, v.Name).goAhead(v, intent, "")
	}
	return nil
}

func (v View) askPause(intent state.Intent) *model.Refusal {
	if intent.Automatic && v.AutomationPaused() {
		return v.refuse(model.RulePause, "automation is paused for %s", v.Name).goAhead(v, intent, "")
	}
	return nil
}

func (v View) askCooldown(intent state.Intent) *model.Refusal {
	since, cooldown := v.Now.Sub(v.LastMove), v.Spec.Failover.Cooldown.Std()
	switch {
	case !intent.Traits().Unplanned && !intent.Automatic:
		// It is there to stop a service from going to and fro, which no planned run of a person's does.
		return nil
	case v.LastMove.IsZero(), since >= cooldown, slices.Contains(intent.Overrides, model.RuleCooldown):
		return nil
	case v.Lapsed(), v.IsRevoked():
		// With the lease gone, waiting would only lengthen the outage.
		return nil
	}
	return v.refuse(model.RuleCooldown, "%s last failed over %s ago; its cooldown is %s", v.Name, Seconds(max(0, since)), cooldown).
		because("the cooldown ends at %s", v.LastMove.Add(cooldown).UTC().Format(time.TimeOnly+" UTC")).
		goAhead(v, intent, model.RuleCooldown)
}

// refusal is an [model.Refusal] being written.
type refusal model.Refusal

func (v View) refuse(rule, format string, args ...any) *refusal {
	return &refusal{Rule: rule, Reason: fmt.Sprintf(format, args...), WritesStopped: v.writesStopped()}
}

func (r *refusal) because(format string, args ...any) *refusal {
	r.Details = append(r.Details, fmt.Sprintf(format, args...))
	return r
}

func (r *refusal) final() *model.Refusal { return (*model.Refusal)(r) }
