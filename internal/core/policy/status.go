package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// Status describes the service.
func (v View) Status() model.ServiceStatus {
	status := model.ServiceStatus{
		Name: v.Name, Epoch: v.Epoch, Mode: v.Spec.Failover.Mode, Paused: v.AutomationPaused(), ActiveRegion: v.ActiveRegion,
		Durability: v.Spec.Durability(), Scheduled: v.Scheduled, Dropped: v.Cluster.LeftOut(v.Name), Unprotected: v.Unprotected(),
		Nodes: []model.NodeStatus{}, Regions: []model.RegionStatus{}, LeaseSuspended: v.Suspended(), Kept: v.Kept(),
		Age: model.Duration(v.Age),
	}
	status.State, status.Reason, status.Refusal = v.Summary()
	if v.Holder != "" {
		status.Primary = new(v.Here())
	}
	if run, ok := v.Cluster.ActiveRun(v.Name); ok {
		status.Run = run.ID
	} else if run, ok := v.failedRun(); ok {
		status.Run = run.ID
	}
	if drill, ok := v.Cluster.ActiveDrill(); ok && drill.Service == v.Name {
		status.Drill = drill.ID
	}
	if v.Spec.Managed != nil {
		v.describeManaged(&status)
	}
	if status.Backups, status.Warnings = v.backupStatus(); status.State != model.Protected {
		status.Warnings = append(status.Warnings, v.leftFenced()...)
	}
	if status.Backups != nil {
		v.addBackupTroubles(status.Backups)
	}
	if status.Readiness = v.lastCheck(status.State); status.Readiness != nil && len(status.Readiness.Failing) > 0 {
		status.Warnings = append(status.Warnings, fmt.Sprintf("these readiness checks failed %s ago: %s; see: drctl readiness %s",
			status.Readiness.Age, state.List(status.Readiness.Failing), v.Name))
	}
	status.Warnings = append(status.Warnings, v.Cluster.DNSTroubles(v.Name)...)
	for _, member := range slices.Sorted(slices.Values(v.Strangers)) {
		status.Warnings = append(status.Warnings, fmt.Sprintf("the %s that runs is not the copy that was last admitted; "+
			"if this lasts, stop any other, remove member.json from its state and start it again", member))
	}
	status.Warnings = slices.Concat(status.Warnings, v.probeWarnings(), v.hazardWarnings())
	for _, alert := range v.alerts() {
		status.Warnings = append(status.Warnings, alert.Message)
	}
	for _, node := range v.Spec.NodeNames() {
		status.Nodes = append(status.Nodes, v.nodeStatus(node))
		if warning := v.Reports[node].Warning; warning != "" {
			// The part of an agent that words a warning does not know its service's name.
			warning = strings.ReplaceAll(warning, " drctl restart", " drctl restart "+string(v.Name))
			status.Warnings = append(status.Warnings, fmt.Sprintf("%s: %s", node, warning))
		}
	}
	for _, region := range v.Spec.Regions() {
		status.Regions = append(status.Regions, model.RegionStatus{
			Name: region, Database: string(v.databaseIn(region)), Application: string(v.Application(region)),
		})
	}
	return status
}

// Summary is the table of a service's states: the first row that fits.
func (v View) Summary() (model.ServiceState, string, *model.Refusal) {
	switch run, active := v.Cluster.ActiveRun(v.Name); {
	// A region that is still scaling up may look lost; a database that was just promoted does not.
	case !active, (!run.Promoted || v.Spec.Database != nil) && run.YieldsTo(v.Service, state.Intent{Automatic: true}) && v.Lost() != "":
	case len(run.Awaited()) > 0:
		refusal := v.refuse(model.RuleApproval, "run %d waits for an approval to move %s to %s", run.ID, v.Name, state.Name(run.To)).because("to give it up: drctl run abort %d", run.ID)
		refusal.Command = fmt.Sprintf("drctl run approve %d", run.ID)
		return model.Blocked, run.Reason + "; " + refusal.Reason, refusal.final()
	case v.stalledAtFencers(run) != nil:
		refusal := v.SameRunbook(run, v.stalledAtFencers(run))
		return model.Blocked, run.Reason + "; " + refusal.Reason, refusal
	case v.removedWitness() != "":
		return model.Down, fmt.Sprintf("run %d waits, since %s; but first: drctl run abort %[1]d", run.ID, v.removedWitness()), nil
	case run.Traits().KeepsEpoch && v.downtime() != "":
		return model.Starting, run.Doing(), nil
	case run.Traits().KeepsEpoch:
		return model.Degraded, run.Doing(), nil
	case run.Traits().ReplacesData:
		return model.FailingOver, run.Doing() + ": " + run.Reason, nil
	default:
		return model.FailingOver, fmt.Sprintf("run %d is moving it to %s: %s", run.ID, state.Name(run.To), run.Reason), nil
	}
	if now, reason := v.ownershipSummary(); reason != "" {
		return now, reason, nil
	}
	if v.Spec.Database != nil && v.Epoch <= 1 && !v.Writing {
		return model.Starting, v.startingReason(), nil
	}
	if lost := v.Lost(); lost != "" {
		_, refusal := v.Plan(state.Intent{Automatic: true})
		switch witness := v.removedWitness(); {
		case witness != "":
			return model.Down, lost + ", and " + witness, nil
		case v.Spec.Database != nil && len(v.standbys())+len(v.Cold) == 0:
			return model.Down, lost + ", and there is no standby" + v.wayBack(), nil
		case refusal != nil:
			return model.Blocked, lost + "; " + refusal.Reason, refusal
		case len(v.Voters) == 0:
			return model.Down, lost + ", and the servers have no leader", nil
		}
		return model.FailingOver, lost, nil
	}
	if report, heard := v.Report(v.Holder); heard && report.Phase != model.PhasePrimary {
		return model.Down, fmt.Sprintf("%s is %s: %s%s", v.Holder, report.Phase, report.Detail, v.whyWaiting(report)), nil
	}
	if silence := v.silence(); silence != "" {
		return model.Down, silence, nil
	}
	reason, protected := v.protection()
	stall := v.stall()
	if stall != "" {
		if stall += "; to let them go on without one, apply durability: sync"; !protected {
			stall += "; " + reason
		}
		reason, protected = stall, false
	}
	switch downtime := v.downtime(); {
	case stall != "" && !v.awaitsFirstStandby():
		return model.Down, reason, nil
	case stall == "" && downtime != "" && !v.History.Since.IsZero():
		if !protected && reason != downtime {
			downtime += "; " + reason
		}
		return model.Down, downtime, nil
	case v.Managed.Promoting() && !v.Endpoint(v.Managed.Primary.Region).Writable:
		return model.Down, reason, nil
	case v.AutomationPaused():
		return model.Paused, "automation is paused; " + reason, nil
	case protected:
		return model.Protected, reason, nil
	case v.awaitsFirstStandby():
		return model.Starting, reason, nil
	}
	return model.Degraded, reason, nil
}

// awaitsFirstStandby reports whether a new database has yet to get a standby, or the backup that a cold node needs.
func (v View) awaitsFirstStandby() bool {
	return v.Epoch == 1 && len(v.Spec.Nodes()) > 1 && (v.Terms[0].Version == 1 ||
		(len(v.Cold) > 0 && len(v.Cluster.JobsOf(v.Name, model.JobBackup)) <= 1 && len(v.Backups.Latest) == 0))
}

// wayBack ends a sentence with how to go back to a diverged node, if one still has its data.
func (v View) wayBack() string {
	if at := slices.IndexFunc(v.Diverged, v.revivable); at >= 0 {
		return fmt.Sprintf("; %s has diverged; %s", v.Diverged[at], v.howToRevive(v.Diverged[at]))
	}
	return ""
}

// removedWitness says what to do if a standby that a proof cannot do without has left the topology.
func (v View) removedWitness() string {
	if !v.IsRevoked() || v.Proof != nil {
		return ""
	}
	listed := func(node model.MemberName) bool { _, ok := v.Spec.Nodes()[node]; return ok }
	for _, terms := range v.Terms {
		if len(terms.Standbys) > 0 && !slices.ContainsFunc(terms.Standbys, listed) {
			return fmt.Sprintf("only %s can confirm that the lease of %s has ended; add %[1]s to the topology again, on a new host if need be", terms.Standbys[0], v.Holder)
		}
	}
	return ""
}

func (v View) startingReason() string {
	nodes := v.Spec.NodeNames()
	if v.Epoch > 0 {
		nodes = []model.MemberName{v.Holder}
	}
	for _, node := range nodes {
		report, heard := v.Reports[node]
		if !heard {
			return fmt.Sprintf("waiting for the agent of %s", node)
		}
		if v.Epoch > 0 || !report.Empty {
			return fmt.Sprintf("%s is %s: %s", node, report.Phase, cmp.Or(report.Detail, "about to write"))
		}
	}
	return "every data directory is empty"
}

func (v View) failedRun() (state.Run, bool) {
	if run, ok := v.Cluster.StrandedRun(v.Name); ok {
		return run, true
	}
	run, ok := v.Cluster.LatestRun(v.Name)
	return run, ok && run.Status == model.RunFailed && run.ExpectedEpoch() == v.Epoch
}

// databaseIn is the verdict on the holder if it is in the region, else on the best standby there.
func (v View) databaseIn(region model.RegionName) detector.Health {
	if v.Spec.Managed != nil {
		return v.Endpoint(region).Health
	}
	if v.Holder != "" && v.Here().Region == region {
		return v.Database(v.Holder)
	}
	order := []detector.Health{"", detector.Unknown, detector.Down, detector.Degraded, detector.Up}
	best := 0
	for _, node := range v.standbys() {
		if v.place(node).Region == region {
			best = max(best, slices.Index(order, v.Database(node)))
		}
	}
	return order[best]
}

func (v View) nodeStatus(node model.MemberName) model.NodeStatus {
	status := model.NodeStatus{Name: node, Region: v.place(node).Region, Role: "none", Phase: "unreachable"}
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
		status.Lag = new(v.lag(node))
	}
	return status
}

// lag is how far a standby is behind the last that it heard of the primary.
func (v View) lag(node model.MemberName) model.Duration {
	report := v.Reports[node]
	latest := report.Stamp
	if !report.Renewed {
		latest = v.lastRenewal()
	}
	return model.Duration(max(0, latest.Sub(report.CaughtUp)))
}
