package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/state"
	"github.com/failoverd/failoverd/runbooks"
)

// Outlook adds to the service's status what each server sees, and what the loss of each region would do.
func (v View) Outlook(status api.ServiceStatus) api.Outlook {
	outlook := api.Outlook{Objectives: v.Spec.Objectives, Probes: v.probes()}
	if check := status.Readiness; check != nil {
		outlook.ReadinessAt, outlook.Failing = check.At, check.Failing
	}
	if outage := v.History.Outage; outage != nil {
		outlook.DownSince = outage.Started
	}
	if run, failed := v.failedRun(); failed && run.ID == status.Run {
		outlook.FailedRun = run.ID
	}
	for _, region := range slices.Sorted(maps.Keys(v.Cluster.Topology.Regions)) {
		if fate, reason := v.without(region, status); fate != "" {
			outlook.Exposures = append(outlook.Exposures, api.Exposure{Region: region, Fate: fate, Reason: reason})
		}
	}
	return outlook
}

func (v View) probes() (probes []api.ProbeStatus) {
	add := func(at api.Placement, verdict detector.Health, opinion func(api.Vote) detector.Health) {
		probe := api.ProbeStatus{Placement: at, Verdict: verdict, Votes: map[config.MemberName]detector.Health{}}
		for server, vote := range v.Votes {
			if health := opinion(vote); health != "" {
				probe.Votes[server] = health
			}
		}
		probes = append(probes, probe)
	}
	for _, node := range v.Spec.NodeNames() {
		if node == v.Holder || slices.Contains(v.LatestTerms().Standbys, node) {
			add(v.place(node), v.Database(node), func(vote api.Vote) detector.Health { return vote.Databases[node] })
		}
	}
	if v.Spec.Managed != nil {
		for _, region := range v.Spec.Managed.Regions() {
			at := api.Placement{Node: config.MemberName(state.InstanceIn(v.Spec.Managed, region).ID), Region: region}
			add(at, v.Endpoint(region).Health, func(vote api.Vote) detector.Health { return vote.Endpoints[region].Health })
		}
	}
	for _, region := range v.Spec.Regions() {
		if verdict := v.Application(region); verdict != "" {
			add(api.Placement{Region: region}, verdict, func(vote api.Vote) detector.Health { return vote.Applications[region] })
		}
	}
	return probes
}

// without says what the loss of a region would do, or nothing if the service would go on where it is.
func (v View) without(region config.RegionName, status api.ServiceStatus) (api.Fate, string) {
	switch {
	case !slices.Contains([]api.ServiceState{api.Protected, api.Degraded, api.Paused}, status.State):
		return api.FateAtRisk, "it is " + string(status.State)
	case region != v.Here().Region:
		if reason := v.stoppage(region); reason != "" {
			return api.FateAtRisk, reason
		}
		return "", ""
	case v.Custody.Released, status.State == api.Degraded:
		return api.FateAtRisk, status.Reason
	}
	if reason, protected := v.protection(); !protected {
		return api.FateAtRisk, reason
	}
	target, _ := v.Refuge()
	if v.Spec.Durability() == config.SyncStrict && !slices.ContainsFunc(v.standbys(), func(node config.MemberName) bool {
		return node != target.Node && !v.goneWith(region, node)
	}) {
		return api.FateAtRisk, strictlyAlone
	}
	intent := state.Intent{Automatic: true}
	refusal := cmp.Or(v.askFencers(intent), v.askMode(intent), v.askPause(intent))
	if !v.Leased() {
		// The cooldown does not hold once a lease has lapsed.
		refusal = cmp.Or(refusal, v.askCooldown(intent))
	}
	book, _ := v.Cluster.Topology.Runbook(v.Spec.FailoverRunbook())
	switch {
	case refusal != nil:
		return api.FateNeedsPerson, refusal.Reason
	case v.Spec.Failover.Mode == config.Approval, book.Has(runbooks.Approval):
		return api.FateNeedsPerson, "its failover waits for an approval"
	case slices.ContainsFunc(v.Spec.Fencers, config.Fencer.CallsAWS):
		return api.FateNeedsPerson, "a fencer needs the API of the lost region, without which a person must add --assume-fenced"
	}
	return api.FateFailsOver, "it would move to " + state.Name(target.Placement)
}

const strictlyAlone = "with sync-strict its commits would wait, since no standby would be left"

// goneWith reports whether a standby would be missing after the loss of a region.
func (v View) goneWith(lost config.RegionName, node config.MemberName) bool {
	return v.place(node).Region == lost || !v.Reports[node].Renewed
}

// stoppage says why the loss of another region than the primary's would stop its writes.
func (v View) stoppage(lost config.RegionName) string {
	gone := func(node config.MemberName) bool { return v.goneWith(lost, node) }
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
	case v.Spec.Durability() == config.SyncStrict && !slices.ContainsFunc(v.standbys(), func(node config.MemberName) bool { return !gone(node) }):
		return strictlyAlone
	}
	return ""
}
