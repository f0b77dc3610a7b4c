// Package engine has what differs between the kinds of database that a service can have.
package engine

import (
	"context"
	"log/slog"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/metrics"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/observe"
	"github.com/failoverd/failoverd/internal/server/peers"
	"github.com/failoverd/failoverd/internal/server/runs"
	"github.com/failoverd/failoverd/internal/server/store"
	"github.com/failoverd/failoverd/runbooks"
)

// Engine is one kind of database.
type Engine interface {
	runs.Engine
	// Rehearse shows, without touching production, that a drill's target could be promoted.
	Rehearse(context.Context, runs.Execution, runbooks.Step) (string, error)
	// Checks are the calls, none of which writes, by which this server shows that it could move the database.
	Checks(context.Context, policy.View) []func() error
}

// Set holds one engine of each kind.
type Set struct {
	agents  agents
	managed *managed
	byKind  map[model.DatabaseEngine]Engine
}

// NewSet returns the engines of one server.
func NewSet(dir nodedir.Dir, log *slog.Logger, db *store.Store, pool *peers.Pool, seen *observe.Observations, probed *metrics.Probes) *Set {
	s := &Set{
		agents:  agents{store: db, peers: pool, observations: seen},
		managed: &managed{dir: dir, log: log, store: db, observations: seen, probed: probed},
	}
	s.byKind = map[model.DatabaseEngine]Engine{model.NoEngine: none{}, model.PostgresEngine: s.agents, model.ManagedEngine: s.managed}
	return s
}

// Of returns a service's engine.
func (s *Set) Of(spec model.Service) Engine { return s.byKind[spec.Engine()] }

// RunJob takes a backup or a restore test to its end. The job says whose it is, since its service may have changed or gone.
func (s *Set) RunJob(ctx context.Context, job model.Job, progress func(model.JobProgress)) {
	if job.Region != "" {
		s.managed.runJob(ctx, job, progress)
	} else {
		s.agents.runJob(ctx, job, progress)
	}
}

// Run makes the probes that belong to an engine. Every server runs it.
func (s *Set) Run(ctx context.Context) {
	watch.Each(ctx, &s.managed.store.Paced, wantedEndpoints, s.managed.probeEndpoint)
}

// Vote adds the results of those probes to a server's votes.
func (s *Set) Vote(current *state.State, votes map[model.ServiceName]model.Vote, now time.Time) {
	s.managed.endpoints.vote(current, votes, now)
}

// Lead is the leader's work between runs.
func (s *Set) Lead(ctx context.Context) { s.managed.deleteCopies(ctx) }
