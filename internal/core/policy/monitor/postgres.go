package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// postgres is the engine of a database that agents run.
type postgres struct{}

func (postgres) serves(v policy.View) bool {
	report, _ := v.Report(v.Holder)
	return report.Phase == model.PhasePrimary
}

func (postgres) outage(v policy.View) (since time.Time, why string) {
	switch report, heard := v.Report(v.Holder); {
	case v.Lapsed():
		return v.LastRenewal(), v.Lost()
	case v.Lost() != "" && !v.IsRevoked() && report.Unfit == "":
		return lastGoodProbe(v), v.Lost()
	case v.Lost() != "":
		return v.Now, v.Lost()
	case silenceReason(v) != "":
		return v.LastRenewal(), silenceReason(v)
	case v.Draining != 0, !v.Writing, v.Named != v.Holder:
		return v.Now, "it is moving"
	case heard && report.Phase != model.PhasePrimary:
		return v.Now, fmt.Sprintf("%s is %s: %s", v.Holder, report.Phase, report.Detail)
	case stallReason(v) != "":
		return v.Now, stallReason(v)
	}
	return since, ""
}

func (postgres) problem(v policy.View) string {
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
	return ""
}

func (postgres) weakness(v policy.View, target policy.Target) string {
	switch report, _ := v.Report(target.Node); {
	case !target.Cold && (report.Phase != model.PhaseStandby || !report.Streaming || report.Position.Timeline != v.Lineage.Current()):
		return fmt.Sprintf("%s is not streaming from %s", target.Node, v.Holder)
	case !v.Leased() || len(v.Terms) > 1 || !slices.Equal(v.LatestTerms().Servers, v.Cluster.Topology.ServerNames()):
		return fmt.Sprintf("%s has not yet taken up the new terms of its lease", v.Holder)
	case !report.Renewed:
		return fmt.Sprintf("the renewals of %s do not reach %s", v.Holder, target.Node)
	case !target.Cold && v.Database(target.Node) != detector.Up:
		return fmt.Sprintf("the servers' probes find %s %s", target.Node, v.Database(target.Node))
	case ReplayTrouble(v, target.Node) != "":
		return ReplayTrouble(v, target.Node)
	}
	return ""
}

func (postgres) protection(v policy.View, target policy.Target) string {
	switch {
	case v.Sync.Lossless && v.Unprotected().IsZero():
		return fmt.Sprintf("%s has every commit", v.Sync.Node)
	case v.Sync.Lossless:
		return fmt.Sprintf("%s confirms commits", v.Sync.Node)
	case target.Cold:
		return fmt.Sprintf("%s %s", target.Node, v.Reports[target.Node].Detail)
	}
	return fmt.Sprintf("%s streams %s behind", target.Node, policy.Seconds(v.Lag(target.Node).Std()))
}

func (postgres) describe(v policy.View, status *summary.ServiceStatus) {
	if v.Holder != "" {
		status.Primary = new(v.Here())
	}
	for _, node := range v.Spec.NodeNames() {
		status.Nodes = append(status.Nodes, nodeStatus(v, node))
	}
}

func (postgres) probes(v policy.View) (probes []summary.ProbeStatus) {
	for _, node := range v.Spec.NodeNames() {
		if node == v.Holder || slices.Contains(v.LatestTerms().Standbys, node) {
			opinion := func(vote model.Vote) detector.Health { return vote.Databases[node] }
			probes = append(probes, probeStatus(v, v.Place(node), v.Database(node), opinion))
		}
	}
	return probes
}

func (p postgres) alerts(v policy.View) (alerts []state.Alert, complete bool) {
	return slices.Concat(backupAlerts(v), slotAlerts(v), durabilityAlerts(v), overrideAlerts(v)), p.serves(v)
}

func (postgres) whenToUnfence(policy.View, model.RegionName) string { return unfenceAnyTime }

// healthIn is the verdict on the holder if it is in the region, else on the best standby there.
func (postgres) healthIn(v policy.View, region model.RegionName) detector.Health {
	if v.Holder != "" && v.Here().Region == region {
		return v.Database(v.Holder)
	}
	order := []detector.Health{"", detector.Unknown, detector.Down, detector.Degraded, detector.Up}
	best := 0
	for _, node := range v.Standbys() {
		if v.Place(node).Region == region {
			best = max(best, slices.Index(order, v.Database(node)))
		}
	}
	return order[best]
}

func nodeStatus(v policy.View, node model.MemberName) summary.NodeStatus {
	status := summary.NodeStatus{Name: node, Region: v.Place(node).Region, Role: "none", Phase: "unreachable"}
	if node == v.Holder {
		status.Role = "primary"
	} else if slices.Contains(v.Cold, node) {
		status.Role = "cold"
	} else if v.Epoch > 0 && !slices.Contains(v.Diverged, node) {
		status.Role = "standby"
	}
	report, heard := v.Reports[node]
	if !heard {
		return status
	}
	status.Phase, status.Detail = string(report.Phase), report.Detail
	if report.Departure != "" {
		status.Detail = cmp.Or(status.Detail, "its agent is stopped")
	}
	if report.Position.Timeline != 0 {
		status.Timeline, status.LSN = uint32(report.Position.Timeline), report.Position.LSN.String()
	}
	status.Lossless = v.Sync.Lossless && v.Sync.Node == node && !v.Unprotected().RisksCommits()
	if status.Role == "standby" && !report.CaughtUp.IsZero() && !v.Suspended() {
		status.Lag = new(v.Lag(node))
	}
	return status
}
