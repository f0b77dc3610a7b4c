package agent

import (
	"context"
	"net/http"
)

type custody struct{}

// tendCustody handles a database that is not, or not yet, the agent's to run.
func (s *supervisor) tendCustody(context.Context, pass) (handled bool, err error) { return false, nil }

func (r *reporter) custodyRoutes(*http.ServeMux) {}
