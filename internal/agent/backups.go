package agent

import (
	"context"
	"net/http"
	"sync"

	"github.com/failoverd/failoverd/internal/agent/jobs"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/peer/transport"
	"github.com/failoverd/failoverd/internal/platform/logs"
)

// runStandalone is an agent with no database. It takes no part in any lease, so
// it needs no admission: it only does the jobs that the leader orders.
func (p *process) runStandalone(ctx context.Context, loops *sync.WaitGroup, mux *transport.Mux) error {
	runner := &jobs.Runner{Dir: p.dir, Log: p.log}
	loops.Go(func() { runner.Run(ctx) })
	p.started()
	p.log.Info("the agent is running, with no database", "address", p.dir.Address)
	return api.Serve(ctx, mux.Listener(transport.HTTP), jobRoutes(runner))
}

func jobRoutes(runner *jobs.Runner) *http.ServeMux {
	mux := http.NewServeMux()
	api.Handle(mux, api.RouteNodeLogs, func(context.Context, api.Request[api.Empty]) (model.Logs, error) {
		return logs.Read(runner.Dir.StateDir()), nil
	})
	api.Handle(mux, api.RouteNodeJob, func(ctx context.Context, r api.Request[model.JobOrder]) (api.JobState, error) {
		return runner.Order(ctx, r.Body)
	})
	api.Handle(mux, api.RouteNodeRestoreCheck, func(ctx context.Context, r api.Request[model.JobOrder]) (summary.ReplacePlan, error) {
		return runner.CheckRestore(ctx, r.Body)
	})
	api.Handle(mux, api.RouteNodeList, func(ctx context.Context, r api.Request[model.BackupPlan]) ([]api.Listing, error) {
		return runner.List(ctx, r.Body)
	})
	api.Handle(mux, api.RouteNodeDocuments, func(ctx context.Context, r api.Request[api.DocumentsOrder]) (api.Empty, error) {
		return api.Empty{}, runner.KeepDocuments(ctx, r.Body)
	})
	api.Handle(mux, api.RouteNodeRecord, func(ctx context.Context, r api.Request[api.RecordOrder]) (model.ServiceRecord, error) {
		return runner.Record(ctx, r.Body)
	})
	return mux
}
