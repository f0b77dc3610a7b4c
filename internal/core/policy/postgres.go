package policy

import (
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/runbooks"
)

// postgres is the engine of a database that agents run.
type postgres struct{}

func (postgres) lost(v View) string {
	here := v.Here()
	report, heard := v.Report(v.Holder)
	switch {
	case v.Epoch <= 1 && !v.Writing:
		return ""
	case report.Unfit != "" && !v.WorthWaiting(report):
		return fmt.Sprintf("%s is unfit: %s", state.Name(here), report.Unfit)
	case v.Lapsed():
		return fmt.Sprintf("%s has not renewed its lease for %s", state.Name(here), v.LongestLease())
	case report.JustStarted, heard && report.Phase != model.PhasePrimary && report.Phase != model.PhaseWaiting:
		return "" // its agent is restarting or promoting it, and says when that takes too long
	case v.HeardBy() != "", report.SessionTrouble != "":
		return "" // what keeps the agent's session out keeps the probes out, and not the clients
	}
	down := v.Verdict(here.Region, func(vote model.Vote) detector.Health {
		return DownIf(vote.Databases[v.Holder] == detector.Down || v.lapsedAt(vote))
	})
	if down == detector.Down {
		return fmt.Sprintf("a majority of the servers has not reached %s for %s", state.Name(here), v.Spec.Failover.Lease)
	}
	return ""
}

func (postgres) choose(v View, intent state.Intent, patient bool) (Target, *model.Refusal) {
	if intent.Traits().Drains {
		return v.chooseSuccessor(intent)
	}
	return v.chooseStandby(intent, patient)
}

func (postgres) cautions(v View, run state.Run) (warnings []string) {
	to := run.Planned.Node
	if to == v.Holder && v.awaitsWordToStay(run.Intent) {
		warnings = append(warnings, fmt.Sprintf("no standby is ready, so the run records the fence and is then rolled back: %s starts again", to))
	} else if to != v.Holder {
		for _, slot := range v.LostSlots(to) {
			warnings = append(warnings, fmt.Sprintf("%s has no copy of the slot %s, so its consumer will have to start afresh", to, slot))
		}
		warnings = append(warnings, v.TLSChanges(to)...)
	}
	if lead := v.archiveLead(to); lead != "" && run.Traits().Unplanned {
		warnings = append(warnings, lead)
	}
	return warnings
}

func (postgres) describeLoss(v View, intent state.Intent, target Target) string {
	if bound := target.LossBound; bound != nil && *bound > 0 {
		return fmt.Sprintf("at most %s of writes would be lost; the RPO is %s", Seconds(bound.Std()), v.Spec.Objectives.RPO)
	} else if atRisk := v.AtRisk(intent); !atRisk.IsZero() {
		return "the rule does not count " + atRisk.String()
	}
	return "nothing would be lost"
}

func (postgres) checkPrimary(v View, intent state.Intent) *model.Refusal {
	report, heard := v.Report(v.Holder)
	why := v.Lost()
	switch {
	case why != "":
	case !heard:
		why = fmt.Sprintf("the agent of %s does not report", v.Holder)
	case report.Phase != model.PhasePrimary || !v.Writing:
		why = fmt.Sprintf("%s is %s", v.Holder, report.Phase)
	default:
		return nil
	}
	return v.refuse(model.RuleHealthyPrimary, "a switchover of %s needs a primary that runs", v.Name).because("%s", why).
		because("to leave it all the same: %s", v.failoverInstead(intent)).final()
}

// setDeadlines adds the lease that the probes need to miss a suspended holder to the steps that wait for that.
func (postgres) setDeadlines(v View, book runbooks.Runbook) runbooks.Runbook {
	if !v.NeedsAssumeFenced() {
		return book
	}
	book.Steps = slices.Clone(book.Steps)
	for i, step := range book.Steps {
		if step.Kind == runbooks.Revoke || step.Kind == runbooks.Fence {
			book.Steps[i].Deadline += v.Spec.Failover.Lease.Std()
		}
	}
	return book
}

// LostSlots names the primary's slots, other than failoverd's, that a node could not carry on.
func (v View) LostSlots(to model.MemberName) (names []string) {
	for _, slot := range v.Reports[v.Holder].Slots {
		if !slices.ContainsFunc(v.Reports[to].Slots, func(s model.Slot) bool { return s.Name == slot.Name && (s.Synced || !s.Logical) }) {
			names = append(names, slot.Name)
		}
	}
	return names
}

// WorthWaiting reports whether a holder that has used up its restart budget should keep the service all the same,
// because it may soon be back with commits that no standby is known to have.
func (v View) WorthWaiting(holder model.Report) bool {
	if holder.Effort == "" || (v.Sync.Lossless && v.ineligible(v.Sync.Node) == "") {
		return false
	}
	// Whatever has just let the standbys start may have mended the holder too. If commits wait, the rule rpo holds them back.
	eligible := slices.DeleteFunc(v.Standbys(), func(node model.MemberName) bool { return v.ineligible(node) != "" })
	settled := slices.ContainsFunc(eligible, func(node model.MemberName) bool { return !v.Reports[node].JustStarted })
	return holder.Effort == model.Progressing || (len(eligible) > 0 && !settled && !v.Spec.Durability().Waits())
}
