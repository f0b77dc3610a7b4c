package server

import (
	"net/http"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
)

// healthRoutes are all that is served without a certificate.
func (s *server) healthRoutes(mux api.Mux) {
	api.HandleHealth(mux, s.started.Load, s.ready, s.metrics)
	api.HandleCheck(mux, api.RouteActive, func(r *http.Request) (bool, string) {
		// Regions and nodes share one set of names.
		switch to, place := s.routes.Get()[model.ServiceName(r.PathValue("service"))], r.PathValue("place"); {
		case !to.trusted || to.region == "":
			return false, "this server knows no active region of that service"
		case place == string(to.region), place == string(to.node):
			return true, "active"
		default:
			return false, "not the active region or its primary"
		}
	})
}

func (s *server) ready() (bool, string) {
	if !s.current() || s.grantor.Load() == nil {
		return false, "this server has no current state from a leader"
	}
	return true, "ready"
}
