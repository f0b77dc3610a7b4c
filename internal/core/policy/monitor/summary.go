package monitor

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
)

// Summary is the table of a service's states: the first row that fits.
func Summary(v policy.View) (model.ServiceState, string, *model.Refusal) {
	switch run, active := v.Cluster.ActiveRun(v.Name); {
	// A region that is still scaling up may look lost; a database that was just promoted does not.
	case !active, (!run.Promoted || v.Spec.Engine().HasAgents) && run.YieldsTo(v.Service, state.Intent{Automatic: true}) && v.Lost() != "":
	case v.Blocking(run) != nil:
		refusal := v.Blocking(run)
		return model.Blocked, run.Reason + "; " + refusal.Reason, refusal
	case removedWitness(v) != "":
		return model.Down, fmt.Sprintf("run %d waits, since %s; but first: drctl run abort %[1]d", run.ID, removedWitness(v)), nil
	case run.Traits().KeepsEpoch && downtimeReason(v) != "":
		return model.Starting, run.Doing(), nil
	case run.Traits().KeepsEpoch:
		return model.Degraded, run.Doing(), nil
	case run.Traits().ReplacesData:
		return model.FailingOver, run.Doing() + ": " + run.Reason, nil
	default:
		return model.FailingOver, fmt.Sprintf("run %d is moving it to %s: %s", run.ID, state.Name(run.To), run.Reason), nil
	}
	if now, reason := ownershipSummary(v); reason != "" {
		return now, reason, nil
	}
	if v.Spec.Engine().HasAgents && v.Epoch <= 1 && !v.Writing {
		return model.Starting, startingReason(v), nil
	}
	if lost := v.Lost(); lost != "" {
		_, refusal := v.Plan(state.Intent{Automatic: true})
		switch witness := removedWitness(v); {
		case witness != "":
			return model.Down, lost + ", and " + witness, nil
		case v.Spec.Engine().HasAgents && len(v.Standbys())+len(v.Cold) == 0:
			return model.Down, lost + ", and there is no standby" + wayBack(v), nil
		case refusal != nil:
			return model.Blocked, lost + "; " + refusal.Reason, refusal
		case len(v.Voters) == 0:
			return model.Down, lost + ", and the servers have no leader", nil
		}
		return model.FailingOver, lost, nil
	}
	if report, heard := v.Report(v.Holder); heard && report.Phase != model.PhasePrimary {
		return model.Down, fmt.Sprintf("%s is %s: %s%s", v.Holder, report.Phase, report.Detail, whyWaiting(v, report)), nil
	}
	if silence := silenceReason(v); silence != "" {
		return model.Down, silence, nil
	}
	reason, protected := protection(v)
	stall := stallReason(v)
	if stall != "" {
		if stall += "; to let them go on without one, apply durability: sync"; !protected {
			stall += "; " + reason
		}
		reason, protected = stall, false
	}
	switch downtime := downtimeReason(v); {
	case stall != "" && !awaitsFirstStandby(v):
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
	case awaitsFirstStandby(v):
		return model.Starting, reason, nil
	}
	return model.Degraded, reason, nil
}

// awaitsFirstStandby reports whether a new database has yet to get a standby, or the backup that a cold node needs.
func awaitsFirstStandby(v policy.View) bool {
	return v.Epoch == 1 && len(v.Spec.Nodes()) > 1 && (v.Terms[0].Version == 1 ||
		(len(v.Cold) > 0 && len(v.Cluster.JobsOf(v.Name, model.JobBackup)) <= 1 && len(v.Backups.Latest) == 0))
}

// wayBack ends a sentence with how to go back to a diverged node, if one still has its data.
func wayBack(v policy.View) string {
	if at := slices.IndexFunc(v.Diverged, v.Revivable); at >= 0 {
		return fmt.Sprintf("; %s has diverged; %s", v.Diverged[at], v.HowToRevive(v.Diverged[at]))
	}
	return ""
}

// removedWitness says what to do if a standby that a proof cannot do without has left the topology.
func removedWitness(v policy.View) string {
	if !v.IsRevoked() || v.Proof != nil {
		return ""
	}
	listed := func(node model.MemberName) bool { _, ok := v.Spec.Nodes()[node]; return ok }
	for _, terms := range v.Terms {
		if len(terms.Standbys) > 0 && !slices.ContainsFunc(terms.Standbys, listed) {
			return fmt.Sprintf("only %s can confirm that the lease of %s has ended; add %[1]s to the topology again, on a new host if need be",
				terms.Standbys[0], v.Holder)
		}
	}
	return ""
}

func startingReason(v policy.View) string {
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

// ownershipSummary is the state of such a service. The reason is empty for any other.
func ownershipSummary(v policy.View) (model.ServiceState, string) {
	waitingFor := func(node model.MemberName) string {
		if report, heard := v.Report(node); heard {
			return fmt.Sprintf("%s is %s: %s", node, report.Phase, report.Detail)
		}
		return fmt.Sprintf("waiting for the agent of %s", node)
	}
	switch pending := v.Ownership.Pending; {
	case v.Ownership.Released && slices.Contains(pending, v.Holder):
		return model.Degraded, "it is being released; " + waitingFor(v.Holder)
	case v.Ownership.Released && len(pending) > 0:
		return model.Degraded, "it is being released; " + waitingFor(pending[0])
	case v.Ownership.Released:
		return model.Paused, "it is released; to manage it again: drctl adopt " + string(v.Name)
	case slices.Contains(pending, v.Holder):
		return model.Starting, "it is being adopted; " + waitingFor(v.Holder)
	}
	for _, node := range v.Spec.NodeNames() {
		if v.Epoch == 0 && v.Reports[node].Phase == model.PhaseUnmanaged {
			return model.Starting, fmt.Sprintf("%s already holds a database; to see what taking it over would change: drctl adopt %s --dry-run",
				node, v.Name)
		}
	}
	return rebuildSummary(v)
}

// rebuildSummary is the state of a service whose data is only in its backups, or may be. The reason is empty for any other.
func rebuildSummary(v policy.View) (model.ServiceState, string) {
	restore := fmt.Sprintf("drctl restore %s --replace", v.Name)
	empty := fmt.Sprintf("to start with an empty database: drctl initdb %s", v.Name)
	if v.Epoch > 0 {
		if run, active := v.Cluster.ActiveRun(v.Name); !lostEveryCopy(v) {
			return "", ""
		} else if active {
			return model.FailingOver, run.Doing() + ": " + run.Reason
		}
		return model.Down, "no node has the data; to bring it back from the backups: " + restore
	}
	command, err := v.InitDB()
	switch unread, waiting := v.Unread(command.Node); {
	case v.Found.OtherKey:
		return model.Starting, fmt.Sprintf("%s has backups of it under another key; to bring it back, make the cluster again with "+
			"drctl init --backup-key; for a new database, give it an empty repository", v.Found.Repository)
	case v.Found.SystemID != "":
		return model.Starting, fmt.Sprintf("%s has backups of it; to bring it back: %s; %s", v.Found.Repository, restore, empty)
	case err == nil && waiting:
		return model.Starting, fmt.Sprintf("%s waits to see whether %s has backups of it: %s; %s",
			command.Node, unread.Repository, unread.Error, empty)
	}
	return "", ""
}

// lostEveryCopy reports whether only a person's restore can bring the service back.
func lostEveryCopy(v policy.View) bool {
	holder, _ := v.Report(v.Holder)
	if !holder.Empty || v.SystemID == "" || v.Spec.Backup == nil || slices.ContainsFunc(v.Cold, v.CanRestore) {
		return false
	}
	return !slices.ContainsFunc(v.Spec.NodeNames(), func(node model.MemberName) bool {
		report, heard := v.Reports[node]
		// A silent standby may still have the data.
		return heard && !report.Empty || !heard && (slices.Contains(v.LatestTerms().Standbys, node) || slices.Contains(v.Diverged, node))
	})
}

// whyWaiting ends the reason of a service that stays with a holder past its restart budget.
func whyWaiting(v policy.View, holder model.Report) string {
	if holder.Unfit == "" || !v.WorthWaiting(holder) {
		return ""
	}
	why := "a standby has only just started"
	if holder.Effort == model.Progressing {
		why = fmt.Sprintf("it is making progress within the RTO of %s", v.Spec.Objectives.RTO)
	}
	return fmt.Sprintf("; it is past its restart budget, but %s, and it may have commits that no standby has", why)
}
