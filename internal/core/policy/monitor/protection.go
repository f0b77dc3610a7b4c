package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
)

// protection says whether the service is well and would survive the loss of
// its region, and why.
func protection(v policy.View) (reason string, protected bool) {
	if ailment := findProblem(v); ailment != "" {
		return ailment, false
	}
	if v.Spec.Database != nil && len(v.Elsewhere(v.Spec.NodeNames())) == 0 {
		return fmt.Sprintf("there is no standby outside %s", v.Here().Region), false
	}
	target, refusal := v.FailoverTarget()
	if refusal != nil {
		return strings.Join(append([]string{refusal.Reason}, refusal.Details...), "; "), false
	}
	if weakness := findWeakness(v, target); weakness != "" {
		return weakness, false
	}
	unprotected := v.Unprotected()
	switch {
	case v.Sync.Lossless && unprotected.IsZero():
		reason = fmt.Sprintf("%s has every commit", v.Sync.Node)
	case v.Sync.Lossless:
		reason = fmt.Sprintf("%s confirms commits", v.Sync.Node)
	case target.Cold:
		reason = fmt.Sprintf("%s %s", target.Node, v.Reports[target.Node].Detail)
	case v.Spec.Managed != nil:
		reason = managedProtection(v, target)
	case v.Spec.Database == nil:
		reason = fmt.Sprintf("%s is ready to take over", target.Region)
	default:
		reason = fmt.Sprintf("%s streams %s behind", target.Node, policy.Seconds(v.Lag(target.Node).Std()))
	}
	if !unprotected.IsZero() {
		reason += "; a failover could lose " + unprotected.String()
	}
	return reason, true
}

// findProblem says what is wrong with the service where it is.
func findProblem(v policy.View) string {
	if len(v.Voters) == 0 {
		return "the servers have no leader, so nothing can fail over"
	}
	if run, failed := failedRun(v); failed {
		return fmt.Sprintf("run %d failed: %s; to finish it: drctl run retry %d", run.ID, run.Error, run.ID)
	}
	if v.Spec.Managed != nil && managedProblem(v) != "" {
		return managedProblem(v)
	}
	if v.Spec.Database != nil {
		if why := unattended(v); why != "" {
			return why
		}
		if _, heard := v.Report(v.Holder); !heard {
			return fmt.Sprintf("the agent of %s does not report", v.Holder)
		}
		if report := v.Reports[v.Holder]; report.SessionTrouble != "" {
			return fmt.Sprintf("%s runs, but its agent %s", v.Holder, report.SessionTrouble)
		} else if report.Sync.Hanging {
			return fmt.Sprintf("commits hang on %s, since %s does not confirm them", v.Holder, cmp.Or(string(v.Sync.Node), "a standby"))
		}
		switch v.Database(v.Holder) {
		case detector.Up:
		case detector.Down:
			if v.HeardBy() == "" {
				return fmt.Sprintf("the servers cannot reach %s, which its agent is starting or has just started", v.Holder)
			}
			return fmt.Sprintf("the servers cannot reach %s, but %s still hears from it", v.Holder, v.HeardBy())
		case detector.Degraded:
			return fmt.Sprintf("%s is slow or refuses connections", v.Holder)
		case detector.Unknown:
			return fmt.Sprintf("no majority of the servers has reached %s yet", v.Holder)
		}
	}
	return v.ApplicationProblem(v.ActiveRegion)
}

// findWeakness says what would hinder a failover to a target that the rules allow.
func findWeakness(v policy.View, target policy.Target) string {
	topology, here := v.Cluster.Topology, v.Here().Region
	if region, ok := topology.MajorityRegion(); ok {
		return fmt.Sprintf("losing %s would leave no majority of the servers", region)
	}
	var missing []model.MemberName
	survivors := 0
	for _, server := range topology.ServerNames() {
		if _, votes := v.Votes[server]; !votes || !slices.Contains(v.Voters, server) {
			missing = append(missing, server)
		} else if topology.Servers[server].Region != here {
			survivors++
		}
	}
	if survivors <= len(topology.Servers)/2 {
		return fmt.Sprintf("without %s, losing %s would leave no majority of the servers", state.List(missing), here)
	}
	if v.Spec.Database != nil {
		switch report, _ := v.Report(target.Node); {
		case !target.Cold && (report.Phase != model.PhaseStandby || !report.Streaming || report.Position.Timeline != v.Lineage.Current()):
			return fmt.Sprintf("%s is not streaming from %s", target.Node, v.Holder)
		case !v.Leased() || len(v.Terms) > 1 || !slices.Equal(v.LatestTerms().Servers, topology.ServerNames()):
			return fmt.Sprintf("%s has not yet taken up the new terms of its lease", v.Holder)
		case !report.Renewed:
			return fmt.Sprintf("the renewals of %s do not reach %s", v.Holder, target.Node)
		case !target.Cold && v.Database(target.Node) != detector.Up:
			return fmt.Sprintf("the servers' probes find %s %s", target.Node, v.Database(target.Node))
		case ReplayTrouble(v, target.Node) != "":
			return ReplayTrouble(v, target.Node)
		}
	}
	if v.Spec.Strategy.ScalesFromZero() {
		return ""
	}
	return v.ApplicationProblem(target.Region)
}

// unattended says what follows from the absence of the holder's agent, and the way out, or nothing.
func unattended(v policy.View) string {
	switch _, _, obstacle := v.Handover(); {
	case v.NeedsAssumeFenced():
		return fmt.Sprintf("%s runs with no agent and its lease is suspended, so a failover would need --assume-fenced; start the agent of %[1]s", v.Holder)
	case v.Suspended():
		return fmt.Sprintf("%s has not yet taken up its lease again", v.Holder)
	case v.Departure() == "":
		return ""
	case obstacle == "":
		return fmt.Sprintf("the agent of %s is stopped, so the service is about to move", v.Holder)
	default:
		return fmt.Sprintf("the agent of %s is stopped, and a caretaker keeps its lease; the service stays, since %s; "+
			"start the agent, or run: drctl switchover %s", v.Holder, obstacle, v.Name)
	}
}
