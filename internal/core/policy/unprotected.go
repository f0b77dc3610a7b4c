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
	if v.Spec.Database == nil || v.Ownership.Released {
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
		found.Unsafe = v.unsafeSettings()
	}
	if holder.Hazards != nil && holder.Hazards.Functions != nil {
		found.Asynchronous = holder.Hazards.Asynchronous.Plus(*holder.Hazards.Functions)
		if holder.Phase == model.PhasePrimary {
			return found
		}
	}
	// The standbys have the catalogs too, with a change that the primary did not live to report.
	for _, node := range append(v.standbys(), v.Holder) {
		if hazards := v.Reports[node].Hazards; hazards != nil && hazards.Asynchronous.Count > found.Asynchronous.Count {
			found.Asynchronous = hazards.Asynchronous
		}
	}
	return found
}

func (v View) unsafeSettings() model.Names {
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

func (v View) durabilityAlerts() (alerts []state.Alert) {
	if names := v.Unprotected().Asynchronous; names.Count > 0 {
		alerts = append(alerts, alert("some commits do not wait for the standby",
			fmt.Sprintf("a failover can lose the last ones of %s; to protect them, set their synchronous_commit to on", names)))
	}
	if names := v.unsafeSettings(); names.Count > 0 {
		alerts = append(alerts, alert("a crash of a host could lose commits or damage data", fmt.Sprintf("PostgreSQL runs with %s", names)))
	}
	return alerts
}

// hazardWarnings are no alerts, since tables fill and empty too often to tell anybody each time.
func (v View) hazardWarnings() (warnings []string) {
	if names := v.Unprotected().Unlogged; names.Count > 0 && !v.Spec.Failover.AcceptUnloggedLoss && len(v.Spec.Nodes()) > 1 {
		warnings = append(warnings, fmt.Sprintf("a failover would empty these unlogged tables and sequences, and a switchover needs consent: %s; "+
			"make them logged, or set failover.accept_unlogged_loss", names))
	}
	for _, node := range v.standbys() {
		if trouble := v.ReplayTrouble(node); trouble != "" {
			warnings = append(warnings, trouble)
		}
	}
	return warnings
}

// ReplayTrouble says why a standby might not take writes in time after a promotion, or nothing.
func (v View) ReplayTrouble(node model.MemberName) string {
	report := v.Reports[node]
	if report.Hazards == nil || report.Phase != model.PhaseStandby {
		return ""
	}
	switch replay, rto := report.Hazards.Replay, v.Spec.Objectives.RTO; {
	case replay.Paused:
		return fmt.Sprintf("the replay on %s is paused; to go on, run there: select pg_wal_replay_resume()", node)
	case replay.Delay > 0:
		return fmt.Sprintf("the replay on %s is delayed by %s; remove recovery_min_apply_delay", node, replay.Delay)
	case replay.Stuck:
		return fmt.Sprintf("the replay on %s is stuck: it receives WAL and applies none; see its postgres.log", node)
	case replay.Behind > 0 && replay.Behind+v.Spec.Failover.Lease > rto:
		return fmt.Sprintf("the replay on %s is %s behind, so it may not take writes within the RTO of %s; end long queries there, or give it faster disks",
			node, seconds(replay.Behind.Std()), rto)
	}
	return ""
}
