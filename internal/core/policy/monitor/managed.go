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
)

// managedProblem says what is wrong with a managed database where it is.
func managedProblem(v policy.View) string {
	primary := v.Managed.Primary
	switch seen := v.Endpoint(primary.Region); {
	case v.Managed.Promoting():
		return fmt.Sprintf("the promotion of %s is not confirmed; to finish it: drctl failover %s --to %s --accept-data-loss", v.Managed.Pending, v.Name, v.Managed.Pending.Region)
	case seen.Health == detector.Up && seen.Beat.IsZero():
		return fmt.Sprintf("no server has committed on %s: %s", primary, seen.Trouble)
	case seen.Health == detector.Up:
		return ""
	default:
		return fmt.Sprintf("the servers find %s %s: %s", primary, seen.Health, cmp.Or(seen.Trouble, "it is slow, or has not been reached yet"))
	}
}

// managedProtection says in words how a target protects the service.
func managedProtection(v policy.View, target policy.Target) string {
	reason := fmt.Sprintf("%s is %s behind", state.InstanceIn(v.Spec.Managed, target.Region), policy.Seconds(v.ReplicaLag(target.Region).Std()))
	if !v.Spec.HasProvingFencer() {
		reason += "; a failover needs --assume-fenced"
	}
	return reason
}

// managedOutage says since when a managed database is known not to serve, and why.
func managedOutage(v policy.View) (since time.Time, why string) {
	switch seen := v.Endpoint(v.Managed.Primary.Region); {
	case seen.Health == detector.Down:
		return v.Now.Add(-v.Spec.Failover.Lease.Std()), managedProblem(v)
	case v.Managed.Forced, v.Managed.Promoting() && seen.Health != detector.Unknown && !seen.Writable:
		// In a switchover the primary serves until Aurora stops it.
		return v.Now, "it is moving"
	}
	return since, ""
}

// describeManaged adds a row for each member.
func describeManaged(v policy.View, status *model.ServiceStatus) {
	status.Primary = new(v.Here())
	for _, region := range v.Spec.Managed.Regions() {
		member, seen := state.InstanceIn(v.Spec.Managed, region), v.Endpoint(region)
		row := model.NodeStatus{Name: model.MemberName(member.ID), Region: region, Role: "none", Phase: string(seen.Health), Detail: seen.Trouble}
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

// managedAlerts tells of a second member that takes writes, and of copies that cost money.
func managedAlerts(v policy.View) (alerts []state.Alert) {
	if v.Spec.Managed == nil {
		return nil
	}
	for _, region := range v.Spec.Managed.Regions() {
		if member := state.InstanceIn(v.Spec.Managed, region); member != v.Managed.Primary && member != v.Managed.Pending && v.Endpoint(region).Writable {
			alerts = append(alerts, alert(fmt.Sprintf("%s would take writes", member), fmt.Sprintf("the primary is %s; keep every client away from the other", v.Managed.Primary)))
		}
	}
	return append(alerts, managedTestAlerts(v)...)
}

func managedTestStatus(v policy.View) (status *model.BackupStatus, warnings []string) {
	if v.Spec.Managed.Tests == nil {
		return nil, nil
	}
	status = &model.BackupStatus{NextTest: scheduler.NextDue(v, model.JobTest), LastTest: lastTest(v), Managed: true}
	if last := status.LastTest; last != nil && last.Status == model.JobFailed {
		warnings = append(warnings, state.JobSummary(*last))
	}
	return status, warnings
}

func managedTestAlerts(v policy.View) (alerts []state.Alert) {
	for _, scratch := range v.Cluster.Scratches {
		if job, _ := v.Cluster.Job(scratch.Job); scratch.Service == v.Name && scratch.Deleted.IsZero() && !scheduler.Running(job) && v.Now.Sub(job.Ended) > overdueAfter {
			left := alert(fmt.Sprintf("%s in %s is not deleted", scratch.Name(), scratch.Source.Region), "a restore test made it; the leader keeps trying, and its log says why it fails")
			left.Topic = model.TopicBackup
			alerts = append(alerts, left)
		}
	}
	return alerts
}
