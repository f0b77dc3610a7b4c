package monitor

import (
	"fmt"
	"maps"
	"slices"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/runbooks"
)

const strictlyAlone = "with sync-strict its commits would wait, since no standby would be left"

// Outlook adds to the service's status what each server sees, and what the loss of each region would do.
func Outlook(v policy.View, status summary.ServiceStatus) summary.Outlook {
	outlook := summary.Outlook{Objectives: v.Spec.Objectives, Probes: probeStatuses(v)}
	if check := status.Readiness; check != nil {
		outlook.ReadinessAt, outlook.Failing = check.At, check.Failing
	}
	if outage := v.History.Outage; outage != nil {
		outlook.DownSince = outage.Started
	}
	if run, failed := failedRun(v); failed && run.ID == status.Run {
		outlook.FailedRun = run.ID
	}
	for _, region := range slices.Sorted(maps.Keys(v.Cluster.Topology.Regions)) {
		if fate, reason := fateWithout(v, region, status); fate != "" {
			outlook.Exposures = append(outlook.Exposures, summary.Exposure{Region: region, Fate: fate, Reason: reason})
		}
	}
	return outlook
}

// probeStatus is a verdict with the opinion of each server.
func probeStatus(v policy.View, at model.Placement, verdict detector.Health, opinion func(model.Vote) detector.Health) summary.ProbeStatus {
	probe := summary.ProbeStatus{Placement: at, Verdict: verdict, Votes: map[model.MemberName]detector.Health{}}
	for server, vote := range v.Votes {
		if health := opinion(vote); health != "" {
			probe.Votes[server] = health
		}
	}
	return probe
}

func probeStatuses(v policy.View) []summary.ProbeStatus {
	probes := engineOf(v).probes(v)
	for _, region := range v.Spec.Regions() {
		if verdict := v.Application(region); verdict != "" {
			opinion := func(vote model.Vote) detector.Health { return vote.Applications[region] }
			probes = append(probes, probeStatus(v, model.Placement{Region: region}, verdict, opinion))
		}
	}
	return probes
}

// fateWithout says what the loss of a region would do, or nothing if the service would go on where it is.
func fateWithout(v policy.View, region model.RegionName, status summary.ServiceStatus) (summary.Fate, string) {
	switch {
	case !slices.Contains([]model.ServiceState{model.Protected, model.Degraded, model.Paused}, status.State):
		return summary.FateAtRisk, "it is " + string(status.State)
	case region != v.Here().Region:
		if reason := stoppage(v, region); reason != "" {
			return summary.FateAtRisk, reason
		}
		return "", ""
	case v.Ownership.Released, status.State == model.Degraded:
		return summary.FateAtRisk, status.Reason
	}
	if reason, protected := protection(v); !protected {
		return summary.FateAtRisk, reason
	}
	target, _ := v.FailoverTarget()
	if v.Spec.Durability() == model.SyncStrict && !slices.ContainsFunc(v.Standbys(), func(node model.MemberName) bool {
		return node != target.Node && !goneWith(v, region, node)
	}) {
		return summary.FateAtRisk, strictlyAlone
	}
	refusal := v.NeedsPerson()
	book, _ := v.Cluster.Topology.Runbook(v.Spec.FailoverRunbook())
	switch {
	case refusal != nil:
		return summary.FateNeedsPerson, refusal.Reason
	case v.Spec.Failover.Mode == model.Approval, book.Has(runbooks.Approval):
		return summary.FateNeedsPerson, "its failover waits for an approval"
	case slices.ContainsFunc(v.Spec.Fencers, model.Fencer.CallsAWS):
		return summary.FateNeedsPerson, "a fencer needs the API of the lost region, without which a person must add --assume-fenced"
	}
	return summary.FateFailsOver, "it would move to " + state.Name(target.Placement)
}

// goneWith reports whether a standby would be missing after the loss of a region.
func goneWith(v policy.View, lost model.RegionName, node model.MemberName) bool {
	return v.Place(node).Region == lost || !v.Reports[node].Renewed
}

// stoppage says why the loss of another region than the primary's would stop its writes.
func stoppage(v policy.View, lost model.RegionName) string {
	gone := func(node model.MemberName) bool { return goneWith(v, lost, node) }
	renewable := func(terms fencing.Terms) bool {
		left := 0
		for _, server := range terms.Servers {
			if vote, heard := v.Votes[server]; heard && !vote.Lapsed && v.Cluster.Topology.Servers[server].Region != lost {
				left++
			}
		}
		return len(terms.Standbys) == 0 || left > len(terms.Servers)/2 || !slices.ContainsFunc(terms.Standbys, gone)
	}
	switch {
	case slices.ContainsFunc(v.Terms, func(terms fencing.Terms) bool { return !renewable(terms) }):
		return fmt.Sprintf("%s would reach neither a majority of the servers nor all its standbys, and so would stop", v.Holder)
	case v.Spec.Durability() == model.SyncStrict &&
		!slices.ContainsFunc(v.Standbys(), func(node model.MemberName) bool { return !gone(node) }):
		return strictlyAlone
	}
	return ""
}
