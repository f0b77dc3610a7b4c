package commands

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/runbooks"
)

// checkFencers is the condition of a promotion that stands beside the lease's proof.
func (e *edit) checkFencers(run state.Run, to model.Placement) error {
	spec := e.Topology.Services[run.Service]
	run.Planned = to
	switch waiting := e.Unconfirmed(run); {
	case !e.NeedsFencers(run, to):
	case run.Intent.AssumesFenced():
		e.recordOf(run.ID, "fence", run.Service, fmt.Sprintf(
			"no fencer is asked: %s gave their word, with --assume-fenced, that %s takes no more writes", run.By, state.Name(run.From)))
	case len(waiting) > 0:
		return conflict("%s has not confirmed that %s is fenced", state.FencerName(spec, waiting[0]), state.Name(run.From))
	case spec.Engine().NeedsFencer && !spec.HasProvingFencer():
		return conflict("no fencer of %s can show that %s takes no more writes", run.Service, state.Name(run.From))
	}
	return nil
}

// fenceAgain has a run that is retried before its promotion ask its fencers afresh.
func fenceAgain(r *state.Run) {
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
func (e *edit) fencing(id model.RunID, fencer int) (*state.Run, string, error) {
	run, service, err := e.runService(id)
	switch {
	case err != nil:
		return nil, "", err
	case !service.IsRevoked():
		return nil, "", conflict("epoch %d of %s is not revoked", service.Epoch, run.Service)
	case fencer < 0 || fencer >= len(e.Topology.Services[run.Service].Fencers):
		return nil, "", conflict("%s has no fencer %d", run.Service, fencer)
	}
	return run, state.FencerName(e.Topology.Services[run.Service], fencer), nil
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
	e.recordOf(run.ID, "fence", run.Service, fmt.Sprintf("%s acts on %s; to undo it: %s", name, state.Name(run.From), c.Undo))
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
