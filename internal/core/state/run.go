package state

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/runbooks"
)

// Intent is what whoever started a run asked for and consented to.
type Intent struct {
	Kind      RunKind `json:"purpose,omitempty"`
	Automatic bool    `json:"automatic"`
	// Handover is set for a switchover off a node whose agent has been stopped.
	Handover bool `json:"handover,omitempty"`
	// To is a region or a node, or empty for the best one.
	To string `json:"to,omitempty"`
	// Overrides names the safety rules that are set aside.
	Overrides []string `json:"overrides,omitempty"`
	// A replacement goes back to one of ToTime, ToLSN and ToName, or with none to the latest moment.
	ToTime time.Time `json:"to_time,omitzero"`
	ToLSN  wal.LSN   `json:"to_lsn,omitempty"`
	ToName string    `json:"to_name,omitempty"`
	// Record is what the repositories say of a lost cluster, in a replacement that rebuilds its service.
	Record model.ServiceRecord `json:"record,omitzero"`
	// Leave is a region that the target must be outside of.
	Leave model.RegionName `json:"leave,omitempty"`
}

// Moment says in words what a replacement goes back to.
func (i Intent) Moment() string { return model.Moment(i.ToTime, i.ToLSN, i.ToName) }

// AcceptsLoss reports whether the run may lose acknowledged commits without limit.
func (i Intent) AcceptsLoss() bool { return slices.Contains(i.Overrides, model.RuleRPO) }

// Revives reports whether the intent is to go back to a diverged node, at the
// cost of all that was written since: a person must name it and accept the loss.
func (i Intent) Revives(node model.MemberName) bool {
	return i.To == string(node) && i.AcceptsLoss()
}

// Run is one execution of a runbook.
type Run struct {
	ID      model.RunID       `json:"id"`
	Service model.ServiceName `json:"service"`
	Runbook runbooks.Runbook  `json:"runbook"`
	Intent  Intent            `json:"intent"`
	By      string            `json:"by"`
	Reason  string            `json:"reason"`
	// Epoch is the one that the run leaves.
	Epoch fencing.Epoch   `json:"epoch"`
	From  model.Placement `json:"from"`
	// Planned is the target at the start. To may differ once the standbys have
	// been compared after the fence.
	Planned   model.Placement `json:"planned"`
	To        model.Placement `json:"to"`
	Promoted  bool            `json:"promoted"`
	LossBound *model.Duration `json:"loss_bound_seconds,omitempty"`
	// Unprotected is what it can lose even with a bound of zero.
	Unprotected model.Unprotected `json:"unprotected,omitzero"`
	// Forked is the timeline from which its promotion branched, and Lost the transactions that are known to be left there.
	Forked wal.Timeline `json:"forked,omitempty"`
	Lost   int          `json:"lost,omitempty"`
	// Regranted is the epoch that its new holder has been given since, by a rollback.
	Regranted fencing.Epoch `json:"regranted,omitempty"`
	// Announced is the epoch that a later run has told hooks of, in a run that finishes an earlier one.
	// In a rebuild, it is the epoch that the run will give.
	Announced fencing.Epoch `json:"announced,omitempty"`
	// Cold is set for a failover whose target must first restore a backup.
	Cold bool `json:"cold,omitempty"`
	// Timeline is allotted to a run that restores. Restored is the history of its copy, and Reached its last commit.
	Timeline wal.Timeline `json:"timeline,omitempty"`
	Restored wal.Lineage  `json:"restored,omitempty"`
	Reached  time.Time    `json:"reached,omitzero"`

	Fencing Fencing `json:"fencing,omitzero"`

	// Parent is the run that this one is part of, and ParentStep the step that started it, if one did.
	Parent     model.RunID     `json:"parent,omitempty"`
	ParentStep runbooks.StepID `json:"parent_step,omitempty"`
	// Moves is what an evacuation asks of each service.
	Moves *Intent   `json:"moves,omitempty"`
	Drill *DrillRun `json:"drill,omitempty"`
	// Approvals say who approved each step.
	Approvals map[runbooks.StepID]string `json:"approvals,omitempty"`

	Status  model.RunStatus                       `json:"status"`
	Started time.Time                             `json:"started"`
	Ended   time.Time                             `json:"ended,omitzero"`
	Error   string                                `json:"error,omitempty"`
	Steps   map[runbooks.StepID]runbooks.Progress `json:"steps"`
}

// ExpectedEpoch is the epoch that the service is in unless something else has moved it.
func (r Run) ExpectedEpoch() fencing.Epoch {
	if r.Promoted {
		return cmp.Or(r.Regranted, r.Epoch+1)
	}
	return r.Epoch
}

// HookEpoch is the one that the run tells hooks of. They may ignore any that is lower than one before.
func (r Run) HookEpoch() fencing.Epoch { return max(r.Epoch+1, r.Announced) }

// Restores reports whether the run promotes a copy from the backups.
func (r Run) Restores() bool { return r.Cold || r.Traits().ReplacesData }

// Doing says in words what a run under way is doing.
func (r Run) Doing() string {
	return fmt.Sprintf("run %d is "+r.Traits().doing, r.ID, cmp.Or(string(r.Service), string(r.From.Region)))
}

// YieldsTo reports whether a run under way lets another take over. A person who
// starts a failover has decided what an automatic one is asking.
func (r Run) YieldsTo(service Service, to Intent) bool {
	if !to.Traits().Unplanned {
		return false
	}
	if to.AssumesFenced() && !r.Intent.AssumesFenced() && r.atFence() {
		return true // It may be waiting for a fencer that will never answer.
	}
	asking := r.Intent.Automatic && !to.Automatic && len(r.Awaited()) > 0
	return r.Promoted || ((!r.Traits().Unplanned || asking) && !service.IsRevoked())
}

// Awaited lists the approvals that a run under way waits for.
func (r Run) Awaited() (steps []runbooks.Step) {
	for _, step := range r.Runbook.Steps {
		if r.Status == model.RunRunning && step.Kind == runbooks.Approval && r.Steps[step.ID].Status == runbooks.Running &&
			r.Approvals[step.ID] == "" {
			steps = append(steps, step)
		}
	}
	return steps
}

// Undoing returns the steps that take back a run that was given up. One that has
// promoted can only go forward, and one that has failed may yet be retried.
func (r Run) Undoing() runbooks.Runbook {
	if r.Promoted || !slices.Contains([]model.RunStatus{model.RunRolledBack, model.RunAborted, model.RunSuperseded}, r.Status) {
		return runbooks.Runbook{}
	}
	return r.Runbook.Undoing(r.Steps)
}

// NeedsUndoing reports whether any of [Run.Undoing] is left to do.
func (r Run) NeedsUndoing() bool {
	return slices.ContainsFunc(r.Undoing().Steps, func(step runbooks.Step) bool { return !r.Steps[step.ID].Settles(step) })
}

// Run finds a run.
func (s *State) Run(id model.RunID) (Run, bool) {
	at := slices.IndexFunc(s.Runs, func(r *Run) bool { return r.ID == id })
	if at < 0 {
		return Run{}, false
	}
	return *s.Runs[at], true
}

// LatestRun returns the newest run that acts on a service itself.
func (s *State) LatestRun(service model.ServiceName) (Run, bool) {
	for _, run := range slices.Backward(s.Runs) {
		if run.Service == service && !run.Traits().Delegates {
			return *run, true
		}
	}
	return Run{}, false
}

// ActiveRun returns the run that is under way for a service. There is at most
// one, and it is the latest.
func (s *State) ActiveRun(service model.ServiceName) (Run, bool) {
	run, ok := s.LatestRun(service)
	return run, ok && run.Status == model.RunRunning
}

// IsLeaving reports whether a run under way may yet give a service's next epoch to another holder.
func (s *State) IsLeaving(service model.ServiceName) bool {
	run, active := s.ActiveRun(service)
	return active && !run.Promoted
}

// StrandedRun returns a run that has moved a database and not its region's
// records, if the runs after it have all ended without moving anything.
func (s *State) StrandedRun(name model.ServiceName) (Run, bool) {
	service := s.Service(name)
	latest, ran := s.LatestRun(name)
	if !ran || latest.Promoted || latest.Status == model.RunRunning || service.Holder == "" || service.IsRevoked() ||
		service.Ownership.Released {
		return Run{}, false
	}
	for _, run := range slices.Backward(s.Runs) {
		if run.Service != name || !run.Promoted {
			continue
		}
		if run.Status != model.RunSucceeded && run.ExpectedEpoch() == service.Epoch && run.To.Region != service.ActiveRegion {
			return *run, true
		}
		break
	}
	return Run{}, false
}

// CheckIdle refuses to choose a service's database while a run is restoring one for it.
func (s *State) CheckIdle(name model.ServiceName) error {
	if run, active := s.ActiveRun(name); active {
		return model.Errorf(model.CodeConflict, "%s; wait for it, or: drctl run abort %d", run.Doing(), run.ID)
	}
	return nil
}
