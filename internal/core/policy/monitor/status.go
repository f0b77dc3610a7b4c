package monitor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// Status describes the service.
func Status(v policy.View) summary.ServiceStatus {
	status := summary.ServiceStatus{
		Name: v.Name, Epoch: v.Epoch, Mode: v.Spec.Failover.Mode, Paused: v.AutomationPaused(), ActiveRegion: v.ActiveRegion,
		Durability: v.Spec.Durability(), Scheduled: v.Scheduled, Dropped: v.Cluster.LeftOut(v.Name), Unprotected: v.Unprotected(),
		Nodes: []summary.NodeStatus{}, Regions: []summary.RegionStatus{}, LeaseSuspended: v.Suspended(), Kept: v.Kept(),
		Age: model.Duration(v.Age),
	}
	status.State, status.Reason, status.Refusal = Summary(v)
	if run, ok := v.Cluster.ActiveRun(v.Name); ok {
		status.Run = run.ID
	} else if run, ok := failedRun(v); ok {
		status.Run = run.ID
	}
	if drill, ok := v.Cluster.ActiveDrill(); ok && drill.Service == v.Name {
		status.Drill = drill.ID
	}
	engine := engineOf(v)
	engine.describe(v, &status)
	if status.Backups, status.Warnings = engine.backups(v); status.State != model.Protected {
		status.Warnings = append(status.Warnings, leftFenced(v)...)
	}
	alerts, _ := engine.alerts(v)
	if status.Backups != nil {
		addBackupTroubles(v, alerts, status.Backups)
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
	for _, alert := range alerts {
		status.Warnings = append(status.Warnings, alert.Message)
	}
	for _, node := range v.Spec.NodeNames() {
		if warning := v.Reports[node].Warning; warning != "" {
			// The part of an agent that words a warning does not know its service's name.
			warning = strings.ReplaceAll(warning, " drctl restart", " drctl restart "+string(v.Name))
			status.Warnings = append(status.Warnings, fmt.Sprintf("%s: %s", node, warning))
		}
	}
	for _, region := range v.Spec.Regions() {
		status.Regions = append(status.Regions, summary.RegionStatus{
			Name: region, Database: string(engine.healthIn(v, region)), Application: string(v.Application(region)),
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

// lastCheck is the one verdict on readiness that is shown. Any state but protected is a verdict by itself, and a check
// of another situation is none. With no check of its own, a server gives the last that was recorded.
func lastCheck(v policy.View, now model.ServiceState) *summary.ReadinessCheck {
	check := v.Checked.ReadinessCheck
	if check.At.IsZero() {
		check = summary.ReadinessCheck{At: v.Readiness.At, Failing: v.Readiness.Failing}
	} else if v.Checked.Situation != v.Situation(now) {
		return nil
	}
	if now != model.Protected || check.At.IsZero() {
		return nil
	}
	check.Age = model.Duration(max(0, v.Now.Sub(check.At)).Truncate(time.Second))
	return &check
}
