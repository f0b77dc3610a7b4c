package policy

import (
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/state"
)

// tendCustody decides for a service whose database failoverd does not run.
func (v View) tendCustody() (command state.Command, decided bool) { return nil, v.Custody.Released }

// custodySummary is the state of such a service. The reason is empty for any other.
func (v View) custodySummary() (api.ServiceState, string) {
	if v.Custody.Released {
		return api.Paused, "it is released; to manage it again: drctl adopt " + string(v.Name)
	}
	return "", ""
}
