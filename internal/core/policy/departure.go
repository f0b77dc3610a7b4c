package policy

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/runbooks"
)

// These are the waits before a handover that did not go through is tried again. One that came as far
// as its drain has cost the clients their connections.
const handoverPause, drainedHandoverPause = time.Minute, 15 * time.Minute

// Departure is what the holder's caretaker says, or nothing if its agent speaks or nobody does.
func (v View) Departure() model.Departure {
	report, _ := v.Report(v.Holder)
	return report.Departure
}

// HandoverObstacle says why the service is not to be moved off a node whose agent has stopped, whatever its standbys are doing.
func (v View) HandoverObstacle() string {
	switch departure := v.Departure(); {
	case departure == "":
		return fmt.Sprintf("the agent of %s is back", v.Holder)
	case departure == model.AgentAway:
		return "it may only be restarting"
	case v.AutomationPaused():
		return "automation is paused"
	case v.Suspended():
		// The caretaker has ended, though its last report may still be fresh.
		return "its lease is suspended"
	case v.Spec.Failover.Mode != model.Automatic:
		return fmt.Sprintf("%s is in %s mode", v.Name, v.Spec.Failover.Mode)
	}
	return ""
}

// Handover returns the switchover that takes the service off a node whose agent has stopped, or why there is none.
func (v View) Handover() (intent state.Intent, target Target, obstacle string) {
	if why := v.HandoverObstacle(); why != "" {
		return intent, target, why
	}
	if last, ran := v.Cluster.LatestRun(v.Name); ran && last.Status == model.RunRunning {
		return intent, target, last.Doing()
	} else if ran && last.Intent.Handover && !last.Promoted {
		pause := handoverPause
		if last.Status == model.RunAborted || slices.ContainsFunc(last.Runbook.Steps, func(step runbooks.Step) bool {
			return step.Kind == runbooks.Drain && !last.Steps[step.ID].Started.IsZero()
		}) {
			pause = drainedHandoverPause
		}
		if next := last.Ended.Add(pause); v.Now.Before(next) {
			return intent, target, fmt.Sprintf("run %d did not go through, and the next try is at %s",
				last.ID, next.UTC().Format(time.TimeOnly+" UTC"))
		}
	}
	// Only a host is being left, so a standby in the same region comes first.
	intent = state.Intent{Kind: state.Switchover, Handover: true, To: string(v.Here().Region)}
	target, refusal := v.Plan(intent)
	if refusal != nil {
		intent.To = ""
		target, refusal = v.Plan(intent)
	}
	if refusal != nil {
		obstacle = strings.Join(append([]string{refusal.Reason}, refusal.Details...), "; ")
	}
	return intent, target, obstacle
}

// wantsSuspension reports whether the holder's PostgreSQL should run on with no lease. Once it does, only the
// return of its agent, or word that PostgreSQL has stopped, brings the lease back.
func (v View) wantsSuspension() bool {
	report, _ := v.Report(v.Holder)
	if v.LatestTerms().Suspended {
		return report.Departure == model.AgentStopped
	}
	_, moving := v.Cluster.ActiveRun(v.Name)
	return report.Departure == model.AgentStopped && report.Phase == model.PhasePrimary && v.AutomationPaused() && v.Leased() && !moving
}

// NeedsAssumeFenced reports whether only a person can say that the holder has stopped: its lease is suspended, and its agent is away.
func (v View) NeedsAssumeFenced() bool {
	report, heard := v.Report(v.Holder)
	return v.Suspended() && v.Proof == nil && (!heard || report.Departure != "" || !v.Cluster.Admitted(v.Holder, v.Incarnation))
}

// awaitsWordToStay reports whether a failover would free a holder that has the data but has lost its state. Its lease was suspended,
// so only a person can say that its earlier copy has stopped, and until then it cannot have the next epoch.
func (v View) awaitsWordToStay(intent state.Intent) bool {
	report, heard := v.Report(v.Holder)
	return v.NeedsAssumeFenced() && v.IsRevoked() && intent.Traits().Unplanned && intent.AssumesFenced() && v.named(intent, v.Holder) &&
		heard && report.SystemID == v.SystemID && !v.Cluster.Admitted(v.Holder, v.Incarnation)
}

// askSuspension refuses a failover that could not end its fence.
func (v View) askSuspension(intent state.Intent) *model.Refusal {
	if !v.NeedsAssumeFenced() || !intent.Traits().Unplanned || intent.AssumesFenced() {
		return nil
	}
	return v.refuse(model.RuleFencers, "the lease of %s is suspended and its agent is away, so nothing shows that it takes no more writes",
		v.Holder).
		because("start its agent; or go ahead, but only if its PostgreSQL is stopped or its host is off").goAhead(v, intent, model.RuleFencers)
}

// HolderStillAnswers says why a person's word that the holder has stopped cannot be true, or nothing.
func (v View) HolderStillAnswers() string {
	if health := v.Database(v.Holder); health != detector.Up && health != detector.Degraded {
		return ""
	}
	return fmt.Sprintf("PostgreSQL on %s still answers the servers; start its agent, or on its host run: failoverd stop-postgres", v.Holder)
}
