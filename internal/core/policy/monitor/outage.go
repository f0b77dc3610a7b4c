package monitor

import (
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
)

// Serving reports whether, as far as the servers can see, a client with a fresh DNS answer is served.
func Serving(v policy.View) bool {
	if since, _ := CurrentOutage(v); !since.IsZero() || !engineOf(v).serves(v) {
		return false
	}
	return slices.ContainsFunc(servingRegions(v), func(region model.RegionName) bool {
		return slices.Contains([]detector.Health{"", detector.Up, detector.Degraded}, v.Application(region))
	})
}

// servingRegions lists the regions that clients are sent to.
func servingRegions(v policy.View) []model.RegionName {
	leftOut := v.Cluster.LeftOut(v.Name)
	if regions := slices.DeleteFunc(v.Spec.Regions(),
		func(r model.RegionName) bool { return slices.Contains(leftOut, r) }); v.Spec.HasWeightedRecords() && len(regions) > 0 {
		return regions
	}
	return []model.RegionName{v.ActiveRegion}
}

// CurrentOutage says since when the service is known not to serve, and why.
func CurrentOutage(v policy.View) (since time.Time, why string) {
	switch {
	case v.Ownership.Released:
		return since, ""
	case v.Lost() == "" && v.Cluster.StaleZone(v.Name) != "":
		return v.Now, "the records in " + string(v.Cluster.StaleZone(v.Name)) + " still lead to where it was"
	}
	if since, why = engineOf(v).outage(v); !since.IsZero() {
		return since, why
	}
	if !slices.ContainsFunc(servingRegions(v), func(region model.RegionName) bool { return v.Application(region) != detector.Down }) {
		return lastGoodProbe(v), v.ApplicationProblem(servingRegions(v)[0])
	}
	return since, ""
}

// lastGoodProbe is for what has just been found down: that verdict comes one lease after the last probe that succeeded.
func lastGoodProbe(v policy.View) time.Time { return v.Now.Add(-v.Spec.Failover.Lease.Std()) }

// downtimeReason says why the report counts this moment as an outage, if it does. No state that means serving is shown then.
func downtimeReason(v policy.View) string {
	_, why := CurrentOutage(v)
	return why
}

// stallReason says that no commit can end. The primary still answers reads, but its clients are not served.
func stallReason(v policy.View) string {
	report, _ := v.Report(v.Holder)
	if v.Spec.Durability() != model.SyncStrict || (v.Sync.Node != "" && !report.Sync.Stalled) {
		return ""
	}
	return "commits wait, since no standby confirms them"
}

// silenceReason says that nobody hears the primary any more. Its clients are without it from then on, although it is
// lost only after a lease.
func silenceReason(v policy.View) string {
	_, reports := v.Reports[v.Holder]
	followed := slices.ContainsFunc(v.Standbys(), func(node model.MemberName) bool {
		return v.Reports[node].Streaming && v.Reports[node].Hearing
	})
	probes := v.Verdict(v.Here().Region, func(vote model.Vote) detector.Health { return policy.DownIf(vote.Silent[v.Holder]) })
	if v.Holder == "" || reports || followed || probes != detector.Down {
		return ""
	}
	return fmt.Sprintf("neither %s nor its agent answers; it counts as lost once that has lasted for its lease of %s",
		state.Name(v.Here()), v.Spec.Failover.Lease)
}

// ChangedOutage returns the command that records the start or the end of an outage, or nil.
func ChangedOutage(v policy.View) commands.Command {
	since, why := CurrentOutage(v)
	switch open, known := v.History.Outage != nil, !v.History.Since.IsZero(); {
	case !since.IsZero() && known && !open:
		return commands.SetOutage{Service: v.Name, Since: since, Reason: why}
	case (open || !known) && Serving(v):
		return commands.SetOutage{Service: v.Name}
	}
	return nil
}
