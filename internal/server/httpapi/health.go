package httpapi

import (
	"net/http"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/platform/metrics"
	"github.com/failoverd/failoverd/internal/server/alerts"
)

// HealthRoutes are all that is served without a certificate.
func (a *API) HealthRoutes(mux api.Mux) {
	api.HandleHealth(mux, a.Started.Load, a.Member.Ready, a.Metrics)
	api.HandleCheck(mux, api.RouteActive, func(r *http.Request) (bool, string) {
		// Regions and nodes share one set of names.
		table, _ := a.Router.Watch()
		switch to, place := table.Routes[model.ServiceName(r.PathValue("service"))], r.PathValue("place"); {
		case !to.Trusted || to.Region == "":
			return false, "this server knows no active region of that service"
		case place == string(to.Region), place == string(to.Node):
			return true, "active"
		default:
			return false, "not the active region or its primary"
		}
	})
}

// Measure takes what a scrape needs. It asks no other member and nothing of Raft's
// loops, and holds each lock only to copy one value.
func (a *API) Measure() metrics.Server {
	current := a.Store.Get()
	ready, _ := a.Member.Ready()
	found := metrics.Server{
		Member:  metrics.Member{Credentials: a.Dir.Credentials, Ready: ready},
		Leading: a.Store.Leading.Load(), Stale: !a.Store.Current(), State: current, Probes: a.Probed,
		Leases: map[model.ServiceName]time.Duration{}, Breakers: a.Notifier.Breakers(),
		Up: a.Observations.ServersUp(current), View: func(name model.ServiceName) policy.View { return a.Observations.View(current, name) },
	}
	// A server that was current a moment ago and hears a majority is only waiting for an
	// election. Were it silent, each election would end every alert and start its clock again.
	electing := a.Store.FollowedWithin(alerts.LeaderlessAfter) && 2*len(found.Up) > len(current.Topology.Servers)
	found.Vouches = !found.Stale || electing
	if grantor := a.Member.Grantor.Load(); grantor != nil {
		for name := range current.Topology.Services {
			if current.Service(name).Leased() {
				found.Leases[name] = grantor.Last(name).LiveUntil.Sub(a.Store.Host.Now())
			}
		}
	}
	return found
}
