// Package store keeps a server's copy of the state, which it replicates with Raft on bbolt, and tells the other parts of its changes.
package store

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/failpoint"
)

// Tick is how often a loop looks at what changes with time alone.
const Tick = 50 * time.Millisecond

// Host is what a store needs of the world: a real machine, or a simulated one.
type Host interface {
	// Now reads the clock that leases go by.
	Now() fencing.Instant
	// Propose and Voters are Raft's.
	Propose(context.Context, commands.Entry) (*state.State, error)
	Voters() []model.MemberName
}

// Store is one server's copy of the state. Only Raft, or what stands in for it, sets the value.
type Store struct {
	watch.Value[*state.State]
	// Self is the server's name.
	Self  model.MemberName
	Host  Host
	Clock Clock
	// Raft is nil until the server has joined.
	Raft atomic.Pointer[Raft]
	// Leading is set while this server leads and has applied the whole log.
	Leading atomic.Bool
	// Paced is the state, a moment late, for the loops that look at every service.
	Paced watch.Value[*state.State]
	// Owners has the service of each node.
	Owners watch.Value[map[model.MemberName]model.ServiceName]

	// services are signalled for a change of a service or of its runs, and all of them for one of the topology or the pause.
	services Signals

	mu sync.Mutex
	// leaderIndex is the index that a leader last announced, at the moment announced.
	leaderIndex uint64
	// caughtUp is when the last announcement came that this server has reached.
	announced, caughtUp fencing.Instant
}

// New returns a store with an empty state.
func New(self model.MemberName, host Host) *Store {
	s := &Store{Self: self, Host: host}
	s.Set(new(state.State))
	s.Paced.Set(s.Get())
	s.Clock.set()
	return s
}

// Propose commits a command, and returns the state just after it.
func (s *Store) Propose(ctx context.Context, by string, command commands.Command) (*state.State, error) {
	return s.Host.Propose(ctx, commands.Entry{At: s.Clock.Now(), By: by, Command: command})
}

// HeardLeader takes note of how far a leader's state has come.
func (s *Store) HeardLeader(index uint64, at fencing.Instant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leaderIndex, s.announced = index, at
}

// Current reports whether the state is a leader's, or has all that a leader lately had.
func (s *Store) Current() bool {
	if s.Leading.Load() {
		return true
	}
	index := s.Get().Index
	s.mu.Lock()
	if index >= s.leaderIndex {
		s.caughtUp = s.announced
	}
	s.mu.Unlock()
	return s.FollowedWithin(api.Freshness)
}

// CheckCurrent refuses a request that an old state must not answer.
func (s *Store) CheckCurrent() error {
	if !s.Current() {
		return model.Errorf(model.CodeUnavailable, "%s has no current state from a leader", s.Self)
	}
	return nil
}

// FollowedWithin reports whether this server has lately had a leader's state.
func (s *Store) FollowedWithin(d time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.caughtUp != 0 && s.Host.Now().Sub(s.caughtUp) < d
}

// RunSnapshots saves the state soon after a service changes, so that a server
// that restarts with no leader about still knows what to answer.
func (s *Store) RunSnapshots(ctx context.Context) {
	var saved uint64
	for watch.Sleep(ctx, time.Second, nil) {
		var latest uint64
		for _, service := range s.Get().Services {
			latest = max(latest, service.Version)
		}
		if latest > saved && s.Current() && s.Raft.Load().Snapshot(ctx) == nil {
			saved = latest
		}
	}
}

// NoSuchService is the error for a name that the topology lacks.
func NoSuchService(current *state.State, name model.ServiceName) error {
	return model.Errorf(model.CodeNotFound, "there is no service %q; the services are: %s",
		name, state.List(current.Topology.ServiceNames()))
}

// Clock is the wall clock, except that it takes no step while a run is under way,
// so that the run's times are as measured.
type Clock struct{ anchor atomic.Pointer[anchor] }

// anchor is one moment, by the monotonic clock and by the wall clock.
type anchor struct{ read, wall time.Time }

func (c *Clock) set() {
	now := time.Now()
	c.anchor.Store(&anchor{now, now.Round(0).Add(failpoint.ClockStep())})
}

// Now is the time to put into the state.
func (c *Clock) Now() time.Time { return c.At(time.Now()) }

// At converts a reading that this process took. Any other time stays as it is.
func (c *Clock) At(t time.Time) time.Time {
	if t == t.Round(0) { //nolint:staticcheck // Only == sees whether there is a monotonic reading.
		return t
	}
	a := c.anchor.Load()
	return a.wall.Add(t.Sub(a.read))
}

// RunClock has the clock follow the wall clock between runs.
func (s *Store) RunClock(ctx context.Context) {
	for watch.Sleep(ctx, 4*Tick, nil) {
		if !slices.ContainsFunc(s.Get().Runs, func(r *state.Run) bool { return r.Status == model.RunRunning }) {
			s.Clock.set()
		}
	}
}
