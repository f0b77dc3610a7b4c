package policy

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/runbooks"
)

// engine holds the rules that differ with what runs a service's database.
type engine interface {
	// lost says why a service whose epoch is not revoked should leave where it is, or nothing.
	lost(v View) string
	// checkPrimary refuses a switchover from a primary that cannot take part.
	checkPrimary(v View, intent state.Intent) *model.Refusal
	// choose picks the best target. If patient, it may be one that must first take more log from another.
	choose(v View, intent state.Intent, patient bool) (Target, *model.Refusal)
	// reconcile is the engine's part of [View.Reconcile].
	reconcile(v View) commands.Command
	// setDeadlines gives a runbook's steps the time that the engine needs.
	setDeadlines(v View, book runbooks.Runbook) runbooks.Runbook
	// cautions lists what a person should know before a run starts.
	cautions(v View, run state.Run) []string
	// describeLoss says what a move that the rule rpo allows would lose, or nothing if the rule has no say in it.
	describeLoss(v View, intent state.Intent, target Target) string
}

var engines = map[model.DatabaseEngine]engine{
	model.NoEngine:       noDatabase{},
	model.PostgresEngine: postgres{},
	model.ManagedEngine:  managed{},
}

func (v View) engine() engine { return engines[v.Spec.Engine()] }

// noDatabase is the engine of a service that is only DNS and capacity.
type noDatabase struct{}

func (noDatabase) lost(v View) string {
	if here := v.Here().Region; v.Application(here) == detector.Down {
		return fmt.Sprintf("a majority of the servers finds the application in %s down", here)
	}
	return ""
}

func (noDatabase) checkPrimary(View, state.Intent) *model.Refusal { return nil }

func (noDatabase) reconcile(View) commands.Command { return nil }

func (noDatabase) setDeadlines(_ View, book runbooks.Runbook) runbooks.Runbook { return book }

func (noDatabase) cautions(View, state.Run) []string { return nil }

func (noDatabase) describeLoss(View, state.Intent, Target) string { return "" }

func (noDatabase) choose(v View, intent state.Intent, _ bool) (Target, *model.Refusal) {
	regions := v.Spec.Regions()
	// A pilot light is dark until it is scaled, so its probes say nothing.
	blind := v.Spec.Strategy.ScalesFromZero() || slices.Contains(intent.Overrides, model.RuleAllDown)
	if !blind && !slices.ContainsFunc(regions, func(r model.RegionName) bool { return v.Application(r) != detector.Down }) {
		return Target{}, v.allDown(intent)
	}
	rank := map[detector.Health]int{detector.Up: 3, "": 2, detector.Degraded: 1}
	slices.SortStableFunc(regions, func(a, b model.RegionName) int { return rank[v.Application(b)] - rank[v.Application(a)] })
	refusal := v.noTarget(intent, "region")
	var foreign model.RegionName
	for _, region := range regions {
		switch health := v.Application(region); {
		case intent.To != "" && intent.To != string(region), region == intent.Leave && region != v.ActiveRegion:
		case region == v.ActiveRegion:
			refusal.because("%s is where it is now", region)
		case rank[health] == 0 && !blind:
			refusal.because("the application in %s is %s", region, health)
		case !v.Spec.Allows(v.Cluster.Topology.Regions[region]):
			foreign = cmp.Or(foreign, region)
		default:
			return Target{Placement: model.Placement{Region: region}}, nil
		}
	}
	if foreign != "" {
		return Target{}, v.outsideResidency(foreign)
	}
	return Target{}, refusal.final()
}
