package agent

import (
	"context"
	"net/http"
	"net/netip"
	"slices"

	"github.com/failoverd/failoverd/internal/agent/logins"
	"github.com/failoverd/failoverd/internal/agent/reconcile"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres/hba"
	"github.com/failoverd/failoverd/internal/identity/pki"
)

// handleProxy serves a route to the proxies of the node's service, and to no other.
func handleProxy[In, Out any](p *process, mux api.Mux, route api.Route, serve func(context.Context, logins.Proxy, In) (Out, error)) {
	api.Handle(mux, route, func(ctx context.Context, r api.Request[In]) (none Out, _ error) {
		// A forwarded request would come from another address than the proxy's.
		if a := p.assignments.Get(); r.Forwarded || !slices.Contains(a.Proxies, r.Caller.Name) {
			return none, model.Errorf(model.CodeForbidden, "%s is not a proxy of %s", r.Caller.Name, a.Service)
		}
		from, err := netip.ParseAddrPort(r.HTTP.RemoteAddr)
		if err != nil {
			return none, err
		}
		return serve(ctx, logins.Proxy{Name: r.Caller.Name, Address: from.Addr()}, r.Body)
	})
}

func (p *process) newLoginChecker() *logins.Checker {
	return logins.New(logins.World{
		Instance: p.postgres, Assignments: &p.assignments.Value, Holds: p.node.Lease.Holds, Network: hba.HostNetwork{},
	})
}

func (p *process) proxyLoginRoutes(mux *http.ServeMux) {
	handleProxy(p, mux, api.RouteNodeLogin, p.proxyLogins.Step)
	handleProxy(p, mux, api.RouteNodeCertificate, p.servedCertificate)
	handleProxy(p, mux, api.RouteNodeRoute, func(context.Context, logins.Proxy, api.Empty) (api.NodeRoute, error) {
		return nodeRoute(p.name, p.assignments.Get(), p.node.Reporter.Current()), nil
	})
}

func (p *process) servedCertificate(ctx context.Context, _ logins.Proxy, _ api.Empty) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, reconcile.CallTimeout)
	defer cancel()
	instance := p.postgres()
	if instance.Address == "" {
		return nil, model.Errorf(model.CodeUnavailable, "%s has yet to find its PostgreSQL", p.name)
	}
	certificate, err := instance.Handshake(ctx, pki.BoundTLS())
	if err != nil {
		return nil, model.Errorf(model.CodeUnavailable, "cannot get the certificate of PostgreSQL on %s: %v", p.name, err)
	}
	return certificate, nil
}

func nodeRoute(name model.MemberName, a model.Assignment, report model.Report) api.NodeRoute {
	route := api.NodeRoute{Route: api.RouteOf(a), Stamp: report.Stamp}
	replayed := wal.Position{Timeline: report.Position.Timeline, LSN: report.Replayed}
	inHistory := a.Lineage.Contains(replayed) && !slices.Contains(a.Diverged, name)
	if report.Phase == model.PhaseStandby && report.Epoch == a.Epoch && inHistory {
		route.CaughtUp = report.Readable
	}
	return route
}
