package server

import (
	"sync"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// sweepEvery is how often observations wake every service's loop, since time alone changes a view too.
const sweepEvery = 4 * tick

// board holds the latest word from each server and agent. None of it is
// replicated: everybody tells every server.
type board struct {
	now func() fencing.Instant
	// bells ring for a report of a service's node, for a vote on it that has changed, and at each sweep.
	bells
	owners *watch.Value[map[model.MemberName]model.ServiceName]

	mu           sync.Mutex
	observations map[model.MemberName]posted[api.Observation]
	reports      map[model.MemberName]posted[model.Report]
	// leader is the index that a leader last announced, and caughtUp when the
	// last announcement came that this server has reached.
	leader   posted[uint64]
	caughtUp posted[struct{}]
	swept    fencing.Instant
}

type posted[T any] struct {
	value T
	at    fencing.Instant
}

func (p posted[T]) fresh(now fencing.Instant) bool { return p.at != 0 && now.Sub(p.at) < api.Freshness }

func (b *board) putObservation(from model.MemberName, observation api.Observation) {
	b.mu.Lock()
	if b.observations == nil {
		b.observations = map[model.MemberName]posted[api.Observation]{}
	}
	now, last := b.now(), b.observations[from]
	b.observations[from] = posted[api.Observation]{observation, now}
	sweep := !last.fresh(now) || now.Sub(b.swept) >= sweepEvery
	if sweep {
		b.swept = now
	}
	if observation.Leading {
		b.leader = posted[uint64]{observation.Index, now}
	}
	b.mu.Unlock()
	for service, vote := range observation.Votes {
		if sweep || !sameVote(vote, last.value.Votes[service]) {
			b.ring(service)
		}
	}
}

func (b *board) putReport(from model.MemberName, report model.Report) {
	b.mu.Lock()
	if b.reports == nil {
		b.reports = map[model.MemberName]posted[model.Report]{}
	}
	b.reports[from] = posted[model.Report]{report, b.now()}
	b.mu.Unlock()
	b.ring(b.owners.Get()[from])
}

func (b *board) observation(from model.MemberName) (api.Observation, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.observations[from].value, b.observations[from].fresh(b.now())
}

// follows reports whether a state at index has all that a leader lately had.
func (b *board) follows(index uint64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if index >= b.leader.value {
		b.caughtUp.at = b.leader.at
	}
	return b.caughtUp.fresh(b.now())
}

// followedWithin reports whether this server has lately had a leader's state.
func (b *board) followedWithin(d time.Duration) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.caughtUp.at != 0 && b.now().Sub(b.caughtUp.at) < d
}

// view joins the board and a state, leaving out what is stale or comes from an
// incarnation that is not admitted.
func (s *server) view(current *state.State, name model.ServiceName) policy.View {
	view, now := policy.NewView(current, name, s.clock.now()), s.host.Now()
	if s.current() {
		view.Voters = s.host.Voters()
	}
	view.Checked = s.checks.of(name)
	s.board.mu.Lock()
	defer s.board.mu.Unlock()
	for server := range current.Topology.Servers {
		observation := s.board.observations[server]
		vote, ok := observation.value.Votes[name]
		if ok && observation.fresh(now) && vote.Epoch == view.Epoch && current.Admitted(server, observation.value.Incarnation) {
			view.Votes[server], view.Age = vote, max(view.Age, now.Sub(observation.at))
		} else if observation.fresh(now) && !current.Admitted(server, observation.value.Incarnation) {
			view.Strangers = append(view.Strangers, server)
		}
	}
	for node := range view.Spec.Nodes() {
		if report := s.board.reports[node]; report.fresh(now) && current.Admitted(node, report.value.Incarnation) {
			view.Reports[node], view.Age = report.value, max(view.Age, now.Sub(report.at))
		} else if report.fresh(now) {
			view.Strangers = append(view.Strangers, node)
		}
	}
	return view
}
