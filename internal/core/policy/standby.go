package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/wal"
)

func replayed(report model.Report) wal.Position {
	return wal.Position{Timeline: report.Position.Timeline, LSN: report.Replayed}
}

// ineligible says why a node cannot be promoted, or nothing.
func (v View) ineligible(node model.MemberName) string {
	report, heard := v.Reports[node]
	switch {
	case node == v.Holder:
		return "is the primary"
	case slices.Contains(v.Diverged, node) && !heard:
		return "does not report, and must rejoin when it is back"
	case slices.Contains(v.Diverged, node) && (report.Loss == nil || report.Loss.Transactions == 0):
		return "has yet to rejoin"
	case slices.Contains(v.Diverged, node):
		return "has diverged from the primary"
	case !v.Spec.Allows(v.Cluster.Topology.Regions[v.Place(node).Region]):
		return "is outside the residency"
	case !heard:
		return "does not report"
	case report.Phase == model.PhaseCold:
		return "has no data; to give it some, apply strategy: pilot-light"
	case report.Phase != model.PhaseStandby:
		return fmt.Sprintf("is %s: %s", report.Phase, report.Detail)
	case report.SystemID != v.SystemID || !v.Lineage.Contains(replayed(report)):
		return "has a log that is not in the primary's history"
	case !slices.Contains(v.LatestTerms().Standbys, node):
		return "has not yet streamed from the primary"
	}
	return ""
}

func (v View) chooseStandby(intent state.Intent, patient bool) (Target, *model.Refusal) {
	if node := model.MemberName(intent.To); intent.Revives(node) && v.Revivable(node) {
		if _, heard := v.Reports[v.Holder]; !heard && !v.Leased() && v.Proof == nil {
			return Target{}, v.refuse(model.RuleHealthyTarget, "nothing can prove that %s has stopped: with no standby it holds no lease", v.Holder).
				because("start the agent of %s, on a new host with an empty data directory if need be", v.Holder).final()
		}
		return Target{Placement: v.Place(node), Replayed: replayed(v.Reports[node])}, nil
	}
	refusal := v.noTarget(intent, "standby")
	var candidates, unreachable, cold []model.MemberName
	for _, node := range v.Spec.NodeNames() {
		switch why := v.ineligible(node); {
		case !v.named(intent, node):
		case node == v.Holder && intent.To == "":
		case v.CanRestore(node):
			cold = append(cold, node)
		case v.Revivable(node) && (v.Lost() != "" || v.Reports[v.Holder].Phase == ""):
			refusal.because("%s %s; %s", node, why, v.HowToRevive(node))
		case why != "":
			refusal.because("%s %s", node, why)
		case v.Database(node) == detector.Down && !slices.Contains(intent.Overrides, model.RuleAllDown):
			refusal.because("a majority of the servers cannot reach %s", node)
			unreachable = append(unreachable, node)
		default:
			candidates = append(candidates, node)
		}
	}
	if len(candidates) == 0 && len(cold) > 0 {
		return v.chooseCold(intent, cold)
	} else if len(candidates) == 0 {
		answers := func(node model.MemberName) bool { return v.Database(node) != detector.Down }
		if len(unreachable) > 0 && !answers(v.Holder) && !slices.ContainsFunc(v.Standbys(), answers) {
			return Target{}, v.allDown(intent)
		}
		return Target{}, refusal.final()
	}
	if preferred := v.preferred(intent, candidates); patient && len(preferred) > 0 {
		if target, refusal := v.best(intent, preferred, true); refusal == nil {
			return target, nil
		}
	}
	return v.best(intent, candidates, patient)
}

func (v View) named(intent state.Intent, node model.MemberName) bool {
	region := v.Place(node).Region
	return region != intent.Leave && (intent.To == "" || intent.To == string(node) || intent.To == string(region))
}

// preferred keeps an automatic failover in the region, where a standby that
// answers shows that only a host is lost. A person who names no target means to leave.
func (v View) preferred(intent state.Intent, nodes []model.MemberName) []model.MemberName {
	if intent.To != "" {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(nodes), func(node model.MemberName) bool {
		return (v.Place(node).Region == v.Here().Region) != intent.Automatic
	})
}

func (v View) byPosition(a, b model.MemberName) int {
	return v.Reports[a].Position.Compare(v.Reports[b].Position)
}

// best takes the node with the most log, or with synchronous durability one that has every commit.
func (v View) best(intent state.Intent, nodes []model.MemberName, patient bool) (Target, *model.Refusal) {
	if whole := slices.DeleteFunc(slices.Clone(nodes), func(node model.MemberName) bool { return !v.hasEveryCommit(node) }); len(whole) > 0 {
		best := slices.MaxFunc(whole, v.byPosition)
		return Target{Placement: v.Place(best), Replayed: replayed(v.Reports[best]), LossBound: v.synchronousBound(best)}, nil
	}
	best := slices.MaxFunc(nodes, v.byPosition)
	target := Target{Placement: v.Place(best), Replayed: replayed(v.Reports[best]), LossBound: v.lossBound(best)}
	eligible := slices.DeleteFunc(v.Standbys(), func(node model.MemberName) bool { return v.ineligible(node) != "" })
	switch furthest := slices.MaxFunc(append(eligible, nodes...), v.byPosition); {
	case !patient:
	case v.Sync.Lossless && slices.Contains(eligible, v.Sync.Node):
		target.Donor, target.LossBound = v.Sync.Node, v.synchronousBound(v.Sync.Node)
		return target, nil
	case v.byPosition(furthest, best) > 0:
		target.Donor = furthest
	}
	if v.Spec.Durability().Waits() && !intent.AcceptsLoss() {
		return target, v.mayLackCommits(intent, target)
	}
	return target, v.checkLoss(intent, target)
}

// Revivable reports whether a diverged node still has its data, stopped.
func (v View) Revivable(node model.MemberName) bool {
	report, _ := v.Report(node)
	return slices.Contains(v.Diverged, node) && !slices.Contains(v.Abandoned, node) &&
		report.Phase == model.PhaseStopped && report.SystemID == v.SystemID && v.Lineage.Contains(replayed(report))
}

// HowToRevive is the advice for going back to a diverged node's data.
func (v View) HowToRevive(node model.MemberName) string {
	return fmt.Sprintf("to go back to its data and lose all that was written since: drctl failover %s --to %s --accept-data-loss",
		v.Name, node)
}

// Elsewhere keeps the nodes that are outside the holder's region.
func (v View) Elsewhere(nodes []model.MemberName) []model.MemberName {
	return slices.DeleteFunc(slices.Clone(nodes), func(node model.MemberName) bool { return v.Place(node).Region == v.Here().Region })
}

func (v View) checkLoss(intent state.Intent, target Target) *model.Refusal {
	rpo := v.Spec.Objectives.RPO
	if intent.AcceptsLoss() || (target.LossBound != nil && *target.LossBound <= rpo) {
		return nil
	}
	refusal := v.refuse(model.RuleRPO, "failing over %s to %s could lose any amount of writes; its RPO is %s", v.Name, target.Region, rpo).
		because("%s has no heartbeat from %s", target.Node, v.Holder)
	if target.LossBound != nil {
		refusal = v.refuse(model.RuleRPO, "failing over %s to %s could lose %s of writes; its RPO is %s",
			v.Name, target.Region, Seconds(target.LossBound.Std()), rpo).
			because("%s last heard from %s at %s", target.Node, v.Holder, v.Reports[target.Node].CaughtUp.UTC().Format(time.TimeOnly+" UTC"))
	}
	if target.Cold {
		refusal.Details = []string{fmt.Sprintf("%s %s", target.Node, v.Reports[target.Node].Detail)}
	} else if lead := v.archiveLead(target.Node); lead != "" {
		refusal.because("%s", lead)
	}
	intent.To = cmp.Or(intent.To, string(target.Region))
	return refusal.goAhead(v, intent, model.RuleRPO)
}

// HasStandby reports whether some node other than the holder is there to take over, whatever the rules say of it.
func (v View) HasStandby() bool {
	return slices.ContainsFunc(v.Spec.NodeNames(), func(node model.MemberName) bool {
		phase := v.Reports[node].Phase
		return node != v.Holder && (phase == model.PhaseStandby || phase == model.PhaseCold)
	})
}

// Lag is how far a standby is behind the last that it heard of the primary.
func (v View) Lag(node model.MemberName) model.Duration {
	report := v.Reports[node]
	latest := report.Stamp
	if !report.Renewed {
		latest = v.LastRenewal()
	}
	return model.Duration(max(0, latest.Sub(report.CaughtUp)))
}
