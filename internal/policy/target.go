package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/state"
	"github.com/failoverd/failoverd/internal/wal"
)

// Target is where a failover would go.
type Target struct {
	api.Placement
	Replayed wal.Position
	// LossBound is nil with no database, or if the standby cannot say how far it has come.
	LossBound *config.Duration
}

// Choose picks the best target that the intent and the safety rules allow.
func (v View) Choose(intent state.Intent) (Target, *api.Refusal) {
	if region, ok := v.Cluster.Topology.Regions[config.RegionName(intent.To)]; ok && !v.Spec.Allows(region) {
		return Target{}, v.outsideResidency(config.RegionName(intent.To))
	}
	if v.Spec.Database == nil {
		return v.chooseRegion(intent)
	}
	return v.chooseStandby(intent)
}

func (v View) outsideResidency(region config.RegionName) *api.Refusal {
	return v.refuse(RuleResidency, "%s is outside the residency of %s, which is %s", region, v.Name, state.List(v.Spec.Residency)).
		because("only a change of the topology allows it").final()
}

func (v View) allDown(intent state.Intent) *api.Refusal {
	return v.refuse(RuleAllDown, "every region of %s looks down, so the fault may be in the probes", v.Name).goAhead(v, intent, RuleAllDown)
}

func (v View) noTarget(intent state.Intent, kind string) *refusal {
	if intent.To != "" {
		return v.refuse(RuleHealthyTarget, "%s cannot fail over to %s: there is no healthy %s", v.Name, intent.To, kind)
	}
	return v.refuse(RuleHealthyTarget, "%s has no healthy %s to fail over to", v.Name, kind)
}

func (v View) chooseRegion(intent state.Intent) (Target, *api.Refusal) {
	regions := v.Spec.Regions()
	// A pilot light is dark until it is scaled, so its probes say nothing.
	blind := v.Spec.Strategy == config.PilotLight || slices.Contains(intent.Overrides, RuleAllDown)
	if !blind && !slices.ContainsFunc(regions, func(r config.RegionName) bool { return v.Application(r) != detector.Down }) {
		return Target{}, v.allDown(intent)
	}
	rank := map[detector.Health]int{detector.Up: 3, "": 2, detector.Degraded: 1}
	slices.SortStableFunc(regions, func(a, b config.RegionName) int { return rank[v.Application(b)] - rank[v.Application(a)] })
	refusal := v.noTarget(intent, "region")
	var foreign config.RegionName
	for _, region := range regions {
		switch health := v.Application(region); {
		case intent.To != "" && intent.To != string(region):
		case region == v.ActiveRegion:
			refusal.because("%s is where it is now", region)
		case rank[health] == 0 && !blind:
			refusal.because("the application in %s is %s", region, health)
		case !v.Spec.Allows(v.Cluster.Topology.Regions[region]):
			foreign = cmp.Or(foreign, region)
		default:
			return Target{Placement: api.Placement{Region: region}}, nil
		}
	}
	if foreign != "" {
		return Target{}, v.outsideResidency(foreign)
	}
	return Target{}, refusal.final()
}

func replayed(report api.Report) wal.Position {
	return wal.Position{Timeline: report.Position.Timeline, LSN: report.Replayed}
}

// ineligible says why a node cannot be promoted, or nothing.
func (v View) ineligible(node config.MemberName) string {
	report, heard := v.Reports[node]
	switch {
	case node == v.Holder:
		return "is the primary"
	case slices.Contains(v.Diverged, node):
		return "has diverged from the primary"
	case !v.Spec.Allows(v.Cluster.Topology.Regions[v.place(node).Region]):
		return "is outside the residency"
	case !heard:
		return "does not report"
	case report.Phase != api.PhaseStandby:
		return fmt.Sprintf("is %s: %s", report.Phase, report.Detail)
	case report.SystemID != v.SystemID || !v.Lineage.Contains(replayed(report)):
		return "has a log that is not in the primary's history"
	case !slices.Contains(v.LatestTerms().Standbys, node):
		return "has not yet streamed from the primary"
	}
	return ""
}

func (v View) chooseStandby(intent state.Intent) (Target, *api.Refusal) {
	if node := config.MemberName(intent.To); intent.Revives(node) && v.revivable(node) {
		if _, heard := v.Reports[v.Holder]; !heard && !v.Leased() && v.Proof == nil {
			return Target{}, v.refuse(RuleHealthyTarget, "nothing can prove that %s has stopped: with no standby it holds no lease", v.Holder).
				because("start the agent of %s, on a new host with an empty data directory if need be", v.Holder).final()
		}
		return Target{Placement: v.place(node), Replayed: replayed(v.Reports[node])}, nil
	}
	refusal := v.noTarget(intent, "standby")
	var candidates, unreachable []config.MemberName
	for _, node := range v.Spec.NodeNames() {
		switch why := v.ineligible(node); {
		case intent.To != "" && intent.To != string(node) && intent.To != string(v.place(node).Region):
		case node == v.Holder && intent.To == "":
		case v.revivable(node) && v.Lost() != "":
			refusal.because("%s %s; to go back to its data and lose all that was written since: drctl failover %s --to %s --accept-data-loss",
				node, why, v.Name, node)
		case why != "":
			refusal.because("%s %s", node, why)
		case v.Database(node) == detector.Down && !slices.Contains(intent.Overrides, RuleAllDown):
			refusal.because("a majority of the servers cannot reach %s", node)
			unreachable = append(unreachable, node)
		default:
			candidates = append(candidates, node)
		}
	}
	if len(candidates) == 0 {
		answers := func(node config.MemberName) bool { return v.Database(node) != detector.Down }
		if len(unreachable) > 0 && !answers(v.Holder) && !slices.ContainsFunc(v.standbys(), answers) {
			return Target{}, v.allDown(intent)
		}
		return Target{}, refusal.final()
	}
	// A person who names no target means to leave the region.
	if away := v.elsewhere(candidates); !intent.Automatic && intent.To == "" && len(away) > 0 {
		candidates = away
	}
	best := slices.MaxFunc(candidates, func(a, b config.MemberName) int { return v.Reports[a].Position.Compare(v.Reports[b].Position) })
	target := Target{Placement: v.place(best), Replayed: replayed(v.Reports[best]), LossBound: v.lossBound(best)}
	return target, v.checkLoss(intent, target)
}

// revivable reports whether a diverged node still has its data, stopped.
func (v View) revivable(node config.MemberName) bool {
	report, _ := v.Report(node)
	return slices.Contains(v.Diverged, node) && report.Phase == api.PhaseStopped && report.SystemID == v.SystemID && v.Lineage.Contains(replayed(report))
}

// elsewhere keeps the nodes that are outside the holder's region.
func (v View) elsewhere(nodes []config.MemberName) []config.MemberName {
	return slices.DeleteFunc(slices.Clone(nodes), func(node config.MemberName) bool { return v.place(node).Region == v.Here().Region })
}

func (v View) checkLoss(intent state.Intent, target Target) *api.Refusal {
	rpo := v.Spec.Objectives.RPO
	if slices.Contains(intent.Overrides, RuleRPO) || (target.LossBound != nil && *target.LossBound <= rpo) {
		return nil
	}
	refusal := v.refuse(RuleRPO, "failing over %s to %s could lose any amount of writes; its RPO is %s", v.Name, target.Region, rpo).
		because("%s has no heartbeat from %s", target.Node, v.Holder)
	if target.LossBound != nil {
		refusal = v.refuse(RuleRPO, "failing over %s to %s could lose %s of writes; its RPO is %s", v.Name, target.Region, seconds(target.LossBound.Std()), rpo).
			because("%s last heard from %s at %s", target.Node, v.Holder, v.Reports[target.Node].CaughtUp.UTC().Format(time.TimeOnly+" UTC"))
	}
	intent.To = cmp.Or(intent.To, string(target.Region))
	return refusal.goAhead(v, intent, RuleRPO)
}
