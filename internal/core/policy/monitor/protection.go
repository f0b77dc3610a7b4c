package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
)

// protection says whether the service is well and would survive the loss of
// its region, and why.
func protection(v policy.View) (reason string, protected bool) {
	if ailment := currentProblem(v); ailment != "" {
		return ailment, false
	}
	if v.Spec.Engine().HasAgents && len(v.Elsewhere(v.Spec.NodeNames())) == 0 {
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
	reason = engineOf(v).protection(v, target)
	if !unprotected.IsZero() {
		reason += "; a failover could lose " + unprotected.String()
	}
	return reason, true
}

// currentProblem says what is wrong with the service where it is.
func currentProblem(v policy.View) string {
	if len(v.Voters) == 0 {
		return "the servers have no leader, so nothing can fail over"
	}
	if run, failed := failedRun(v); failed {
		return fmt.Sprintf("run %d failed: %s; to finish it: drctl run retry %d", run.ID, run.Error, run.ID)
	}
	return cmp.Or(engineOf(v).problem(v), v.ApplicationProblem(v.ActiveRegion))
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
	if weakness := engineOf(v).weakness(v, target); weakness != "" || v.Spec.Strategy.ScalesFromZero() {
		return weakness
	}
	return v.ApplicationProblem(target.Region)
}

// unattended says what follows from the absence of the holder's agent, and the way out, or nothing.
func unattended(v policy.View) string {
	switch _, _, obstacle := v.Handover(); {
	case v.NeedsAssumeFenced():
		return fmt.Sprintf("%s runs with no agent and its lease is suspended, so a failover would need --assume-fenced; start the agent of %[1]s",
			v.Holder)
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
