package policy

import (
	"slices"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/core/model"
)

// atRest reports whether no move is under way, half done or about to begin.
func (v View) atRest() bool {
	run, _ := v.Cluster.LatestRun(v.Name)
	halfDone := run.Status == model.RunFailed && run.Promoted && run.To.Region != v.ActiveRegion
	return run.Status != model.RunRunning && !halfDone && !v.IsRevoked() && v.Here().Region == v.ActiveRegion &&
		(v.Lost() == "" || v.Declined != 0)
}

// HealthyAtHome reports whether what the home region runs now is what the service needs.
// In a region that is failing, an autoscaler follows the traffic down.
func (v View) HealthyAtHome() bool {
	return v.atRest() && v.ActiveRegion == v.Spec.Home && v.Lost() == "" &&
		slices.Contains([]detector.Health{"", detector.Up}, v.Application(v.Spec.Home)) &&
		(v.Holder == "" || v.Database(v.Holder) != detector.Down)
}

// ShouldRestoreSize reports whether a workload in a region should now get back the size that a run took from it.
func (v View) ShouldRestoreSize(id model.WorkloadID, region model.RegionName) bool {
	if !v.Sizes.Changed(id) || !v.atRest() || v.AutomationPaused() {
		return false
	}
	_, raised := v.Sizes.Raised[id]
	run, _ := v.Cluster.LatestRun(v.Name)
	switch home := v.ActiveRegion == v.Spec.Home; {
	case region == v.ActiveRegion:
		return home
	case v.Spec.Strategy == model.ActiveActive && !home:
		return false
	case run.Promoted && run.From.Region == region && v.Now.Sub(run.Ended) < v.Spec.TTL().Std():
		return false // Clients may still be sent there.
	}
	return raised
}
