package state

import (
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
)

// SuspendLease offers the holder suspended terms. It has its own name in the log, so that a server of an
// earlier release stops at it, and does not pass the terms on as ones under which PostgreSQL may start.
type SuspendLease ChangeTerms

func (c SuspendLease) apply(e *edit) error {
	switch {
	case !c.Terms.Suspended || c.Terms.Leased():
		return model.Errorf(model.CodeInvalid, "these terms do not suspend the lease of %s", c.Service)
	case !e.Paused && !e.Service(c.Service).Paused:
		return model.Errorf(model.CodeConflict, "the lease of %s can be suspended only during a pause", c.Service)
	case e.IsLeaving(c.Service):
		// A word that was given before the suspension must not stand in for it.
		return model.Errorf(model.CodeConflict, "the lease of %s cannot be suspended while a run is under way", c.Service)
	}
	return ChangeTerms(c).apply(e)
}

// Suspended reports whether the holder's PostgreSQL may be running with no timer, though there is a standby to fail over to.
func (s Service) Suspended() bool {
	return slices.ContainsFunc(s.Terms, func(t fencing.Terms) bool { return t.Suspended })
}

// VouchingRun returns the run whose person vouches for a holder with a suspended lease, if one is under way.
func (s *State) VouchingRun(name model.ServiceName) (Run, bool) {
	run, active := s.ActiveRun(name)
	return run, active && !run.Promoted && run.Intent.AssumesFenced() && s.Service(name).Suspended()
}

// takeWord refuses a proof that rests on a word which nobody gave, and otherwise records who did.
func (e *edit) takeWord(name model.ServiceName, service Service) error {
	run, given := e.VouchingRun(name)
	if !given {
		return model.Errorf(model.CodeConflict, "nobody has given their word that %s takes no more writes", service.Holder)
	}
	e.record("fence", name, fmt.Sprintf("%s gave their word, with --assume-fenced, that %s takes no more writes", run.By, service.Holder))
	return nil
}
