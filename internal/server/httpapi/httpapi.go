// Package httpapi serves a server's routes. It checks each request, sends it to the leader if need be, and hands it to the right part.
package httpapi

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/metrics"
	"github.com/failoverd/failoverd/internal/provider/fault"
	"github.com/failoverd/failoverd/internal/server/alerts"
	"github.com/failoverd/failoverd/internal/server/assess"
	"github.com/failoverd/failoverd/internal/server/backups"
	"github.com/failoverd/failoverd/internal/server/drills"
	"github.com/failoverd/failoverd/internal/server/membership"
	"github.com/failoverd/failoverd/internal/server/observe"
	"github.com/failoverd/failoverd/internal/server/peers"
	"github.com/failoverd/failoverd/internal/server/proxies"
	"github.com/failoverd/failoverd/internal/server/routing"
	"github.com/failoverd/failoverd/internal/server/runs"
	"github.com/failoverd/failoverd/internal/server/scaling"
	"github.com/failoverd/failoverd/internal/server/store"
)

// API is the handlers, and the parts that they call.
type API struct {
	Dir          nodedir.Dir
	Store        *store.Store
	Peers        *peers.Pool
	Observations *observe.Observations
	Member       *membership.Member
	Router       *routing.Router
	Proxies      *proxies.Registry
	Scaler       *scaling.Scaler
	Executor     *runs.Executor
	Backups      *backups.Scheduler
	Assessor     *assess.Assessor
	Drills       *drills.Runner
	Watcher      *drills.Watcher
	Notifier     *alerts.Notifier
	Faults       *fault.Injector
	Probed       *metrics.Probes
	Metrics      *metrics.Page
	// Started is set once the server has opened its listeners and its store.
	Started atomic.Bool
}

const (
	// A read gives up on the leader soon enough to answer before its caller does.
	forwardRead  = 1500 * time.Millisecond
	forwardWrite = 10 * time.Second
)

// Handler serves the routes to callers with a certificate.
func (a *API) Handler() http.Handler {
	mux := http.NewServeMux()
	a.Routes(mux)
	// Screening comes first, so that a revoked caller uses up nobody's budget.
	return api.Screen(api.Shed(mux), a.checkCaller)
}

// Routes lists every route.
func (a *API) Routes(mux api.Mux) {
	a.HealthRoutes(mux)
	api.Handle(mux, api.RoutePing, func(context.Context, api.Request[api.Empty]) (api.Ping, error) {
		return api.Ping{Formed: a.Member.Formed.Load(), Current: a.Store.Current(), NoLog: a.Member.Logless.Load()}, nil
	})
	api.Handle(mux, api.RouteAdmit, onLeader(a, forwardWrite, a.Member.Admit))
	api.Handle(mux, api.RouteAssignment, a.Member.Assignment)
	api.Handle(mux, api.RouteVerifier, a.verifier)
	api.Handle(mux, api.RouteReport, a.Member.Report)
	api.Handle(mux, api.RouteObservation, a.Member.Observed)
	api.Handle(mux, api.RouteRevoke, a.Member.Revoke)
	api.Handle(mux, api.RouteProxyOrders, a.Proxies.Orders)
	api.Handle(mux, api.RouteProxyReport, a.Proxies.Report)
	api.Handle(mux, api.RouteProxyAnswer, a.Proxies.Answer)

	api.Handle(mux, api.RouteStatus, preferLeader(a, a.status))
	api.Handle(mux, api.RouteLogs, a.memberLogs)
	api.Handle(mux, api.RouteOverview, preferLeader(a, a.overview))
	api.Handle(mux, api.RouteRuns, preferLeader(a, a.listRuns))
	api.Handle(mux, api.RouteRun, preferLeader(a, a.run))
	api.Handle(mux, api.RouteEvents, a.events)
	api.Handle(mux, api.RouteSessions, ofService(a, a.sessions))
	api.Handle(mux, api.RouteTopology, preferLeader(a, a.topologyFile))

	api.Handle(mux, api.RouteApply, onLeader(a, forwardWrite, a.apply))
	api.Handle(mux, api.RouteFailover, onLeader(a, forwardWrite, ofService(a, a.failover)))
	api.Handle(mux, api.RouteSwitchover, onLeader(a, forwardWrite, ofService(a, a.switchover)))
	api.Handle(mux, api.RouteUnschedule, onLeader(a, forwardWrite, ofService(a, a.unschedule)))
	api.Handle(mux, api.RouteReplace, onLeader(a, forwardWrite+api.ReplaceWait, ofService(a, a.replace)))
	api.Handle(mux, api.RouteInitDB, onLeader(a, forwardWrite, ofService(a, a.initDB)))
	api.Handle(mux, api.RouteRestart, onLeader(a, forwardWrite, ofService(a, a.restart)))
	api.Handle(mux, api.RouteRemoveKept, onLeader(a, forwardWrite, ofService(a, a.removeKept)))
	api.Handle(mux, api.RouteState, onLeader(a, forwardWrite, a.snapshot))
	api.Handle(mux, api.RouteRetry, onLeader(a, forwardWrite, a.retry))
	api.Handle(mux, api.RoutePause, onLeader(a, forwardWrite, a.pause))

	api.Handle(mux, api.RouteBackups, whenCurrent(a, ofService(a, a.listBackups)))
	api.Handle(mux, api.RouteBackupPlan, preferLeader(a, ofService(a, a.backupPlan)))
	api.Handle(mux, api.RouteJobs, preferLeader(a, a.jobs))
	api.Handle(mux, api.RouteJob, preferLeader(a, a.job))
	api.Handle(mux, api.RouteFlush, onLeader(a, api.FlushWait+2*time.Second, ofService(a, a.flush)))
	api.Handle(mux, api.RouteStartJob, onLeader(a, forwardWrite, ofService(a, a.startJob)))
	api.Handle(mux, api.RouteCancelJob, onLeader(a, forwardWrite, a.cancelJob))
	api.Handle(mux, api.RouteApprove, onLeader(a, forwardWrite, a.approve))
	api.Handle(mux, api.RouteAbort, onLeader(a, forwardWrite, a.abort))
	api.Handle(mux, api.RouteEvacuate, onLeader(a, forwardWrite, a.evacuate))
	api.Handle(mux, api.RouteRunbooks, preferLeader(a, a.listRunbooks))
	api.Handle(mux, api.RouteDrills, preferLeader(a, a.listDrills))
	api.Handle(mux, api.RouteStartDrill, onLeader(a, forwardWrite, a.Drills.Start))
	api.Handle(mux, api.RouteWatch, a.Watcher.Watch)
	api.Handle(mux, api.RouteFault, a.takeFault)
	api.Handle(mux, api.RouteReadiness, onLeader(a, 9*api.FactsWait, a.readiness))
	api.Handle(mux, api.RouteServerFacts, a.Assessor.OwnFacts)
	api.Handle(mux, api.RouteWorkload, a.Scaler.Relay)
	api.Handle(mux, api.RouteEvidence, preferLeader(a, a.evidence))
	api.Handle(mux, api.RouteTestChannel, onLeader(a, forwardWrite, a.Notifier.TestChannel))
	api.Handle(mux, api.RouteLost, whenCurrent(a, ofService(a, a.lost)))
	api.Handle(mux, api.RouteLostTransactions, a.lostPart(api.RouteNodeLostTransactions))
	api.Handle(mux, api.RouteLostCheckedRows, ofService(a, a.checkedRows))
	api.Handle(mux, api.RouteLostRows, a.lostPart(api.RouteNodeLostRows))
	api.Handle(mux, api.RouteAdopt, onLeader(a, forwardWrite, ofService(a, a.adopt)))
	api.Handle(mux, api.RouteRelease, onLeader(a, forwardWrite, ofService(a, a.release)))
	api.Handle(mux, api.RouteCredentials, preferLeader(a, a.listCredentials))
	api.Handle(mux, api.RouteRecordCredential, onLeader(a, forwardWrite, a.recordCredential))
	api.Handle(mux, api.RouteRevokeCredential, onLeader(a, forwardWrite, a.revokeCredential))
	mux.Handle(api.RouteRenew.Pattern(), api.Operation{Route: api.RouteRenew, HandlerFunc: func(w http.ResponseWriter, r *http.Request) {
		cert, err := a.Member.Renew(r.TLS.PeerCertificates)
		api.Reply(w, api.Renewal{Certificate: string(cert)}, err)
	}})
}

type handlerFunc[In, Out any] = func(context.Context, api.Request[In]) (Out, error)

// ofService gives a handler the view of the service that the request's path names.
func ofService[In, Out any](a *API, handler func(context.Context, api.Request[In], policy.View) (Out, error)) handlerFunc[In, Out] {
	return func(ctx context.Context, r api.Request[In]) (Out, error) {
		current, name := a.Store.Get(), model.ServiceName(r.HTTP.PathValue("service"))
		if _, ok := current.Topology.Services[name]; !ok {
			return *new(Out), store.NoSuchService(current, name)
		}
		return handler(ctx, r, a.Observations.View(current, name))
	}
}

// whenCurrent refuses a request that an old state must not answer.
func whenCurrent[In, Out any](a *API, handler handlerFunc[In, Out]) handlerFunc[In, Out] {
	return func(ctx context.Context, r api.Request[In]) (Out, error) {
		if err := a.Store.CheckCurrent(); err != nil {
			return *new(Out), err
		}
		return handler(ctx, r)
	}
}

// onLeader runs a handler on the leader, forwarding the request at most once.
func onLeader[In, Out any](a *API, timeout time.Duration, handler handlerFunc[In, Out]) handlerFunc[In, Out] {
	return func(ctx context.Context, r api.Request[In]) (Out, error) {
		if a.Store.Leading.Load() {
			return handler(ctx, r)
		}
		if raft := a.Store.Raft.Load(); raft != nil && !r.Forwarded {
			if leader := a.Peers.Server(raft.Leader()); leader != nil {
				ctx, cancel := context.WithTimeout(ctx, timeout)
				defer cancel()
				return api.Forward[Out](ctx, leader, r)
			}
		}
		if !a.Member.Formed.Load() {
			return *new(Out), model.Errorf(model.CodeUnavailable, "%s is in no cluster yet; one forms when all its servers are up",
				a.Store.Self)
		}
		return *new(Out), model.Errorf(model.CodeUnavailable,
			"%s knows no leader; a majority of the servers must be up and reach one another", a.Store.Self)
	}
}

// preferLeader answers from this server's own state when no leader does, since
// that is when people most need to see it.
func preferLeader[Out any](a *API, handler handlerFunc[api.Empty, Out]) handlerFunc[api.Empty, Out] {
	forward := onLeader(a, forwardRead, handler)
	return func(ctx context.Context, r api.Request[api.Empty]) (Out, error) {
		out, err := forward(ctx, r)
		if err == nil || model.CodeOf(err) != model.CodeUnavailable || model.RetryAfter(err) > 0 || r.Forwarded {
			return out, err
		}
		if local, localErr := handler(ctx, r); localErr == nil || model.CodeOf(localErr) == model.CodeUnavailable {
			return local, localErr
		}
		return out, err
	}
}
