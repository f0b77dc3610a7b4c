package readiness

import (
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/runbooks"
)

// checkFencers says what a failover's proof would rest on. Whether the servers can use the fencers is part of [Access].
func (s subject) checkFencers() summary.Finding {
	const byHand = "be ready to run drctl failover --assume-fenced"
	fencers := s.Spec.Fencers
	switch calling := slices.IndexFunc(fencers, model.Fencer.CallsAWS); {
	case s.Spec.Engine().NeedsFencer && !s.Spec.HasProvingFencer():
		return warning("add a fencer, or "+byHand, "nothing could show that the old primary has stopped, so a failover rests on a person's word")
	case calling >= 0:
		return warning(byHand, "%s needs the API of %s, so a failover waits for a person if that is lost too",
			state.FencerName(s.Spec, calling), s.Here().Region)
	case len(fencers) == 0:
		return summary.Finding{}
	}
	return ok("every fencer must confirm before a promotion")
}

// outsideTime is how long a step would wait for a fencer or for AWS, and false for a step that would not.
func (s subject) outsideTime(step runbooks.Step) (length time.Duration, waits bool) {
	// A switchover asks no fencer, and is another operation at AWS.
	medians, runs := s.StepMedians(model.RecordFailover)
	switch {
	case step.Kind == runbooks.Fence && len(s.Spec.Fencers) > 0:
		for _, fencer := range s.Spec.Fencers {
			length = max(length, fencer.ConnectionLifetime.Std())
		}
		return max(length, medians[step.ID]), true
	case !s.Spec.Engine().ProviderPromotes:
	case step.Kind == runbooks.Promote && runs == 0:
		return s.Spec.Engine().PromotionTime, true
	case step.Kind == runbooks.FirstWrite:
		return medians[step.ID], true
	}
	return 0, false
}

// outsideBasis adds to the basis of a predicted promotion what [subject.outsideTime] could not know.
func (s subject) outsideBasis(basis string) string {
	switch _, runs := s.StepMedians(model.RecordFailover); {
	case runs > 0:
	case s.Spec.Engine().ProviderPromotes:
		return "assumed, since it has never failed over"
	case len(s.Spec.Fencers) > 0:
		return basis + "; its fencers have never been timed"
	}
	return basis
}
