package policy

import (
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// unflushedFor is how long a commit that waits for nothing can stay in memory: the next heartbeat flushes it.
const unflushedFor = model.Duration(time.Second)

// Unprotected is what a failover could lose besides what the durability allows.
// The state stands in for a primary that is silent or has yet to look.
func (v View) Unprotected() model.Unprotected {
	if !v.Spec.Engine().HasAgents || v.Ownership.Released {
		return model.Unprotected{}
	}
	found := v.Service.Unprotected
	holder, _ := v.Report(v.Holder)
	if holder.Hazards != nil && holder.Hazards.Unlogged != nil {
		found.Unlogged = *holder.Hazards.Unlogged
	}
	if !v.Spec.Durability().Waits() {
		return model.Unprotected{Unlogged: found.Unlogged}
	}
	if holder.Hazards != nil {
		found.Unsafe = v.UnsafeSettings()
	}
	if holder.Hazards != nil && holder.Hazards.Functions != nil {
		found.Asynchronous = holder.Hazards.Asynchronous.Plus(*holder.Hazards.Functions)
		if holder.Phase == model.PhasePrimary {
			return found
		}
	}
	// The standbys have the catalogs too, with a change that the primary did not live to report.
	for _, node := range append(v.Standbys(), v.Holder) {
		if hazards := v.Reports[node].Hazards; hazards != nil && hazards.Asynchronous.Count > found.Asynchronous.Count {
			found.Asynchronous = hazards.Asynchronous
		}
	}
	return found
}

// UnsafeSettings names the settings, such as fsync, that are off on a node.
func (v View) UnsafeSettings() model.Names {
	var off []string
	for _, node := range v.Spec.NodeNames() {
		if hazards := v.Reports[node].Hazards; hazards != nil {
			for _, setting := range hazards.Off {
				off = append(off, fmt.Sprintf("%s off on %s", setting, node))
			}
		}
	}
	return model.NamesOf(off)
}

// AtRisk is the part of [View.Unprotected] that a run puts at risk. A switchover hands the whole log over.
func (v View) AtRisk(intent state.Intent) model.Unprotected {
	switch kind := intent.Traits(); {
	case kind.Unplanned:
		return v.Unprotected()
	case kind.Drains:
		return model.Unprotected{Unlogged: v.Unprotected().Unlogged}
	default:
		return model.Unprotected{}
	}
}

// synchronousBound is the loss bound of a node that has every commit that waited. The others
// are bounded as with async, but the owner has chosen that for them, so the rpo rule does not ask.
func (v View) synchronousBound(node model.MemberName) *model.Duration {
	if !v.Unprotected().RisksCommits() {
		return new(model.Duration)
	} else if bound := v.lossBound(node); bound != nil {
		return new(*bound + unflushedFor)
	}
	return nil
}

// MayEmptyUnlogged reports whether the intent or the topology consents to that.
func (v View) MayEmptyUnlogged(intent state.Intent) bool {
	return v.Spec.Failover.AcceptUnloggedLoss || slices.Contains(intent.Overrides, model.RuleUnlogged)
}

// AskUnlogged refuses a switchover that would empty unlogged tables, unless somebody has consented.
func (v View) AskUnlogged(intent state.Intent) *model.Refusal {
	unlogged := v.Unprotected().Unlogged
	if !intent.Traits().Drains || unlogged.Count == 0 || v.MayEmptyUnlogged(intent) {
		return nil
	}
	refusal := v.refuse(model.RuleUnlogged, "moving %s would empty these unlogged tables and sequences: %s", v.Name, unlogged).
		because("PostgreSQL gives a standby none of their data; to keep it: ALTER TABLE ... SET LOGGED").
		because("to consent for every move, set services.%s.failover.accept_unlogged_loss: true", v.Name)
	return refusal.goAhead(v, intent, model.RuleUnlogged)
}
