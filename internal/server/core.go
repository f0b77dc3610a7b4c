package server

import (
	"context"
	"log/slog"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/peer/lease"
)

// Core is a server of one service without its listeners, Raft and probes. The
// simulation stands in for those.
type Core struct {
	server   *server
	service  model.ServiceName
	observer observer
}

// NewCore returns a server with an empty state, which has yet to be admitted.
func NewCore(name model.MemberName, service model.ServiceName, host Host) *Core {
	s := &server{name: name, log: slog.New(slog.DiscardHandler)}
	s.standOn(host)
	return &Core{s, service, observer{server: s, leasedSince: map[model.ServiceName]expectation{}}}
}

// Join gives it its grantor, which [Core.Vote] and [Core.Direct] need.
func (c *Core) Join(grantor *lease.Grantor) { c.server.grantor.Store(grantor) }

// Publish gives it the next state.
func (c *Core) Publish(next *state.State) {
	c.server.state.Set(next)
	c.server.changes.announce(next)
}

// Observed takes another server's word, or its own.
func (c *Core) Observed(from model.MemberName, observation api.Observation) {
	c.server.board.putObservation(from, observation)
}

// Reported takes an agent's word.
func (c *Core) Reported(from model.MemberName, report model.Report) {
	c.server.board.putReport(from, report)
}

// View is what it knows of the service.
func (c *Core) View() policy.View { return c.server.view(c.server.state.Get(), c.service) }

// Vote is its opinion of the lease, to which the probes' results are added.
func (c *Core) Vote() model.Vote {
	return c.observer.vote(c.service, c.server.state.Get().Service(c.service))
}

// Direct keeps its grantor in step with the state, and returns where its DNS sends clients, if it answers.
func (c *Core) Direct() (to model.Placement, answers bool) {
	direction := (&mirror{server: c.server}).direct(c.server.state.Get(), c.service, c.server.current())
	return model.Placement{Node: direction.node, Region: direction.region}, direction.trusted
}

// Lead is the leader's work on the service, until ctx ends.
func (c *Core) Lead(ctx context.Context) {
	c.server.leading.Store(true)
	defer c.server.leading.Store(false)
	(&steward{server: c.server, service: c.service}).run(ctx)
}

// Admit answers a member that has no state file.
func (c *Core) Admit(ctx context.Context, member model.Identity, incarnation model.Incarnation) (api.Admission, error) {
	return c.server.admit(ctx, api.Request[api.AdmitRequest]{Caller: member, Body: api.AdmitRequest{Incarnation: incarnation}})
}

// Move answers a person's request for a failover or a switchover.
func (c *Core) Move(ctx context.Context, by model.Identity, purpose state.RunKind, request model.FailoverRequest) error {
	view := c.View()
	intent, err := view.Intent(request)
	if intent.Kind = purpose; err == nil {
		_, err = c.server.startRun(ctx, view, by, intent, request.RunRequest)
	}
	return err
}
