package server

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

// bells wake the loops of one service and no others. The zero value is ready.
type bells struct {
	mu      sync.Mutex
	waiting map[model.ServiceName]chan struct{}
}

// of returns a channel that closes when a service's bell is next rung. Take it
// before reading what the bell tells of.
func (b *bells) of(service model.ServiceName) <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting == nil {
		b.waiting = map[model.ServiceName]chan struct{}{}
	}
	if b.waiting[service] == nil {
		b.waiting[service] = make(chan struct{})
	}
	return b.waiting[service]
}

func (b *bells) ring(service model.ServiceName) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if bell := b.waiting[service]; bell != nil {
		close(bell)
		delete(b.waiting, service)
	}
}

func (b *bells) ringAll() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, bell := range b.waiting {
		close(bell)
	}
	clear(b.waiting)
}

// changes tells the loops of new states. If each woke at every command, a
// region's loss would cost the square of the number of services.
type changes struct {
	// paced is the state, a moment late, for the loops that look at every service.
	paced watch.Value[*state.State]
	// bells ring for a change of a service or of its runs, and all of them for one of the topology or the pause.
	bells
	// owners has the service of each node.
	owners watch.Value[map[model.MemberName]model.ServiceName]
}

func (c *changes) follow(ctx context.Context, states *watch.Value[*state.State]) {
	for {
		next, changed := states.Watch()
		c.announce(next)
		if !watch.Sleep(ctx, restPerService*time.Duration(len(next.Services)), nil) {
			return
		}
		select {
		case <-ctx.Done():
		case <-changed:
		}
	}
}

func (c *changes) announce(next *state.State) {
	last := c.paced.Get()
	defer c.paced.Set(next)
	if next.TopologyVersion != last.TopologyVersion || next.Paused != last.Paused {
		owners := map[model.MemberName]model.ServiceName{}
		for name, spec := range next.Topology.Services {
			for node := range spec.Nodes() {
				owners[node] = name
			}
		}
		c.owners.Set(owners)
		c.ringAll()
		return
	}
	// States share the services and the runs that are the same in both.
	for name, service := range next.Services {
		if service != last.Services[name] {
			c.ring(name)
		}
	}
	same := make(map[*state.Run]bool, len(last.Runs))
	for _, run := range last.Runs {
		same[run] = true
	}
	for _, run := range next.Runs {
		if !same[run] {
			c.ring(run.Service)
		}
	}
}

// watchService returns the state, and a channel that closes soon after a service has changed in it.
func (s *server) watchService(name model.ServiceName) (*state.State, <-chan struct{}) {
	changed := s.changes.of(name)
	return s.state.Get(), changed
}

// watchAll returns the state, and a channel that closes soon after it has changed.
func (s *server) watchAll() (*state.State, <-chan struct{}) {
	_, changed := s.changes.paced.Watch()
	return s.state.Get(), changed
}

// untilService is [watch.Value.Until] for a condition on one service or its runs.
func (s *server) untilService(ctx context.Context, name model.ServiceName, satisfied func(*state.State) bool) *state.State {
	for {
		current, changed := s.watchService(name)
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
