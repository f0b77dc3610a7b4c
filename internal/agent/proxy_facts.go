package agent

import (
	"context"
	"net/http"

	"github.com/failoverd/failoverd/internal/agent/logins"
	"github.com/failoverd/failoverd/internal/agent/sessionfacts"
	"github.com/failoverd/failoverd/internal/api"
)

func (p *process) newSessionFacts() *sessionfacts.Facts {
	return sessionfacts.New(sessionfacts.World{Instance: p.postgres, Assignments: &p.assignments.Value, Holds: p.node.Lease.Holds})
}

func (p *process) proxyFactRoutes(mux *http.ServeMux) {
	handleProxy(p, mux, api.RouteNodeCommit, func(ctx context.Context, proxy logins.Proxy, q api.CommitQuestion) (api.CommitAnswer, error) {
		return p.proxyFacts.Commit(ctx, q, func(ctx context.Context) (bool, error) {
			reply, err := p.proxyLogins.Step(ctx, proxy, api.LoginStep{Client: q.Client, Secret: &q.Secret})
			// A relayed password is one that the agent cannot check.
			return reply.Refusal == nil && reply.Secret != nil && reply.Method != api.LoginRelayed, err
		})
	})
	handleProxy(p, mux, api.RouteNodePosition, func(ctx context.Context, _ logins.Proxy, _ api.Empty) (api.NodePosition, error) {
		return p.proxyFacts.Position(ctx)
	})
	handleProxy(p, mux, api.RouteNodeDurable, func(ctx context.Context, _ logins.Proxy, q api.DurableQuestion) (bool, error) {
		return p.proxyFacts.Durable(ctx, q)
	})
	handleProxy(p, mux, api.RouteNodeSettingNames,
		func(ctx context.Context, _ logins.Proxy, q api.SettingNamesQuestion) (api.SettingNames, error) {
			return p.proxyFacts.SettingNames(ctx, q)
		})
}
