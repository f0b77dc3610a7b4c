package httpapi

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/policy/monitor"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/platform/metrics"
	"github.com/failoverd/failoverd/internal/server/alerts"
)

func (a *API) status(ctx context.Context, _ api.Request[api.Empty]) (api.Status, error) {
	status := a.statusOf(a.Store.Get(), monitor.Status)
	if !status.Stale {
		return status, nil
	}
	if status.NeedsRecovery = a.Member.LostLogs(ctx); a.Member.Logless.Load() {
		return status, model.Errorf(model.CodeUnavailable, "%s",
			cmp.Or(status.NeedsRecovery, string(a.Store.Self)+" has lost its Raft log, and waits for a leader to send it"))
	}
	return status, nil
}

func (a *API) overview(context.Context, api.Request[api.Empty]) (api.Overview, error) {
	current := a.Store.Get()
	a.Assessor.NoteWatched()
	overview := api.Overview{
		Time: a.Store.Clock.Now(), TopologyVersion: current.TopologyVersion, Outlooks: map[model.ServiceName]summary.Outlook{},
		Regions: append([]model.RegionName{}, slices.Sorted(maps.Keys(current.Topology.Regions))...),
	}
	overview.Status = a.statusOf(current, func(view policy.View) summary.ServiceStatus {
		status := monitor.Status(view)
		overview.Outlooks[view.Name] = monitor.Outlook(view, status)
		return status
	})
	return overview, nil
}

func (a *API) statusOf(current *state.State, describe func(policy.View) summary.ServiceStatus) api.Status {
	status := api.Status{
		Cluster: a.Dir.Cluster, AnsweredBy: a.Store.Self, Stale: !a.Store.Leading.Load(), Paused: current.Paused,
		Services: []summary.ServiceStatus{}, Proxies: a.Proxies.Status(current),
	}
	if !status.Stale {
		status.Leader = a.Store.Self
	}
	for _, server := range api.Endpoints(a.Peers.Servers(current)) {
		name := server.Name
		_, heard := a.Observations.From(name)
		status.Servers = append(status.Servers, api.ServerStatus{
			Name: name, Region: current.Topology.Servers[name].Region, Address: server.Address,
			Up: heard || name == a.Store.Self, Voter: slices.Contains(a.Store.Host.Voters(), name),
		})
	}
	for _, name := range current.Topology.ServiceNames() {
		view := a.Observations.View(current, name)
		if status.Stale {
			view.Voters = nil
		}
		service := describe(view)
		service.Warnings = append(service.Warnings, a.Proxies.Warnings(current, name)...)
		status.Services = append(status.Services, service)
	}
	for _, alert := range current.Credentials.Alerts {
		status.Warnings = append(status.Warnings, alert.Message)
	}
	status.Warnings = append(status.Warnings, alerts.ChannelTroubles(current)...)
	return status
}

// maxAssessments bounds the services whose members are asked at once.
const maxAssessments = 8

func (a *API) readiness(ctx context.Context, r api.Request[api.Empty]) ([]summary.Readiness, error) {
	names, err := selectedServices(a.Store.Get(), r)
	all := make([]summary.Readiness, len(names))
	record := r.HTTP.URL.Query().Get("record") != "false"
	var assessing errgroup.Group
	assessing.SetLimit(maxAssessments)
	for i, name := range names {
		assessing.Go(func() error { all[i] = a.Assessor.Assess(ctx, name, record); return nil })
	}
	return all, cmp.Or(err, assessing.Wait())
}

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
		Leases: map[model.ServiceName]time.Duration{}, Breakers: a.Notifier.Breakers(), Proxies: a.Proxies.Status(current),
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
