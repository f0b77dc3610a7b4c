// Package session relays clients' sessions to PostgreSQL. It carries them across a planned move, and when a backend is lost it
// tells the client what became of its COMMIT.
package session

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/metrics"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/proxy/backend"
	"github.com/failoverd/failoverd/internal/proxy/routing"
	"github.com/failoverd/failoverd/internal/proxy/wire"
)

// keptTallies is how many runs a proxy remembers.
const keptTallies = 64

// Set is the sessions of one proxy. Its lock is never held while a session's is taken.
type Set struct {
	Routes *watch.Value[routing.Table]
	Nodes  *backend.Nodes
	Log    *slog.Logger
	// News is raised when a hold may have become ready, or a tally has changed.
	News watch.Signal

	mu      sync.Mutex
	open    map[cancelKey]*Session
	waiting map[model.ServiceName]int
	tallies map[model.RunID]api.SessionTally
	events  map[metrics.ProxyEvent]uint64
	// applied is the table that every open session has been told of.
	applied routing.Table
}

type cancelKey struct {
	pid    uint32
	secret [4]byte
}

// NewSet returns one with no sessions.
func NewSet(routes *watch.Value[routing.Table], nodes *backend.Nodes, log *slog.Logger) *Set {
	return &Set{
		Routes: routes, Nodes: nodes, Log: log, News: watch.NewSignal(), open: map[cancelKey]*Session{},
		waiting: map[model.ServiceName]int{}, tallies: map[model.RunID]api.SessionTally{}, events: map[metrics.ProxyEvent]uint64{},
	}
}

// Run tells the sessions of each change of the routes, and watches their nodes, until ctx ends.
func (s *Set) Run(ctx context.Context) {
	var loops sync.WaitGroup
	defer loops.Wait()
	loops.Go(func() { s.watchNodes(ctx) })
	loops.Go(func() { s.lendPositions(ctx) })
	for ctx.Err() == nil {
		table, changed := s.Routes.Watch()
		for _, session := range s.all() {
			session.reconsider()
		}
		s.mu.Lock()
		s.applied = table
		s.mu.Unlock()
		for _, service := range table.Services {
			if len(service.Holds) > 0 {
				s.News.Raise()
			}
		}
		watch.Sleep(ctx, time.Minute, changed)
	}
}

func (s *Set) all() []*Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.open))
}

// enqueue counts a client that has yet to get a session, unless that would break a limit.
func (s *Set) enqueue(service model.ServiceName) (dequeue func(), _ error) {
	limits := s.Routes.Get().Proxy
	s.mu.Lock()
	defer s.mu.Unlock()
	waiting := 0
	for _, count := range s.waiting {
		waiting += count
	}
	if len(s.open)+waiting >= limits.MaxSessions {
		return nil, wire.Fatal(wire.TooManyConnections, "the proxy has %d clients, which is its max_sessions", limits.MaxSessions)
	} else if waiting >= limits.MaxWaiting {
		return nil, wire.Fatal(wire.TooManyConnections, "%d clients are waiting for a session, which is the proxy's max_waiting", waiting)
	}
	s.waiting[service]++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.waiting[service]--
	}, nil
}

// Cancel returns once a request has reached the session's backend. It is false if no session here has that key.
func (s *Set) Cancel(ctx context.Context, request pgproto3.CancelRequest) bool {
	if len(request.SecretKey) != 4 {
		return false
	}
	s.mu.Lock()
	session := s.open[cancelKey{request.ProcessID, [4]byte(request.SecretKey)}]
	s.mu.Unlock()
	if session != nil {
		session.cancelStatement(ctx)
	}
	return session != nil
}

func (s *Set) count(service model.ServiceName, what metrics.ProxyOutcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events[metrics.ProxyEvent{Service: service, Outcome: what}]++
}

// Events counts what has happened to sessions and their commits since the start.
func (s *Set) Events() map[metrics.ProxyEvent]uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.events)
}

func (s *Set) tally(run model.RunID, change func(*api.SessionTally)) {
	if run == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	tally := s.tallies[run]
	tally.Ended = maps.Collect(maps.All(tally.Ended))
	change(&tally)
	if s.tallies[run] = tally; len(s.tallies) > keptTallies {
		delete(s.tallies, slices.Min(slices.Collect(maps.Keys(s.tallies))))
	}
	s.News.Raise()
}

// Describe fills in what a report says of the sessions.
func (s *Set) Describe(report *api.ProxyReport) {
	s.mu.Lock()
	table, waiting := s.applied, maps.Clone(s.waiting)
	s.mu.Unlock()
	report.Services = map[model.ServiceName]api.ProxyLoad{}
	for name, service := range table.Services {
		report.Services[name] = api.ProxyLoad{Epoch: service.Epoch, Waiting: waiting[name]}
		report.Ready = append(report.Ready, service.Holds...)
	}
	pending := map[model.RunID]int{}
	for _, session := range s.all() {
		load := report.Services[session.listener.Service]
		load.Sessions++
		report.Services[session.listener.Service] = load
		session.mu.Lock()
		node, awaited := session.link.Node.Name, !session.held && !session.track.Lost() && !session.over
		pending[session.run]++
		session.mu.Unlock()
		report.Ready = slices.DeleteFunc(report.Ready, func(hold api.ProxyHold) bool { return awaited && hold.Node == node })
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	report.Runs = maps.Clone(s.tallies)
	for run, count := range pending {
		if tally := report.Runs[run]; run != 0 {
			tally.Pending = count
			report.Runs[run] = tally
		}
	}
}
