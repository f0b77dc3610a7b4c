package state

import (
	"fmt"
	"slices"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
)

// Suspended reports whether the holder's PostgreSQL may be running with no timer, though there is a standby to fail over to.
func (s Service) Suspended() bool {
	return slices.ContainsFunc(s.Terms, func(t fencing.Terms) bool { return t.Suspended })
}

// Witness returns the run whose person vouches for a holder with a suspended lease, if one is under way.
func (s *State) Witness(name config.ServiceName) (Run, bool) {
	run, active := s.ActiveRun(name)
	return run, active && !run.Promoted && run.Intent.AssumesFenced() && s.Service(name).Suspended()
}

// takeWord refuses a proof that rests on a word which nobody gave, and otherwise records who did.
func (e *edit) takeWord(name config.ServiceName, service Service) error {
	run, given := e.Witness(name)
	if !given {
		return api.Errorf(api.CodeConflict, "nobody has given their word that %s takes no more writes", service.Holder)
	}
	e.record("fence", name, fmt.Sprintf("%s gave their word, with --assume-fenced, that %s takes no more writes", run.By, service.Holder))
	return nil
}
