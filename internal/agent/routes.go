package agent

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/failoverd/failoverd/internal/agent/instance"
	"github.com/failoverd/failoverd/internal/agent/jobs"
	"github.com/failoverd/failoverd/internal/agent/rejoin/loss"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/engine/postgres/inspect"
	"github.com/failoverd/failoverd/internal/provider/repositories"
)

func (p *process) routes(runner *jobs.Runner) http.Handler {
	mux := jobRoutes(runner)
	p.node.Handle(mux)
	api.Handle(mux, api.RouteNodeFlush, func(ctx context.Context, _ api.Request[api.Empty]) (api.Empty, error) {
		return api.Empty{}, p.archiver.Flush(ctx)
	})
	api.Handle(mux, api.RouteNodeParameters, func(ctx context.Context, r api.Request[[]string]) ([]string, error) {
		return p.postgres().ReadAtStart(ctx, r.Body)
	})
	api.Handle(mux, api.RouteNodeTrial, p.try)
	api.Handle(mux, api.RouteNodeWAL, p.lendWAL)
	api.Handle(mux, api.RouteNodeSQL, func(ctx context.Context, r api.Request[api.SQLOrder]) (string, error) {
		if a := p.assignments.Get(); r.Body.Epoch != a.Epoch || !p.node.Lease.Holds(a) {
			return "", fmt.Errorf("%s is not the primary in epoch %d", p.name, r.Body.Epoch)
		}
		return p.postgres().Execute(ctx, r.Body.Database, r.Body.SQL, r.Body.ReadOnly)
	})
	api.Handle(mux, api.RouteNodeFacts, func(ctx context.Context, r api.Request[api.FactsOrder]) (summary.Facts, error) {
		return p.facts(ctx, r.Body, runner), nil
	})
	api.Handle(mux, api.RouteNodeRemoveKept, p.removeKept)
	p.lostRoutes(mux)
	p.commitCostRoutes(mux)
	p.ownershipRoutes(mux)
	p.proxyLoginRoutes(mux)
	p.proxyFactRoutes(mux)
	return mux
}

func (p *process) ownershipRoutes(mux *http.ServeMux) {
	api.Handle(mux, api.RouteNodeSurvey, func(ctx context.Context, r api.Request[uint64]) (model.Survey, error) {
		a, err := p.assignments.Until(ctx, func(a model.Assignment) bool { return a.Version >= r.Body })
		if err != nil {
			return model.Survey{}, err
		}
		return instance.Survey(ctx, p.database.World, a)
	})
	api.Handle(mux, api.RouteVerifier, p.verifier)
	api.Handle(mux, api.RouteNodePassword, func(_ context.Context, r api.Request[api.Empty]) (string, error) {
		a := p.assignments.Get()
		if !a.Ownership.Released || a.Holder != p.name || !slices.Contains(a.Nodes, r.Caller.Name) {
			return "", model.Errorf(model.CodeForbidden, "%s is not the released primary of %s", p.name, r.Caller.Name)
		}
		return instance.ReleasedPassword(p.dir, a)
	})
}

func (p *process) lostRoutes(mux *http.ServeMux) {
	report := func(_ context.Context, r api.Request[api.LostPart]) (api.Loss, error) {
		saved, found, err := instance.Losses(p.dir).Report(r.Body.Fork)
		if err == nil && !found {
			err = model.Errorf(model.CodeNotFound, "%s no longer has %s", p.name, instance.Losses(p.dir).Dir(r.Body.Fork))
		}
		return saved, err
	}
	api.Handle(mux, api.RouteNodeLoss, report)
	serve := func(route api.Route, file string) {
		api.Handle(mux, route, func(ctx context.Context, r api.Request[api.LostPart]) ([]byte, error) {
			if _, err := report(ctx, r); err != nil {
				return nil, err
			}
			return instance.Losses(p.dir).Part(r.Body.Fork, file, r.Body.Offset)
		})
	}
	serve(api.RouteNodeLostTransactions, loss.TransactionsFile)
	serve(api.RouteNodeLostRows, loss.RowsFile)
	api.Handle(mux, api.RouteNodeKeys, func(ctx context.Context, r api.Request[api.KeysOrder]) ([][]bool, error) {
		var tables []inspect.Keys
		for _, keys := range r.Body.Tables {
			tables = append(tables, inspect.Keys(keys))
		}
		return inspect.FindKeys(ctx, p.postgres(), r.Body.Database, tables)
	})
}

// lendWAL gives another node of the service what it could also have streamed.
func (p *process) lendWAL(ctx context.Context, request api.Request[string]) ([]byte, error) {
	a := p.assignments.Get()
	if _, isNode := a.Database.Nodes[request.Caller.Name]; !isNode || a.Archiving == nil {
		return nil, model.Errorf(model.CodeForbidden, "%s is not a node of a service whose backups %s reads", request.Caller.Name, p.name)
	}
	key, err := p.dir.BackupKey()
	if err != nil {
		return nil, err
	}
	content, err := repositories.Open(a.Archiving.Spec, p.dir.Path, key).ReadWAL(ctx, a.SystemID, request.Body, func() {})
	if err == nil && content == nil {
		err = model.Errorf(model.CodeNotFound, "no repository has %s", request.Body)
	}
	return content, err
}
