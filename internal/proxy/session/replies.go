package session

import (
	"errors"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/proxy/backend"
	"github.com/failoverd/failoverd/internal/proxy/login"
	"github.com/failoverd/failoverd/internal/proxy/track"
	"github.com/failoverd/failoverd/internal/proxy/wire"
)

// errTorn is for a client that has got only part of a message, and so could read no other.
var errTorn = errors.New("a message was cut short")

// forwardReplies returns why the session cannot go on.
func (s *Session) forwardReplies(out *wire.Outbox) error {
	for {
		var err error
		if !s.link.HasWhole() {
			if out.Flush(s.client.Conn) != nil {
				return login.ErrGone
			}
			if s.attention.Load() {
				err = s.attend(out)
			}
		}
		if err == nil && (out.Empty() || s.link.HasWhole()) {
			err = s.forwardReply(out)
		}
		if err == nil || errors.Is(err, backend.ErrPoked) {
			continue
		} else if _, final := errors.AsType[obstacle](err); final || s.ctx.Err() != nil || !s.holdIfFresh() {
			return err
		} else if err := s.carry(out); err != nil {
			return err
		}
	}
}

func (s *Session) forwardReply(out *wire.Outbox) error {
	link := s.link
	kind, size, err := link.Await()
	if err != nil {
		return err
	}
	message, err := link.Peek(min(size, link.Size()))
	if err != nil {
		return err
	}
	forward := true
	if track.Matters(kind) {
		if forward, err = s.receive(message, out); err != nil {
			return err
		}
	}
	if forward && len(message) < size {
		if out.Flush(s.client.Conn) != nil || link.Stream(s.client.Conn, size) != nil {
			return errTorn
		}
		return nil
	} else if forward {
		out.Add(message)
	}
	_, err = link.Discard(size)
	return err
}

func (s *Session) receive(message []byte, out *wire.Outbox) (forward bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var instead []byte
	if s.track.MayHideCancel(message[0]) && !s.isDurable() {
		if instead, err = s.track.Doubt(); err != nil {
			return false, err
		}
		out.Add(instead)
	}
	forward, instead, err = s.track.Receive(message)
	if out.Add(instead); message[0] == 'S' {
		s.link.Note(message)
		s.application = s.link.Parameters["application_name"]
	} else if message[0] == 'Z' && s.gated {
		s.gate.Raise()
	}
	return forward, err
}

// isDurable asks whether all that the session has committed has reached the standby. It lets the lock go meanwhile.
func (s *Session) isDurable() bool {
	if s.link.Epoch == 0 {
		return true
	}
	s.mu.Unlock()
	defer s.mu.Lock()
	durable, _ := backend.Ask[bool](s.ctx, s.link.Node, api.RouteNodeDurable, api.DurableQuestion{Epoch: s.link.Epoch})
	return durable
}
