package policy

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

const (
	// maxSwitchoverLag is how far behind a standby may be for a switchover to start.
	maxSwitchoverLag = 30 * time.Second
	// scheduleGrace is how late a scheduled switchover may start.
	scheduleGrace = 5 * time.Minute
)

// SwitchoverTo is the intent of a switchover to a region or a node.
func SwitchoverTo(place string, emptiesUnlogged bool) state.Intent {
	intent := state.Intent{Kind: state.Switchover, To: place}
	if emptiesUnlogged {
		intent.Overrides = []string{model.RuleUnlogged}
	}
	return intent
}

// unready says why a standby cannot take over from a live primary, or nothing.
func (v View) unready(intent state.Intent, node model.MemberName) string {
	report, region := v.Reports[node], v.Place(node).Region
	switch why := v.ineligible(node); {
	case why != "":
		return why
	case !report.Streaming || report.Position.Timeline != v.Lineage.Current():
		return "is not streaming from " + string(v.Holder)
	case v.Lag(node).Std() > maxSwitchoverLag:
		return fmt.Sprintf("is %s behind", Seconds(v.Lag(node).Std()))
	case v.Database(node) == detector.Down:
		return "cannot be reached by a majority of the servers"
	case intent.Automatic && region == v.Here().Region:
		return "is in the same region"
	case intent.Automatic && v.Database(node) != detector.Up:
		return "is no better than the primary"
	case v.Spec.Strategy.ScalesFromZero() || region == v.Here().Region:
	case v.Application(region) == detector.Down, intent.Automatic && v.ApplicationProblem(region) != "":
		return "is of no use: " + v.ApplicationProblem(region)
	}
	return ""
}

func (v View) chooseSuccessor(intent state.Intent) (Target, *model.Refusal) {
	refusal := v.noTarget(intent, "standby")
	var candidates []model.MemberName
	for _, node := range v.Spec.NodeNames() {
		switch why := v.unready(intent, node); {
		case !v.named(intent, node), node == v.Holder && intent.To == "":
		case why != "":
			refusal.because("%s %s", node, why)
		default:
			candidates = append(candidates, node)
		}
	}
	if len(candidates) == 0 {
		return Target{}, refusal.final()
	}
	if away := v.Elsewhere(candidates); len(away) > 0 {
		candidates = away
	}
	best := slices.MaxFunc(candidates, v.byPosition)
	return Target{Placement: v.Place(best), Replayed: replayed(v.Reports[best]), LossBound: new(model.Duration)}, nil
}

// Drained returns a switchover's target once that has replayed the last record
// of a holder that has stopped.
func (v View) Drained(node model.MemberName) (Target, error) {
	holder, heard := v.Report(v.Holder)
	target := Target{Placement: v.Place(node), Replayed: replayed(v.Reports[node]), LossBound: new(model.Duration), Shutdown: holder.Shutdown}
	switch why := v.ineligible(node); {
	case !heard:
		return target, fmt.Errorf("%s does not report", v.Holder)
	case holder.Shutdown == 0:
		return target, fmt.Errorf("%s has not stopped cleanly: it is %s: %s", v.Holder, holder.Phase, holder.Detail)
	case why != "":
		return target, fmt.Errorf("%s %s", node, why)
	case target.Replayed.Timeline != v.Lineage.Current() || target.Replayed.LSN <= holder.Shutdown:
		return target, fmt.Errorf("%s is at %s, and the last record of %s at %s", node, target.Replayed, v.Holder, holder.Shutdown)
	}
	return target, nil
}

// ReasonToLeave says why a service that sets leave_after should leave a region in which it still runs, or nothing.
func (v View) ReasonToLeave() string {
	switch application := v.Application(v.ActiveRegion); {
	case v.Spec.Failover.LeaveAfter == 0 || v.Lost() != "":
	case v.Spec.Engine().HasAgents && v.Database(v.Holder) == detector.Degraded:
		return fmt.Sprintf("%s is slow or refuses connections", v.Holder)
	case application == detector.Down || application == detector.Degraded:
		return v.ApplicationProblem(v.ActiveRegion)
	}
	return ""
}

// DueSwitchover returns the scheduled switchover once it can start, or the
// command that drops one which has missed its time.
func (v View) DueSwitchover() (intent state.Intent, target *Target, drop commands.Command) {
	if v.Scheduled == nil || v.Now.Before(v.Scheduled.At) {
		return intent, nil, nil
	}
	intent = SwitchoverTo(v.Scheduled.To, v.Scheduled.AcceptDataLoss)
	planned, refusal := v.Plan(intent)
	why := "the cluster had no leader"
	switch run, active := v.Cluster.ActiveRun(v.Name); {
	case active:
		why = run.Doing()
	case v.AutomationPaused():
		why = "automation is paused"
	case refusal != nil:
		why = strings.Join(append([]string{refusal.Reason}, refusal.Details...), "; ")
	case v.Now.Sub(v.Scheduled.At) <= scheduleGrace:
		return intent, &planned, nil
	}
	if v.Now.Sub(v.Scheduled.At) > scheduleGrace {
		drop = commands.Schedule{Service: v.Name, Why: fmt.Sprintf("it could not start within %s: %s", scheduleGrace, why)}
	}
	return intent, nil, drop
}

// chooseRestorer keeps a replacement on the holder, so that nothing else need move.
func (v View) chooseRestorer() (Target, *model.Refusal) {
	if v.Epoch == 0 {
		return v.chooseRebuilder()
	}
	for _, node := range append([]model.MemberName{v.Holder}, v.Standbys()...) {
		if _, heard := v.Report(node); heard && (node == v.Holder || v.Leased()) {
			return Target{Placement: v.Place(node)}, nil
		}
	}
	return Target{}, v.refuse(model.RuleHealthyTarget, "%s has no node to restore on", v.Name).
		because("start the agent of %s, on a new host with an empty data directory if need be", v.Holder).final()
}

// checkRestart refuses to restart some nodes only: a standby that keeps lower
// limits than its primary stops replaying.
func (v View) checkRestart() (Target, *model.Refusal) {
	for _, node := range append(v.Standbys(), v.Holder) {
		if report, heard := v.Report(node); !heard {
			return Target{}, v.refuse(model.RuleHealthyTarget, "%s cannot be restarted: the agent of %s does not report", v.Name, node).final()
		} else if report.Unstartable != "" {
			return Target{}, v.refuse(model.RuleHealthyTarget, "%s cannot be restarted: the configuration of %s would not start", v.Name, node).
				because("%s", report.Unstartable).final()
		}
	}
	if lost := v.Lost(); lost != "" {
		return Target{}, v.refuse(model.RuleHealthyPrimary, "%s cannot be restarted: %s", v.Name, lost).final()
	}
	return Target{Placement: v.Here()}, nil
}

// RestartOrder lists the standbys, then the holder.
func (v View) RestartOrder() []model.MemberName { return append(v.Standbys(), v.Holder) }
