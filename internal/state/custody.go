package state

import (
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
)

var custodyCommands = map[string]Command{}

// checkCustody refuses a database that failoverd does not run.
func (s Service) checkCustody(name config.ServiceName) error {
	if s.Custody.Released {
		return api.Errorf(api.CodeConflict, "%s is released; to manage it again: drctl adopt %[1]s", name)
	}
	return nil
}
