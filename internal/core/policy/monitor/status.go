package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
)

// Status describes the service.
func Status(v policy.View) model.ServiceStatus {
	status := model.ServiceStatus{
		Name: v.Name, Epoch: v.Epoch, Mode: v.Spec.Failover.Mode, Paused: v.AutomationPaused(), ActiveRegion: v.ActiveRegion,
		Durability: v.Spec.Durability(), Scheduled: v.Scheduled, Dropped: v.Cluster.LeftOut(v.Name), Unprotected: v.Unprotected(),
		Nodes: []model.NodeStatus{}, Regions: []model.RegionStatus{}, LeaseSuspended: v.Suspended(), Kept: v.Kept(),
		Age: model.Duration(v.Age),
	}
	status.State, status.Reason, status.Refusal = Summary(v)
	if v.Holder != "" {
		status.Primary = new(v.Here())
	}
	if run, ok := v.Cluster.ActiveRun(v.Name); ok {
		status.Run = run.ID
	} else if run, ok := failedRun(v); ok {
		status.Run = run.ID
	}
	if drill, ok := v.Cluster.ActiveDrill(); ok && drill.Service == v.Name {
		status.Drill = drill.ID
	}
	if v.Spec.Managed != nil {
		describeManaged(v, &status)
	}
	if status.Backups, status.Warnings = backupStatus(v); status.State != model.Protected {
		status.Warnings = append(status.Warnings, leftFenced(v)...)
	}
	if status.Backups != nil {
		addBackupTroubles(v, status.Backups)
	}
	if status.Readiness = lastCheck(v, status.State); status.Readiness != nil && len(status.Readiness.Failing) > 0 {
		status.Warnings = append(status.Warnings, fmt.Sprintf("these readiness checks failed %s ago: %s; see: drctl readiness %s",
			status.Readiness.Age, state.List(status.Readiness.Failing), v.Name))
	}
	status.Warnings = append(status.Warnings, v.Cluster.DNSTroubles(v.Name)...)
	for _, member := range slices.Sorted(slices.Values(v.Strangers)) {
		status.Warnings = append(status.Warnings, fmt.Sprintf("the %s that runs is not the copy that was last admitted; "+
			"if this lasts, stop any other, remove member.json from its state and start it again", member))
	}
	status.Warnings = slices.Concat(status.Warnings, probeWarnings(v), hazardWarnings(v))
	for _, alert := range allAlerts(v) {
		status.Warnings = append(status.Warnings, alert.Message)
	}
	for _, node := range v.Spec.NodeNames() {
		status.Nodes = append(status.Nodes, nodeStatus(v, node))
		if warning := v.Reports[node].Warning; warning != "" {
			// The part of an agent that words a warning does not know its service's name.
			warning = strings.ReplaceAll(warning, " drctl restart", " drctl restart "+string(v.Name))
			status.Warnings = append(status.Warnings, fmt.Sprintf("%s: %s", node, warning))
		}
	}
	for _, region := range v.Spec.Regions() {
		status.Regions = append(status.Regions, model.RegionStatus{
			Name: region, Database: string(databaseIn(v, region)), Application: string(v.Application(region)),
		})
	}
	return status
}

func failedRun(v policy.View) (state.Run, bool) {
	if run, ok := v.Cluster.StrandedRun(v.Name); ok {
		return run, true
	}
	run, ok := v.Cluster.LatestRun(v.Name)
	return run, ok && run.Status == model.RunFailed && run.ExpectedEpoch() == v.Epoch
}

// databaseIn is the verdict on the holder if it is in the region, else on the best standby there.
func databaseIn(v policy.View, region model.RegionName) detector.Health {
	if v.Spec.Managed != nil {
		return v.Endpoint(region).Health
	}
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

func nodeStatus(v policy.View, node model.MemberName) model.NodeStatus {
	status := model.NodeStatus{Name: node, Region: v.Place(node).Region, Role: "none", Phase: "unreachable"}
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

// lastCheck is the one verdict on readiness that is shown. Any state but protected is a verdict by itself, and a check
// of another situation is none. With no check of its own, a server gives the last that was recorded.
func lastCheck(v policy.View, now model.ServiceState) *model.ReadinessCheck {
	check := v.Checked.ReadinessCheck
	if check.At.IsZero() {
		check = model.ReadinessCheck{At: v.Readiness.At, Failing: v.Readiness.Failing}
	} else if v.Checked.Situation != v.Situation(now) {
		return nil
	}
	if now != model.Protected || check.At.IsZero() {
		return nil
	}
	check.Age = model.Duration(max(0, v.Now.Sub(check.At)).Truncate(time.Second))
	return &check
}
