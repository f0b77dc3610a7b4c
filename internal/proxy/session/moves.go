package session

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/platform/metrics"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/proxy/backend"
	"github.com/failoverd/failoverd/internal/proxy/wire"
)

// order is what the routes want of a session.
type order uint8

const (
	stay order = iota
	// hold has it wait between two transactions, since its node is about to stop.
	hold
	// leave takes a session for reads off a standby that lags, and prefer off the primary if it can be carried.
	leave
	prefer
)

const (
	// settleFor is how long a session for reads stays on the primary at least, so that it does not go to and fro.
	settleFor = 10 * time.Second
	// movePatience bounds the reading of a session's state, the putting back, and a move that is not forced.
	movePatience = 5 * time.Second
)

// obstacle is why a session cannot be carried, in words that follow "it".
type obstacle struct{ reason, detail string }

func (o obstacle) Error() string {
	if o.detail == "" {
		return o.reason
	}
	return o.reason + ": " + o.detail
}

// reconsider looks at the routes as they are now.
func (s *Session) reconsider() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.follow()
}

func (s *Session) follow() {
	table, node := s.set.Routes.Get(), s.link.Node
	service, routed := table.Services[s.listener.Service]
	next, run := stay, service.HeldBy(node.Name)
	if s.over {
		return
	}
	switch onPrimary := node.Name == service.Primary; {
	case !routed:
		s.end(wire.Fatal(wire.SessionEnded, "terminating connection, since the proxy no longer serves %s", s.listener.Service))
	case onPrimary && service.Revoked, s.link.Epoch != 0 && s.link.Epoch != service.Epoch:
		s.drop(fmt.Sprintf("%s is no longer the primary of %s", node.Name, s.listener.Service))
		next = hold
	case run != 0:
		next, s.run = hold, run
	case !s.listener.Replica || s.track.Lost():
	case onPrimary && time.Since(s.placed) > settleFor && s.standbyFor(table, s.listener.MaxLag.Std()/2) != nil:
		next = prefer
	case onPrimary, service.Readable(node.Name, s.listener.MaxLag.Std()):
	case time.Since(s.placed) > avoidFor && s.destination(table) != nil:
		next = leave
	}
	if next == stay && !s.held {
		s.run = 0
	}
	if next != s.order {
		s.order = next
		s.alert()
	}
}

// drop closes the link, and so ends the session unless it is held.
func (s *Session) drop(why string) {
	if s.dropped == "" {
		s.dropped = why
		s.link.Abort()
	}
}

func (s *Session) wantsRest() bool {
	return !s.track.Lost() && (s.order != stay || s.examination != nil)
}

// alert has both goroutines look again.
func (s *Session) alert() {
	if s.attention.Store(s.wantsRest() || s.paused); s.attention.Load() {
		s.link.Poke()
	}
	s.gate.Raise()
}

// attend does what the order and an examination ask, if the session is between transactions.
func (s *Session) attend(out *wire.Outbox) error {
	if s.state == nil {
		if err := s.pause(out); err != nil || s.state == nil {
			return err
		}
	}
	s.mu.Lock()
	if s.examination != nil {
		s.examination.answer <- s.state.obstacle.reason
		s.examination = nil
	}
	order, run, first := s.order, s.run, s.order != stay && !s.held
	s.held = s.held || first
	s.mu.Unlock()
	if first {
		s.set.tally(run, func(t *api.SessionTally) { t.Held++ })
	}
	switch stuck := s.state.obstacle.reason != ""; {
	case order == leave && stuck:
		return s.state.obstacle
	case order != stay && !stuck && s.listener.Replica && (order != hold || first):
		// It has a backend that works, so if no other is to be had it stays.
		ctx, cancel := context.WithTimeout(s.ctx, movePatience)
		defer cancel()
		if s.destination(s.set.Routes.Get()) != nil && s.move(ctx, out) == nil || order == hold {
			return nil
		}
	case order == hold:
		return nil
	}
	s.resume(s.link)
	return nil
}

// pause reads the session's state, and lets no request pass until resume.
func (s *Session) pause(out *wire.Outbox) (err error) {
	s.mu.Lock()
	if !s.wantsRest() || !s.track.Idle() || s.sending || s.dropped != "" {
		s.mu.Unlock()
		return nil
	}
	s.paused = true
	occasion := fmt.Sprint("run ", s.run)
	if s.run == 0 {
		occasion = time.Now().Truncate(time.Second).String()
	}
	s.mu.Unlock()
	if s.state, err = s.capture(occasion); err != nil {
		return err
	}
	out.Add(s.link.Unsolicited())
	return nil
}

// holdIfFresh reports whether a session whose backend is lost can go on with another. One that has not been used has no state.
func (s *Session) holdIfFresh() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state == nil && s.track.Fresh() && s.order == hold {
		s.paused, s.state = true, &state{obstacle: s.standingObstacle()}
	}
	s.held = s.state != nil
	return s.held
}

// carry gives a held session a new backend, whenever there is a node for it. Only a request that waits sets a limit.
func (s *Session) carry(out *wire.Outbox) error {
	if s.link.Abort(); s.state.obstacle.reason != "" {
		return s.state.obstacle
	} else if out.Flush(s.client.Conn) != nil {
		return errTorn
	}
	return s.move(s.ctx, out)
}

func (s *Session) move(ctx context.Context, out *wire.Outbox) error {
	for {
		link, err := s.open(ctx)
		if ctx.Err() != nil && err != nil {
			return err
		} else if err != nil {
			return obstacle{"could not log in again", err.Error()}
		}
		if err = s.restore(ctx, link); err == nil {
			old := s.link
			out.Add(changes(old.Parameters, link.Parameters))
			s.resume(link)
			old.Quit()
			old.Node.Sessions.Add(-1)
			return nil
		}
		link.Quit()
		link.Node.Sessions.Add(-1)
		if _, refused := errors.AsType[backend.Refusal](err); refused {
			return obstacle{"has state that could not be put back", err.Error()}
		}
		watch.Sleep(ctx, 100*time.Millisecond, nil)
	}
}

// resume lets requests pass again, to a new link or the old one.
func (s *Session) resume(link *backend.Conn) {
	s.mu.Lock()
	run, held, moved := s.run, s.held, link != s.link
	if s.placed = time.Now(); moved {
		link.Unsolicited()
		s.attach(link)
	}
	s.state, s.paused, s.held, s.run, s.order = nil, false, false, 0, stay
	s.follow()
	if s.alert(); s.ctx.Err() != nil {
		link.Abort()
	}
	s.mu.Unlock()
	if held {
		s.set.tally(run, func(t *api.SessionTally) { t.Carried++ })
	}
	if moved {
		s.set.count(s.listener.Service, metrics.SessionCarried)
	}
}
