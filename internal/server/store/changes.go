package store

import (
	"context"
	"sync"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// restPerService spaces the announcements of changes. It grows with the work
// that each causes, so that a burst of commands costs a fixed share of a core.
const restPerService = 200 * time.Microsecond

// Signals wake the loops of one service and no others. The zero value is ready.
type Signals struct {
	mu      sync.Mutex
	waiting map[model.ServiceName]chan struct{}
}

// Next returns a channel that closes at a service's next signal. Take it
// before reading what the signal tells of.
func (s *Signals) Next(service model.ServiceName) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting == nil {
		s.waiting = map[model.ServiceName]chan struct{}{}
	}
	if s.waiting[service] == nil {
		s.waiting[service] = make(chan struct{})
	}
	return s.waiting[service]
}

// Signal wakes those that wait for a service.
func (s *Signals) Signal(service model.ServiceName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if waiting := s.waiting[service]; waiting != nil {
		close(waiting)
		delete(s.waiting, service)
	}
}

func (s *Signals) signalAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, waiting := range s.waiting {
		close(waiting)
	}
	clear(s.waiting)
}

// RunAnnouncements tells the loops of new states. If each woke at every command, a
// region's loss would cost the square of the number of services.
func (s *Store) RunAnnouncements(ctx context.Context) {
	for {
		next, changed := s.Watch()
		s.Announce(next)
		if !watch.Sleep(ctx, restPerService*time.Duration(len(next.Services)), nil) {
			return
		}
		select {
		case <-ctx.Done():
		case <-changed:
		}
	}
}

// Announce wakes the loops whose services have changed since the last state that it was given.
func (s *Store) Announce(next *state.State) {
	last := s.Paced.Get()
	defer s.Paced.Set(next)
	if next.TopologyVersion != last.TopologyVersion || next.Paused != last.Paused {
		owners := map[model.MemberName]model.ServiceName{}
		for name, spec := range next.Topology.Services {
			for node := range spec.Nodes() {
				owners[node] = name
			}
		}
		s.Owners.Set(owners)
		s.services.signalAll()
		return
	}
	// States share the services and the runs that are the same in both.
	for name, service := range next.Services {
		if service != last.Services[name] {
			s.services.Signal(name)
		}
	}
	same := make(map[*state.Run]bool, len(last.Runs))
	for _, run := range last.Runs {
		same[run] = true
	}
	for _, run := range next.Runs {
		if !same[run] {
			s.services.Signal(run.Service)
		}
	}
}

// Changed closes soon after a service or one of its runs has changed.
func (s *Store) Changed(name model.ServiceName) <-chan struct{} { return s.services.Next(name) }

// WatchService returns the state, and a channel that closes soon after a service has changed in it.
func (s *Store) WatchService(name model.ServiceName) (*state.State, <-chan struct{}) {
	changed := s.Changed(name)
	return s.Get(), changed
}

// WatchAll returns the state, and a channel that closes soon after it has changed.
func (s *Store) WatchAll() (*state.State, <-chan struct{}) {
	_, changed := s.Paced.Watch()
	return s.Get(), changed
}

// UntilService is [watch.Value.Until] for a condition on one service or its runs.
func (s *Store) UntilService(ctx context.Context, name model.ServiceName, satisfied func(*state.State) bool) *state.State {
	for {
		current, changed := s.WatchService(name)
		if satisfied(current) {
			return current
		}
		select {
		case <-ctx.Done():
			return current
		case <-changed:
		}
	}
}
