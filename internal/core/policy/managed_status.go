package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

// managedProblem says what is wrong with a managed database where it is.
func (v View) managedProblem() string {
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
func (v View) managedProtection(target Target) string {
	reason := fmt.Sprintf("%s is %s behind", state.InstanceIn(v.Spec.Managed, target.Region), seconds(v.replicaLag(target.Region).Std()))
	if !v.Spec.HasProvingFencer() {
		reason += "; a failover needs --assume-fenced"
	}
	return reason
}

// managedOutage says since when a managed database is known not to serve, and why.
func (v View) managedOutage() (since time.Time, why string) {
	switch seen := v.Endpoint(v.Managed.Primary.Region); {
	case seen.Health == detector.Down:
		return v.Now.Add(-v.Spec.Failover.Lease.Std()), v.managedProblem()
	case v.Managed.Forced, v.Managed.Promoting() && seen.Health != detector.Unknown && !seen.Writable:
		// In a switchover the primary serves until Aurora stops it.
		return v.Now, "it is moving"
	}
	return since, ""
}

// describeManaged adds a row for each member.
func (v View) describeManaged(status *model.ServiceStatus) {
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
			row.Role, row.Lag = "standby", v.replicaLag(region)
		}
		status.Nodes = append(status.Nodes, row)
	}
}

// managedAlerts tells of a second member that takes writes, and of copies that cost money.
func (v View) managedAlerts() (alerts []state.Alert) {
	if v.Spec.Managed == nil {
		return nil
	}
	for _, region := range v.Spec.Managed.Regions() {
		if member := state.InstanceIn(v.Spec.Managed, region); member != v.Managed.Primary && member != v.Managed.Pending && v.Endpoint(region).Writable {
			alerts = append(alerts, alert(fmt.Sprintf("%s would take writes", member), fmt.Sprintf("the primary is %s; keep every client away from the other", v.Managed.Primary)))
		}
	}
	return append(alerts, v.managedTestAlerts()...)
}

// managedCautions lists what a person should know before a managed database fails over.
func (v View) managedCautions(run state.Run) (warnings []string) {
	if v.Spec.Managed == nil || !run.Traits().Unplanned {
		return nil
	}
	warnings = []string{fmt.Sprintf("%s; whatever else %s takes until it is fenced is lost too", v.lagInWords(run.Planned.Region), v.Managed.Primary)}
	if v.Spec.Managed.Driver == model.DriverRDS {
		warnings = append(warnings, fmt.Sprintf("this cannot be undone, and %s is unprotected until you create a new replica", v.Name))
	}
	return warnings
}

func (v View) lagInWords(region model.RegionName) string {
	if lag := v.replicaLag(region); lag != nil {
		return fmt.Sprintf("the replica lacks the last %s of the writes that the servers know of", seconds(lag.Std()))
	}
	return "it is not known what the replica lacks"
}
