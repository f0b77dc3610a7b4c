package agent

import (
	"context"
	"fmt"
	"net/http"

	"github.com/failoverd/failoverd/internal/agent/jobs"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
)

func routes(n *node, tenure *tenure, reporter *reporter, runner *jobs.Runner) http.Handler {
	mux := jobRoutes(runner)
	api.Handle(mux, api.RouteNodeFlush, func(ctx context.Context, _ api.Request[api.Empty]) (api.Empty, error) {
		return api.Empty{}, n.archiver.Flush(ctx)
	})
	api.Handle(mux, api.RouteRevoke, func(ctx context.Context, r api.Request[api.Revocation]) (api.Empty, error) {
		return api.Empty{}, n.grantor.Revoke(ctx, r.Body)
	})
	api.Handle(mux, api.RouteSurrender, func(ctx context.Context, r api.Request[api.Revocation]) (model.Report, error) {
		if r.Body.Formation != n.member.Formation || r.Body.Service != n.assignments.Get().Service {
			return model.Report{}, model.Errorf(model.CodeForbidden, "%s is not a node of %s in this formation of the cluster", n.name, r.Body.Service)
		}
		err := tenure.surrender(ctx, r.Body.Epoch)
		return reporter.current(), err
	})
	api.Handle(mux, api.RouteInspect, func(ctx context.Context, _ api.Request[api.Empty]) (model.Report, error) {
		return reporter.fresh(ctx)
	})
	api.Handle(mux, api.RouteNodeAssignment, func(context.Context, api.Request[api.Empty]) (model.Witness, error) {
		return model.Witness{Incarnation: n.member.Incarnation, Assignment: n.assignments.Get()}, nil
	})
	api.Handle(mux, api.RouteNodeCheckpoint, func(ctx context.Context, _ api.Request[api.Empty]) (api.Empty, error) {
		return api.Empty{}, n.checkpoints.await(ctx)
	})
	api.Handle(mux, api.RouteNodeRestart, reporter.restart)
	api.Handle(mux, api.RouteNodeParameters, func(ctx context.Context, r api.Request[[]string]) ([]string, error) {
		return n.instance().ReadAtStart(ctx, r.Body)
	})
	api.Handle(mux, api.RouteNodeTrial, n.try)
	api.Handle(mux, api.RouteNodeWAL, n.lendWAL)
	api.Handle(mux, api.RouteNodeSeize, reporter.seize)
	api.Handle(mux, api.RouteNodeSQL, func(ctx context.Context, r api.Request[api.SQLOrder]) (string, error) {
		if a := n.assignments.Get(); r.Body.Epoch != a.Epoch || !tenure.holds(a) {
			return "", fmt.Errorf("%s is not the primary in epoch %d", n.name, r.Body.Epoch)
		}
		return n.instance().Execute(ctx, r.Body.Database, r.Body.SQL, r.Body.ReadOnly)
	})
	api.Handle(mux, api.RouteNodeFacts, func(ctx context.Context, r api.Request[api.FactsOrder]) (model.Facts, error) {
		return reporter.facts(ctx, r.Body, runner), nil
	})
	api.Handle(mux, api.RouteNodeRemoveKept, n.removeKept)
	n.lostRoutes(mux)
	n.commitCostRoutes(mux)
	reporter.custodyRoutes(mux)
	return mux
}
