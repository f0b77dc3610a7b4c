package state

import (
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/runbooks"
)

// AssumesFenced reports whether a person has said that the old primary takes no more writes.
func (i Intent) AssumesFenced() bool {
	return !i.Automatic && slices.Contains(i.Overrides, model.RuleFencers)
}

// Fencing is what a run's fencers have done. It counts for no other run, since
// somebody may have undone it in between.
type Fencing struct {
	// Undo says how to take back each thing that they may have done.
	Undo []string `json:"undo,omitempty"`
	// Confirmed has what each saw, by its place in the topology. At is when the last did.
	Confirmed map[int]string `json:"confirmed,omitempty"`
	At        time.Time      `json:"at,omitzero"`
}

// NeedsFencers reports whether a run may promote a target only with its service's fencers.
func (s *State) NeedsFencers(run Run, to model.Placement) bool {
	spec, service := s.Topology.Services[run.Service], s.Service(run.Service)
	switch {
	case len(spec.Fencers) == 0 && !spec.Engine().NeedsFencer:
		return false
	case !spec.Engine().HasAgents:
		// Aurora stops the old primary itself before a switchover promotes.
		return !run.Traits().Drains
	}
	// A holder that takes over from itself leaves no other host to fence.
	return to.Node != service.Holder && (service.Proof == nil || !service.Proof.Surrendered)
}

// Unconfirmed lists the fencers that a run still waits for.
func (s *State) Unconfirmed(run Run) (waiting []int) {
	if run.Promoted || run.Intent.AssumesFenced() || !s.NeedsFencers(run, run.Planned) {
		return nil
	}
	for i := range s.Topology.Services[run.Service].Fencers {
		if run.Fencing.Confirmed[i] == "" {
			waiting = append(waiting, i)
		}
	}
	return waiting
}

// FencerName is a fencer in words.
func FencerName(spec model.Service, i int) string {
	return fmt.Sprintf("fencers[%d] (%s)", i, spec.Fencers[i].Driver)
}

// atFence reports whether a run is in its fence step.
func (r Run) atFence() bool {
	return slices.ContainsFunc(r.Runbook.Steps, func(step runbooks.Step) bool {
		return step.Kind == runbooks.Fence && r.Steps[step.ID].Status == runbooks.Running
	})
}
