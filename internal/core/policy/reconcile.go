package policy

import (
	"maps"
	"slices"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
)

// maxTerms bounds the versions of the terms that wait for a holder to take them up.
const maxTerms = 8

// Reconcile returns the next command that keeps the state in step with what the
// agents report, or nil. None of them moves a service.
func (v View) Reconcile() commands.Command {
	if command := v.reconcileWeights(); command != nil {
		return command
	}
	return v.engine().reconcile(v)
}

func (postgres) reconcile(v View) commands.Command {
	if command, decided := v.reconcileOwnership(); decided {
		return command
	}
	if v.Epoch == 0 {
		return v.bootstrap()
	}
	for _, node := range v.Spec.NodeNames() {
		if seized := v.Reports[node].Seized; seized != nil && seized.Holder == node && seized.Epoch > v.Epoch {
			return commands.AcceptSeizure{Seized: *seized}
		}
	}
	holder, heard := v.Report(v.Holder)
	_, running := v.Cluster.ActiveRun(v.Name)
	switch {
	case v.SystemID == "" && holder.SystemID != "":
		return commands.Identify{Service: v.Name, SystemID: holder.SystemID}
	case v.SystemID == "":
		return nil
	case !v.Writing && holder.Lineage.Current() == v.Lineage.Current():
		return commands.FirstWrite{Service: v.Name, Epoch: v.Epoch, Lineage: holder.Lineage}
	}
	if cold := v.wantedCold(); !slices.Equal(cold, v.Cold) {
		return commands.SetCold{Service: v.Name, Epoch: v.Epoch, Nodes: cold}
	}
	if command := v.sortStandbys(); command != nil || v.IsRevoked() {
		return command
	}
	if run, ok := v.Cluster.StrandedRun(v.Name); ok && run.Status == model.RunSuperseded && !v.AutomationPaused() && v.Lost() == "" {
		return commands.RetryRun{Run: run.ID}
	}
	latest, wanted := v.LatestTerms(), v.wantedTerms()
	switch {
	case holder.Terms > v.Terms[0].Version && holder.Terms <= latest.Version:
		return commands.SettleTerms{Service: v.Name, Epoch: v.Epoch, Version: holder.Terms, Stamp: holder.Stamp}
	case !v.Writing:
		return nil
	case !running && v.Named != v.Holder:
		return commands.PointDatabase{Service: v.Name, Epoch: v.Epoch}
	case heard && len(v.Terms) < maxTerms-1 && wanted.Suspended && !latest.Suspended:
		return commands.SuspendLease{Service: v.Name, Epoch: v.Epoch, Terms: wanted}
	case heard && len(v.Terms) < maxTerms && !wanted.Suspended && (wanted.Lease != latest.Lease || latest.Suspended ||
		!slices.Equal(wanted.Standbys, latest.Standbys) || !slices.Equal(wanted.Servers, latest.Servers)):
		return commands.ChangeTerms{Service: v.Name, Epoch: v.Epoch, Terms: wanted}
	}
	return v.reconcileSync(holder)
}

// sortStandbys keeps the list of diverged nodes true.
func (v View) sortStandbys() commands.Command {
	for _, node := range v.Diverged {
		if report, _ := v.Report(node); report.Loss != nil && !v.Knows(*report.Loss) {
			return commands.RecordLoss{Service: v.Name, Loss: *report.Loss}
		} else if report.Empty || report.Rejoined {
			return commands.Rejoin{Service: v.Name, Epoch: v.Epoch, Node: node, Kept: !report.Empty}
		}
	}
	for _, node := range v.Standbys() {
		if report, _ := v.Report(node); report.Position.Timeline != 0 && !v.Lineage.Contains(replayed(report)) {
			return commands.Diverge{Service: v.Name, Epoch: v.Epoch, Node: node, Position: replayed(report)}
		}
	}
	return nil
}

// wantedTerms takes in a standby once it streams, and a cold node, and keeps
// them while they are away. With no standby there is nothing to fail over to, and so no lease.
func (v View) wantedTerms() fencing.Terms {
	latest := v.LatestTerms()
	if latest.Suspended && v.wantsSuspension() {
		return latest
	}
	terms := fencing.Terms{Version: latest.Version + 1, Servers: v.Cluster.Topology.ServerNames()}
	for _, node := range slices.Sorted(slices.Values(slices.Concat(v.Standbys(), v.Cold))) {
		if report, _ := v.Report(node); slices.Contains(latest.Standbys, node) || report.Phase == model.PhaseCold ||
			(report.Phase == model.PhaseStandby && report.Streaming) {
			terms.Standbys, terms.Lease = append(terms.Standbys, node), v.Spec.Failover.Lease.Std()
		}
	}
	if terms.Leased() && v.wantsSuspension() {
		terms.Lease, terms.Suspended = 0, true
	}
	return terms
}

// ShouldRollBack reports whether a revoked epoch, which no run is using, can go
// back to its holder.
func (v View) ShouldRollBack() bool {
	if v.Cluster.IsLeaving(v.Name) || !v.IsRevoked() {
		return false
	}
	report, heard := v.Report(v.Holder)
	return !v.Spec.Engine().HasAgents ||
		(heard && report.SystemID == v.SystemID && (v.Proof != nil || !v.Suspended() || v.Cluster.Admitted(v.Holder, v.Incarnation)))
}

// reconcileWeights keeps the regions that are down out of weighted records. With no
// verdict on one, it stays as it is.
func (v View) reconcileWeights() commands.Command {
	if v.AutomationPaused() || !v.Spec.HasWeightedRecords() {
		return nil
	}
	var down []model.RegionName
	for _, region := range slices.Sorted(maps.Keys(v.Cluster.Topology.Regions)) {
		if health := v.Application(region); health == detector.Down || (health == detector.Unknown && slices.Contains(v.Dropped, region)) {
			down = append(down, region)
		}
	}
	if slices.Equal(down, v.Dropped) {
		return nil
	}
	return commands.DropRegions{Service: v.Name, Regions: down}
}
