package policy

import (
	"maps"
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// Target is where a failover would go.
type Target struct {
	model.Placement
	Replayed wal.Position
	// LossBound is nil with no database, or if the standby cannot say how far it has come.
	LossBound *model.Duration
	// Donor is a standby that the target should first take the rest of the log from.
	Donor model.MemberName
	// Cold is set if it must first restore a backup.
	Cold bool
	// Shutdown is where the old primary's last record begins, in a switchover.
	Shutdown wal.LSN
}

// Choose picks the best target that the intent and the safety rules allow.
func (v View) Choose(intent state.Intent) (Target, *model.Refusal) { return v.choose(intent, true) }

// ChooseNow is [View.Choose] with no time left to wait for a donor.
func (v View) ChooseNow(intent state.Intent) (Target, *model.Refusal) { return v.choose(intent, false) }

func (v View) choose(intent state.Intent, patient bool) (Target, *model.Refusal) {
	if region, ok := v.Cluster.Topology.Regions[model.RegionName(intent.To)]; ok && !v.Spec.Allows(region) {
		return Target{}, v.outsideResidency(model.RegionName(intent.To))
	}
	return v.engine().choose(v, intent, patient)
}

func (v View) outsideResidency(region model.RegionName) *model.Refusal {
	return v.refuse(model.RuleResidency, "%s is outside the residency of %s, which is %s", region, v.Name, state.List(v.Spec.Residency)).
		because("only a change of the topology allows it").final()
}

func (v View) allDown(intent state.Intent) *model.Refusal {
	return v.refuse(model.RuleAllDown, "every region of %s looks down, so the fault may be in the probes",
		v.Name).goAhead(v, intent, model.RuleAllDown)
}

func (v View) noTarget(intent state.Intent, kind string) *refusal {
	verb := intent.Traits().Verb
	if intent.To != "" {
		return v.refuse(model.RuleHealthyTarget, "%s cannot %s over to %s: there is no healthy %s", v.Name, verb, intent.To, kind)
	}
	return v.refuse(model.RuleHealthyTarget, "%s has no healthy %s to %s over to", v.Name, kind, verb)
}

// FailoverTarget is where the service would go if its region were lost.
func (v View) FailoverTarget() (Target, *model.Refusal) {
	// Only what is outside the region would be left.
	after := v
	after.Reports = maps.Clone(v.Reports)
	for _, node := range slices.Concat(v.Standbys(), v.Cold) {
		if v.Place(node).Region == v.Here().Region {
			delete(after.Reports, node)
		}
	}
	return after.Choose(state.Intent{Automatic: true})
}
