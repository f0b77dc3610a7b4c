package state

import (
	"cmp"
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

// checkFencers is the condition of a promotion that stands beside the lease's proof.
func (e *edit) checkFencers(run Run, to model.Placement) error {
	spec := e.Topology.Services[run.Service]
	run.Planned = to
	switch waiting := e.Unconfirmed(run); {
	case !e.NeedsFencers(run, to):
	case run.Intent.AssumesFenced():
		e.recordOf(run.ID, "fence", run.Service,
			fmt.Sprintf("no fencer is asked: %s gave their word, with --assume-fenced, that %s takes no more writes", run.By, Name(run.From)))
	case len(waiting) > 0:
		return model.Errorf(model.CodeConflict, "%s has not confirmed that %s is fenced", FencerName(spec, waiting[0]), Name(run.From))
	case spec.Engine().NeedsFencer && !spec.HasProvingFencer():
		return model.Errorf(model.CodeConflict, "no fencer of %s can show that %s takes no more writes", run.Service, Name(run.From))
	}
	return nil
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

// fenceAgain has a run that is retried before its promotion ask its fencers afresh.
func (r *Run) fenceAgain() {
	if r.Promoted || len(r.Fencing.Confirmed) == 0 {
		return
	}
	r.Fencing.Confirmed = nil
	for _, step := range r.Runbook.Steps {
		if step.Kind == runbooks.Fence {
			delete(r.Steps, step.ID)
		}
	}
}

// fencing returns a run that may use a fencer: one that has revoked its epoch and has yet to promote.
func (e *edit) fencing(id model.RunID, fencer int) (*Run, string, error) {
	run, service, err := e.runService(id)
	switch {
	case err != nil:
		return nil, "", err
	case !service.IsRevoked():
		return nil, "", model.Errorf(model.CodeConflict, "epoch %d of %s is not revoked", service.Epoch, run.Service)
	case fencer < 0 || fencer >= len(e.Topology.Services[run.Service].Fencers):
		return nil, "", model.Errorf(model.CodeConflict, "%s has no fencer %d", run.Service, fencer)
	}
	return run, FencerName(e.Topology.Services[run.Service], fencer), nil
}

// AnnounceFencer comes before a fencer acts, so that what must be undone is known whatever happens next.
type AnnounceFencer struct {
	Run    model.RunID `json:"run"`
	Fencer int         `json:"fencer"`
	Undo   string      `json:"undo"`
}

func (c AnnounceFencer) apply(e *edit) error {
	const kept = 32
	run, name, err := e.fencing(c.Run, c.Fencer)
	if err != nil || slices.Contains(run.Fencing.Undo, c.Undo) {
		return err
	}
	run.Fencing.Undo = appendKeeping(kept, run.Fencing.Undo, c.Undo)
	e.recordOf(run.ID, "fence", run.Service, fmt.Sprintf("%s acts on %s; to undo it: %s", name, Name(run.From), c.Undo))
	return nil
}

// ConfirmFencer records what a fencer saw.
type ConfirmFencer struct {
	Run      model.RunID `json:"run"`
	Fencer   int         `json:"fencer"`
	Evidence string      `json:"evidence"`
}

func (c ConfirmFencer) apply(e *edit) error {
	run, name, err := e.fencing(c.Run, c.Fencer)
	if err != nil || run.Fencing.Confirmed[c.Fencer] != "" {
		return err
	}
	run.Fencing.Confirmed, run.Fencing.At = with(run.Fencing.Confirmed, c.Fencer, cmp.Or(c.Evidence, "confirmed")), e.at
	e.recordOf(run.ID, "fence", run.Service, fmt.Sprintf("%s: %s", name, c.Evidence))
	return nil
}
