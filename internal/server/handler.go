package server

import (
	"context"
	"net/http"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
)

const (
	// A read gives up on the leader soon enough to answer before its caller does.
	forwardRead  = 1500 * time.Millisecond
	forwardWrite = 10 * time.Second
)

func (s *server) handler() http.Handler {
	mux := http.NewServeMux()
	s.allRoutes(mux)
	// Screening comes first, so that a revoked caller uses up nobody's budget.
	return api.Screen(api.Shed(mux), s.checkCaller)
}

func (s *server) allRoutes(mux api.Mux) {
	s.healthRoutes(mux)
	api.Handle(mux, api.RoutePing, func(context.Context, api.Request[api.Empty]) (api.Ping, error) {
		return api.Ping{Formed: s.formed.Load(), Current: s.current(), NoLog: s.logless.Load()}, nil
	})
	api.Handle(mux, api.RouteAdmit, onLeader(s, forwardWrite, s.admit))
	api.Handle(mux, api.RouteAssignment, s.assignment)
	api.Handle(mux, api.RouteVerifier, s.verifier)
	api.Handle(mux, api.RouteReport, s.report)
	api.Handle(mux, api.RouteObservation, s.observed)
	api.Handle(mux, api.RouteRevoke, s.revoke)

	api.Handle(mux, api.RouteStatus, preferLeader(s, s.status))
	api.Handle(mux, api.RouteLogs, s.memberLogs)
	api.Handle(mux, api.RouteOverview, preferLeader(s, s.overview))
	api.Handle(mux, api.RouteRuns, preferLeader(s, s.runs))
	api.Handle(mux, api.RouteRun, preferLeader(s, s.run))
	api.Handle(mux, api.RouteEvents, s.events)
	api.Handle(mux, api.RouteTopology, preferLeader(s, s.topologyFile))

	api.Handle(mux, api.RouteApply, onLeader(s, forwardWrite, s.apply))
	api.Handle(mux, api.RouteFailover, onLeader(s, forwardWrite, s.failover))
	api.Handle(mux, api.RouteSwitchover, onLeader(s, forwardWrite, s.switchover))
	api.Handle(mux, api.RouteUnschedule, onLeader(s, forwardWrite, s.unschedule))
	api.Handle(mux, api.RouteReplace, onLeader(s, forwardWrite+api.ReplaceWait, s.replace))
	api.Handle(mux, api.RouteInitDB, onLeader(s, forwardWrite, s.initDB))
	api.Handle(mux, api.RouteRestart, onLeader(s, forwardWrite, s.restart))
	api.Handle(mux, api.RouteRemoveKept, onLeader(s, forwardWrite, s.removeKept))
	api.Handle(mux, api.RouteState, onLeader(s, forwardWrite, s.snapshot))
	api.Handle(mux, api.RouteRetry, onLeader(s, forwardWrite, s.retry))
	api.Handle(mux, api.RoutePause, onLeader(s, forwardWrite, s.pause))

	api.Handle(mux, api.RouteBackups, s.backups)
	api.Handle(mux, api.RouteBackupPlan, preferLeader(s, s.backupPlan))
	api.Handle(mux, api.RouteJobs, preferLeader(s, s.jobs))
	api.Handle(mux, api.RouteJob, preferLeader(s, s.job))
	api.Handle(mux, api.RouteFlush, onLeader(s, api.FlushWait+2*time.Second, s.flush))
	api.Handle(mux, api.RouteStartJob, onLeader(s, forwardWrite, s.startJob))
	api.Handle(mux, api.RouteCancelJob, onLeader(s, forwardWrite, s.cancelJob))
	api.Handle(mux, api.RouteApprove, onLeader(s, forwardWrite, s.approve))
	api.Handle(mux, api.RouteAbort, onLeader(s, forwardWrite, s.abort))
	api.Handle(mux, api.RouteEvacuate, onLeader(s, forwardWrite, s.evacuate))
	api.Handle(mux, api.RouteRunbooks, preferLeader(s, s.runbooks))
	api.Handle(mux, api.RouteDrills, preferLeader(s, s.drills))
	api.Handle(mux, api.RouteStartDrill, onLeader(s, forwardWrite, s.startDrill))
	api.Handle(mux, api.RouteWatch, s.watch)
	api.Handle(mux, api.RouteFault, s.takeFault)
	api.Handle(mux, api.RouteReadiness, onLeader(s, 9*api.FactsWait, s.readiness))
	api.Handle(mux, api.RouteServerFacts, s.facts)
	api.Handle(mux, api.RouteWorkload, s.relayWorkload)
	api.Handle(mux, api.RouteEvidence, preferLeader(s, s.evidence))
	api.Handle(mux, api.RouteTestChannel, onLeader(s, forwardWrite, s.testChannel))
	s.lostRoutes(mux)
	s.custodyRoutes(mux)
	s.credentialRoutes(mux)
}

type handlerFunc[In, Out any] = func(context.Context, api.Request[In]) (Out, error)

// onLeader runs a handler on the leader, forwarding the request at most once.
func onLeader[In, Out any](s *server, timeout time.Duration, handler handlerFunc[In, Out]) handlerFunc[In, Out] {
	return func(ctx context.Context, r api.Request[In]) (Out, error) {
		if s.leading.Load() {
			return handler(ctx, r)
		}
		if raft := s.raft.Load(); raft != nil && !r.Forwarded {
			if leader := s.peer(raft.Leader()); leader != nil {
				ctx, cancel := context.WithTimeout(ctx, timeout)
				defer cancel()
				return api.Forward[Out](ctx, leader, r)
			}
		}
		if !s.formed.Load() {
			return *new(Out), model.Errorf(model.CodeUnavailable, "%s is in no cluster yet; one forms when all its servers are up", s.name)
		}
		return *new(Out), model.Errorf(model.CodeUnavailable, "%s knows no leader; a majority of the servers must be up and reach one another", s.name)
	}
}

// preferLeader answers from this server's own state when no leader does, since
// that is when people most need to see it.
func preferLeader[Out any](s *server, handler handlerFunc[api.Empty, Out]) handlerFunc[api.Empty, Out] {
	forward := onLeader(s, forwardRead, handler)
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
