package server

import (
	"context"
	"log/slog"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/peer/lease"
)

// Core is a server of one service without its listeners, Raft and probes. The
// simulation stands in for those.
type Core struct {
	server  *server
	service model.ServiceName
}

// NewCore returns a server with an empty state, which has yet to be admitted.
func NewCore(name model.MemberName, service model.ServiceName, host Host) *Core {
	dir := nodedir.Dir{Identity: model.Identity{Role: model.RoleServer, Name: name}}
	return &Core{assemble(dir, slog.New(slog.DiscardHandler), host), service}
}

// Join gives it its grantor, which [Core.Vote] and [Core.Direct] need.
func (c *Core) Join(grantor *lease.Grantor) { c.server.member.Grantor.Store(grantor) }

// Publish gives it the next state.
func (c *Core) Publish(next *state.State) {
	c.server.store.Set(next)
	c.server.store.Announce(next)
}

// Observed takes another server's word, or its own.
func (c *Core) Observed(from model.MemberName, observation api.Observation) {
	c.server.observations.PutObservation(from, observation)
}

// Reported takes an agent's word.
func (c *Core) Reported(from model.MemberName, report model.Report) {
	c.server.observations.PutReport(from, report)
}

// View is what it knows of the service.
func (c *Core) View() policy.View { return c.server.observations.View(c.server.store.Get(), c.service) }

// Vote is its opinion of the lease, to which the probes' results are added.
func (c *Core) Vote() model.Vote {
	return c.server.observer.Vote(c.service, c.server.store.Get().Service(c.service))
}

// Direct keeps its grantor in step with the state, and returns where its DNS sends clients, if it answers.
func (c *Core) Direct() (to model.Placement, answers bool) {
	route := c.server.router.Route(c.server.store.Get(), c.service, c.server.store.Current())
	return route.Placement, route.Trusted
}

// Lead is the leader's work on the service, until ctx ends.
func (c *Core) Lead(ctx context.Context) {
	c.server.store.Leading.Store(true)
	defer c.server.store.Leading.Store(false)
	c.server.controller.RunService(ctx, c.service)
}

// Admit answers a member that has no state file.
func (c *Core) Admit(ctx context.Context, member model.Identity, incarnation model.Incarnation) (api.Admission, error) {
	return c.server.member.Admit(ctx, api.Request[api.AdmitRequest]{Caller: member, Body: api.AdmitRequest{Incarnation: incarnation}})
}

// Move answers a person's request for a failover or a switchover.
func (c *Core) Move(ctx context.Context, by model.Identity, kind state.RunKind, request model.FailoverRequest) error {
	view := c.View()
	intent, err := view.Intent(request)
	if intent.Kind = kind; err == nil {
		_, err = c.server.executor.Start(ctx, view, by, intent, request.RunRequest)
	}
	return err
}
