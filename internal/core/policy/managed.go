package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/runbooks"
)

// managed is the engine of a database that RDS or Aurora runs.
type managed struct{}

func (managed) reconcile(View) commands.Command { return nil }

func (managed) describeLoss(v View, intent state.Intent, target Target) string {
	if !intent.Traits().Unplanned {
		return ""
	}
	return fmt.Sprintf("%s; the RPO is %s", v.lagInWords(target.Region), v.Spec.Objectives.RPO)
}

// promotionDeadline is for the steps that wait for AWS to promote, which takes minutes.
const promotionDeadline = time.Hour

// Endpoint is what the servers together see of a managed database in a region.
func (v View) Endpoint(region model.RegionName) model.EndpointHealth {
	// What was seen of it in one role is not held against it in the next.
	current := func(vote model.Vote) (sight model.EndpointHealth) {
		if vote.Endpoints[region].Primary == v.Managed.Writes(region) {
			return vote.Endpoints[region]
		}
		return sight
	}
	seen := model.EndpointHealth{Health: v.Verdict(region, func(vote model.Vote) detector.Health { return current(vote).Health })}
	for _, server := range v.Cluster.Topology.ServerNames() {
		sight := current(v.Votes[server])
		if sight.Beat.After(seen.Beat) {
			seen.Beat = sight.Beat
		}
		seen.Writable, seen.Recovering = seen.Writable || sight.Writable, seen.Recovering || sight.Recovering
		seen.Trouble = cmp.Or(seen.Trouble, sight.Trouble)
	}
	return seen
}

// Alive reports whether an endpoint answers, however slowly.
func Alive(sight model.EndpointHealth) bool {
	return sight.Health == detector.Up || sight.Health == detector.Degraded
}

// ReplicaLag runs from the last heartbeat on a replica to the last that a server
// committed. The servers remember both, so it needs nothing from a lost primary.
func (v View) ReplicaLag(region model.RegionName) *model.Duration {
	wrote, has := v.Endpoint(v.Managed.Primary.Region).Beat, v.Endpoint(region).Beat
	if wrote.IsZero() || has.IsZero() {
		return nil
	}
	return new(model.Duration(max(0, wrote.Sub(has))))
}

// lost never gives a promotion up for another.
func (managed) lost(v View) string {
	primary := v.Managed.Primary
	if v.Managed.Promoting() || v.Endpoint(primary.Region).Health != detector.Down {
		return ""
	}
	for _, region := range v.Spec.Managed.Regions() {
		// Some server still commits, and the replica gets it.
		if seen := v.Endpoint(region); region != primary.Region && !seen.Writable && v.Now.Sub(seen.Beat) < v.Spec.Failover.Lease.Std()/2 {
			return ""
		}
	}
	return fmt.Sprintf("a majority of the servers has not committed on %s for %s", primary, v.Spec.Failover.Lease)
}

// checkPrimary refuses a switchover that AWS could not make.
func (managed) checkPrimary(v View, intent state.Intent) *model.Refusal {
	switch primary := v.Managed.Primary; {
	case v.Spec.Managed.Driver == model.DriverRDS:
		return v.refuse(model.RuleHealthyPrimary,
			"%s cannot switch over: RDS can only promote a replica, which may lose writes and cannot be undone", v.Name).
			because("to do that: %s", v.failoverInstead(intent)).final()
	case v.Endpoint(model.RegionName(intent.To)).Writable:
		return nil // Aurora has its primary there already, and the run only catches up with that.
	case !Alive(v.Endpoint(primary.Region)):
		return v.refuse(model.RuleHealthyPrimary, "a switchover of %s needs a primary that runs", v.Name).
			because("the servers find %s %s", primary, v.Endpoint(primary.Region).Health).
			because("to leave it all the same: %s", v.failoverInstead(intent)).final()
	}
	return nil
}

// unfitReplica says why a region's member cannot take over, or nothing.
func (v View) unfitReplica(intent state.Intent, region model.RegionName) string {
	member, seen := state.InstanceIn(v.Spec.Managed, region), v.Endpoint(region)
	named, switchover, lag := intent.To == string(region), intent.Traits().Drains, v.ReplicaLag(region)
	switch {
	case slices.Contains(v.Managed.Retired, member):
		return fmt.Sprintf("was left behind by a promotion, and can never follow %s; to be protected again, create a read replica of %s "+
			"under a new name, put it in its place under database.regions, and apply", v.Managed.Primary.ID, v.Managed.Primary.ID)
	case !v.Managed.Admits(member, switchover):
		return fmt.Sprintf("must wait, since %s may have been promoted", v.Managed.Pending)
	case switchover && named && seen.Writable &&
		(v.Managed.Promoting() || (member != v.Managed.Primary && v.Endpoint(v.Managed.Primary.Region).Recovering)):
		return ""
	case member == v.Managed.Primary:
		return "is the primary"
	case !Alive(seen):
		return fmt.Sprintf("is %s: %s", seen.Health, cmp.Or(seen.Trouble, "no majority of the servers has reached it yet"))
	case seen.Writable && (switchover || !named || !intent.AcceptsLoss()):
		return "takes writes, so it is no replica"
	case !switchover:
	case lag == nil || lag.Std() > maxSwitchoverLag:
		return fmt.Sprintf("is not known to be within %s of the primary", maxSwitchoverLag)
	case v.Spec.Strategy.ScalesFromZero():
	case v.Application(region) == detector.Down, intent.Automatic && v.ApplicationProblem(region) != "":
		return "is of no use: " + v.ApplicationProblem(region)
	}
	return ""
}

// choose picks the replica that has the newest heartbeat.
func (managed) choose(v View, intent state.Intent, _ bool) (Target, *model.Refusal) {
	refusal := v.noTarget(intent, "replica")
	var candidates []model.RegionName
	for _, region := range v.Spec.Managed.Regions() {
		switch why := v.unfitReplica(intent, region); {
		case intent.To != "" && intent.To != string(region), region == intent.Leave, intent.To == "" && region == v.Managed.Primary.Region:
		case why != "":
			refusal.because("%s %s", state.InstanceIn(v.Spec.Managed, region), why)
		default:
			candidates = append(candidates, region)
		}
	}
	if len(candidates) == 0 {
		return Target{}, refusal.final()
	}
	best := slices.MaxFunc(candidates, func(a, b model.RegionName) int { return v.Endpoint(a).Beat.Compare(v.Endpoint(b).Beat) })
	target, lag, rpo := Target{Placement: model.Placement{Region: best}}, v.ReplicaLag(best), v.Spec.Objectives.RPO
	switch {
	case intent.Traits().Drains && !v.Endpoint(best).Writable:
		target.LossBound = new(model.Duration)
		return target, nil
	case intent.Traits().Drains, intent.AcceptsLoss(), lag != nil && *lag <= rpo:
		return target, nil
	case lag == nil:
		refusal = v.refuse(model.RuleRPO, "failing over %s to %s could lose any amount of writes; its RPO is %s", v.Name, best, rpo).
			because("the servers know of no heartbeat on both it and %s: %s",
				v.Managed.Primary, cmp.Or(v.Endpoint(best).Trouble, v.Endpoint(v.Managed.Primary.Region).Trouble, "none has arrived yet"))
	default:
		refusal = v.refuse(model.RuleRPO, "failing over %s to %s would lose %s of writes; its RPO is %s", v.Name, best, Seconds(lag.Std()), rpo).
			because("its last heartbeat is of %s", v.Endpoint(best).Beat.UTC().Format(time.TimeOnly+" UTC"))
	}
	intent.To = string(best)
	return Target{}, refusal.goAhead(v, intent, model.RuleRPO)
}

// RecheckReplica asks the rules again about a fenced run's target. With no lease, the old
// primary may have taken writes until it was fenced, so the loss bound runs to then.
func (v View) RecheckReplica(run state.Run) (Target, *model.Refusal) {
	run.Intent.To = string(run.Planned.Region)
	target, refusal := v.Choose(run.Intent)
	if beat := v.Endpoint(target.Region).Beat; refusal == nil && run.Traits().Unplanned && !beat.IsZero() &&
		!v.Endpoint(target.Region).Writable {
		target.LossBound = new(model.Duration(max(0, cmp.Or(run.Fencing.At, run.Started).Sub(beat))))
	}
	return target, refusal
}

// setDeadlines lengthens the deadlines that a runbook leaves at their defaults.
func (managed) setDeadlines(_ View, book runbooks.Runbook) runbooks.Runbook {
	book.Steps = slices.Clone(book.Steps)
	for i, step := range book.Steps {
		if slices.Contains([]runbooks.Kind{runbooks.FirstWrite, runbooks.DatabaseDNS, runbooks.DNS}, step.Kind) &&
			step.Deadline == runbooks.Deadline(step.Kind) {
			book.Steps[i].Deadline = promotionDeadline
		}
	}
	return book
}

func (managed) cautions(v View, run state.Run) (warnings []string) {
	if !run.Traits().Unplanned {
		return nil
	}
	warnings = []string{fmt.Sprintf("%s; whatever else %s takes until it is fenced is lost too",
		v.lagInWords(run.Planned.Region), v.Managed.Primary)}
	if v.Spec.Managed.Driver == model.DriverRDS {
		warnings = append(warnings, fmt.Sprintf("this cannot be undone, and %s is unprotected until you create a new replica", v.Name))
	}
	return warnings
}

func (v View) lagInWords(region model.RegionName) string {
	if lag := v.ReplicaLag(region); lag != nil {
		return fmt.Sprintf("the replica lacks the last %s of the writes that the servers know of", Seconds(lag.Std()))
	}
	return "it is not known what the replica lacks"
}
