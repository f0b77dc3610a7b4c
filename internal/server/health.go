package server

import (
	"fmt"
	"net/http"

	"github.com/failoverd/failoverd/internal/config"
)

// healthHandler is all that is served without a certificate.
func (s *server) healthHandler() *http.ServeMux {
	mux := http.NewServeMux()
	check := func(pattern string, passes func(*http.Request) (bool, string)) {
		mux.HandleFunc("GET "+pattern, func(w http.ResponseWriter, r *http.Request) {
			ok, text := passes(r)
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			w.Header().Set("Cache-Control", "no-store")
			if !ok {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			fmt.Fprintln(w, text)
		})
	}
	check("/livez", func(*http.Request) (bool, string) { return true, "alive" })
	check("/readyz", func(*http.Request) (bool, string) {
		if !s.current() || s.grantor.Load() == nil {
			return false, "this server has no current state from a leader"
		}
		return true, "ready"
	})
	check("/route/{service}/{place}", func(r *http.Request) (bool, string) {
		// Regions and nodes share one set of names.
		switch to, place := s.routes.Get()[config.ServiceName(r.PathValue("service"))], r.PathValue("place"); {
		case !to.trusted || to.region == "":
			return false, "this server knows no active region of that service"
		case place == string(to.region), place == string(to.node):
			return true, "active"
		default:
			return false, "not the active region or its primary"
		}
	})
	return mux
}
