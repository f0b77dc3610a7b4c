package policy

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// reconcileSync keeps commits waiting for one standby that keeps up, in another
// region if there is one. Every change costs a spell with no lossless standby,
// so the present one stays while it will do.
func (v View) reconcileSync(holder model.Report) commands.Command {
	set := func(node model.MemberName, format string, args ...any) commands.Command {
		return commands.SetSync{Service: v.Name, Epoch: v.Epoch, IfVersion: v.Sync.Version, Node: node, Reason: fmt.Sprintf(format, args...)}
	}
	present, durability := v.Sync.Node, v.Spec.Durability()
	if !durability.Waits() && present != "" {
		return set("", "commits no longer wait for %s: the durability is async", present)
	}
	switch standby, _ := v.Report(present); {
	case v.Sync.Lossless && v.Suspended():
		return set(present, "no agent watches whether commits wait for %s", present)
	case v.Sync.Lossless && holder.Sync.Overridden:
		return set(present, "%s must show again that commits wait for %s", v.Holder, present)
	case !v.Sync.Lossless && !v.Suspended() && holder.Departure == model.NodeStopping && holder.Phase == model.PhaseStopped && present != "":
		// A standby that has replayed the last record has everything, whatever commits waited for.
		if _, lacking := v.Drained(present); lacking == nil {
			return commands.Lossless{Service: v.Name, Epoch: v.Epoch, Version: v.Sync.Version}
		}
	case holder.SessionTrouble != "" && present != "" && !standby.Streaming && durability == model.Sync:
		// A commit that waits may hold the very lock that keeps the agent from seeing it.
		return set("", "%s does not confirm commits, so no standby has them all", present)
	}
	if !durability.Waits() || holder.Phase != model.PhasePrimary || holder.Sync.Version != v.Sync.Version {
		return nil
	}
	member := func(node model.MemberName) bool { return slices.Contains(v.LatestTerms().Standbys, node) }
	others := slices.DeleteFunc(slices.Clone(holder.Sync.Close), func(node model.MemberName) bool { return node == present || !member(node) })
	away := v.Elsewhere(others)
	switch failed := present != "" && (holder.Sync.Stalled || !member(present)); {
	case len(away) > 0 && (present == "" || failed || v.Place(present).Region == v.Here().Region):
		return set(away[0], "commits wait for %s", away[0])
	case len(others) > 0 && (present == "" || failed):
		return set(others[0], "commits wait for %s", others[0])
	case failed && (durability == model.Sync || !member(present)):
		return set("", "%s does not confirm commits, so no standby has them all", present)
	case v.Sync.Lossless && !holder.Sync.Proven:
		return set(present, "%s must show again that commits wait for %s", v.Holder, present)
	case present != "" && holder.Sync.Proven && !v.Sync.Lossless && !v.Suspended():
		return commands.Lossless{Service: v.Name, Epoch: v.Epoch, Version: v.Sync.Version}
	}
	return nil
}

// hasEveryCommit needs no clock: an old primary can acknowledge nothing once the
// lossless standby is promoted, or has stopped following it to feed another.
func (v View) hasEveryCommit(node model.MemberName) bool {
	if !v.Sync.Lossless || node == v.Sync.Node {
		return v.Sync.Lossless
	}
	donor, _ := v.Report(v.Sync.Node)
	return v.Source == v.Sync.Node && donor.Settled && v.byPosition(node, v.Sync.Node) >= 0
}

func (v View) mayLackCommits(intent state.Intent, target Target) *model.Refusal {
	refusal := v.refuse(model.RuleRPO, "%s may lack acknowledged commits of %s, whose durability is %s",
		target.Node, v.Name, v.Spec.Durability())
	switch {
	case v.Sync.Lossless:
		refusal.because("only %s is known to have them all, and it %s", v.Sync.Node, cmp.Or(v.ineligible(v.Sync.Node), "has not passed them on"))
	case v.Sync.Node != "":
		refusal.because("%s has not been seen to catch up since commits began to wait for it", v.Sync.Node)
	default:
		refusal.because("commits wait for no standby")
	}
	if lead := v.archiveLead(target.Node); lead != "" {
		refusal.because("%s", lead)
	}
	if target.LossBound != nil {
		refusal.because("at most %s of writes would be lost", Seconds(target.LossBound.Std()))
	}
	intent.To = cmp.Or(intent.To, string(target.Region))
	return refusal.goAhead(v, intent, model.RuleRPO)
}
