package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/policy/scheduler"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// managed is the engine of a database that RDS or Aurora runs.
type managed struct{}

func (managed) serves(v policy.View) bool { return policy.Alive(v.Endpoint(v.Here().Region)) }

func (managed) weakness(policy.View, policy.Target) string { return "" }

func (managed) healthIn(v policy.View, region model.RegionName) detector.Health {
	return v.Endpoint(region).Health
}

func (managed) probes(v policy.View) (probes []summary.ProbeStatus) {
	for _, region := range v.Spec.Managed.Regions() {
		at := model.Placement{Node: model.MemberName(state.InstanceIn(v.Spec.Managed, region).ID), Region: region}
		opinion := func(vote model.Vote) detector.Health { return vote.Endpoints[region].Health }
		probes = append(probes, probeStatus(v, at, v.Endpoint(region).Health, opinion))
	}
	return probes
}

func (managed) problem(v policy.View) string {
	primary := v.Managed.Primary
	switch seen := v.Endpoint(primary.Region); {
	case v.Managed.Promoting():
		return fmt.Sprintf("the promotion of %s is not confirmed; to finish it: drctl failover %s --to %s --accept-data-loss",
			v.Managed.Pending, v.Name, v.Managed.Pending.Region)
	case seen.Health == detector.Up && seen.Beat.IsZero():
		return fmt.Sprintf("no server has committed on %s: %s", primary, seen.Trouble)
	case seen.Health == detector.Up:
		return ""
	default:
		return fmt.Sprintf("the servers find %s %s: %s", primary, seen.Health, cmp.Or(seen.Trouble, "it is slow, or has not been reached yet"))
	}
}

func (managed) protection(v policy.View, target policy.Target) string {
	reason := fmt.Sprintf("%s is %s behind", state.InstanceIn(v.Spec.Managed, target.Region),
		policy.Seconds(v.ReplicaLag(target.Region).Std()))
	if !v.Spec.HasProvingFencer() {
		reason += "; a failover needs --assume-fenced"
	}
	return reason
}

func (m managed) outage(v policy.View) (since time.Time, why string) {
	switch seen := v.Endpoint(v.Managed.Primary.Region); {
	case seen.Health == detector.Down:
		return lastGoodProbe(v), m.problem(v)
	case v.Managed.Forced, v.Managed.Promoting() && seen.Health != detector.Unknown && !seen.Writable:
		// In a switchover the primary serves until Aurora stops it.
		return v.Now, "it is moving"
	}
	return since, ""
}

func (managed) describe(v policy.View, status *summary.ServiceStatus) {
	status.Primary = new(v.Here())
	for _, region := range v.Spec.Managed.Regions() {
		member, seen := state.InstanceIn(v.Spec.Managed, region), v.Endpoint(region)
		row := summary.NodeStatus{
			Name: model.MemberName(member.ID), Region: region, Role: "none", Phase: string(seen.Health), Detail: seen.Trouble,
		}
		switch {
		case member == v.Managed.Primary:
			row.Role = "primary"
		case member == v.Managed.Pending:
			row.Role = "promoting"
		case slices.Contains(v.Managed.Retired, member):
			row.Role = "retired"
		case !seen.Writable:
			row.Role, row.Lag = "standby", v.ReplicaLag(region)
		}
		status.Nodes = append(status.Nodes, row)
	}
}

// alerts tells of a second member that takes writes, and of copies that cost money.
func (managed) alerts(v policy.View) (alerts []state.Alert, complete bool) {
	for _, region := range v.Spec.Managed.Regions() {
		if member := state.InstanceIn(v.Spec.Managed, region); member != v.Managed.Primary && member != v.Managed.Pending &&
			v.Endpoint(region).Writable {
			alerts = append(alerts, alert(fmt.Sprintf("%s would take writes", member),
				fmt.Sprintf("the primary is %s; keep every client away from the other", v.Managed.Primary)))
		}
	}
	return append(alerts, managedTestAlerts(v)...), true
}

func (managed) backups(v policy.View) (status *summary.BackupStatus, warnings []string) {
	if v.Spec.Managed.Tests == nil {
		return nil, nil
	}
	status = &summary.BackupStatus{NextTest: scheduler.NextDue(v, model.JobTest), LastTest: lastTest(v), Managed: true}
	if last := status.LastTest; last != nil && last.Status == model.JobFailed {
		warnings = append(warnings, state.JobSummary(*last))
	}
	return status, warnings
}

func managedTestAlerts(v policy.View) (alerts []state.Alert) {
	for _, scratch := range v.Cluster.Scratches {
		if job, _ := v.Cluster.Job(scratch.Job); scratch.Service == v.Name && scratch.Deleted.IsZero() && !scheduler.Running(job) &&
			v.Now.Sub(job.Ended) > overdueAfter {
			left := alert(fmt.Sprintf("%s in %s is not deleted", scratch.Name(), scratch.Source.Region),
				"a restore test made it; the leader keeps trying, and its log says why it fails")
			left.Topic = model.TopicBackup
			alerts = append(alerts, left)
		}
	}
	return alerts
}

// whenToUnfence is strict, since nothing of failoverd's would keep the old primary from writing again.
func (managed) whenToUnfence(v policy.View, region model.RegionName) string {
	switch {
	case v.Managed.Writes(region):
		return unfenceAnyTime
	case v.Spec.Managed.Driver == model.DriverRDS:
		return "only once the old instance is deleted"
	}
	return "only once Aurora has made it a secondary"
}
