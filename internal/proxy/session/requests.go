package session

import (
	"errors"
	"io"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/proxy/backend"
	"github.com/failoverd/failoverd/internal/proxy/login"
	"github.com/failoverd/failoverd/internal/proxy/track"
	"github.com/failoverd/failoverd/internal/proxy/wire"
)

var (
	errOver      = errors.New("the session is over")
	errWithdrawn = errors.New("the request was cancelled while it waited")
)

// requests is the state of the goroutine that forwards them.
type requests struct {
	*Session
	out wire.Outbox
	// to is the link for what is in out.
	to *backend.Conn
}

// Write drops what a lost backend cannot take. The replies' goroutine sees the loss too, and speaks to the client.
func (r *requests) Write(messages []byte) (int, error) {
	_, _ = r.to.Write(messages)
	return len(messages), nil
}

// forwardRequests returns when the client has gone, or has broken the protocol.
func (s *Session) forwardRequests() error {
	r := &requests{Session: s}
	var err error
	for err == nil {
		if !s.client.HasWhole() {
			r.flush()
		}
		err = r.forward()
	}
	r.flush()
	if wire.CodeOf(err) != "" {
		s.end(err)
	} else if !errors.Is(err, errOver) {
		return login.ErrGone
	}
	// Closing with unread data would reset the connection, and the client could miss its error.
	s.spoke.Raise()
	_, _ = io.Copy(io.Discard, s.client)
	return login.ErrGone
}

func (r *requests) flush() {
	if r.to == nil {
		return
	}
	_ = r.out.Flush(r)
	r.mu.Lock()
	if r.sending = false; r.attention.Load() {
		r.to.Poke()
	}
	r.mu.Unlock()
	r.to = nil
}

func (r *requests) forward() error {
	in := r.client
	kind, size, err := in.Header()
	if err != nil {
		return err
	}
	var message []byte
	whole := size <= in.Size() || (kind == 'Q' || kind == 'P') && size <= track.MaxSQL
	if whole {
		message, err = in.Take(size)
	} else {
		message, err = in.Peek(in.Size())
	}
	if err != nil {
		return err
	}
	sending, err := r.admit(message, whole)
	if errors.Is(err, errWithdrawn) {
		return r.withdraw(kind, whole)
	} else if err != nil {
		return err
	}
	if r.out.Add(sending.Before); sending.Instead != nil {
		r.out.Add(sending.Instead)
	} else if whole {
		r.out.Add(message)
	} else if _ = r.out.Flush(r); in.Stream(r, size) != nil {
		return login.ErrGone
	}
	if r.out.Add(sending.After); kind == 'X' {
		return login.ErrGone
	}
	return nil
}

// admit waits until a message may go to the backend.
func (r *requests) admit(message []byte, whole bool) (track.Sending, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if message[0] == 'X' && r.paused {
		return track.Sending{}, login.ErrGone
	} else if message[0] != 'X' && r.mustWait(message[0]) {
		if err := r.wait(message[0]); err != nil {
			return track.Sending{}, err
		}
	}
	if r.over {
		return track.Sending{}, errOver
	}
	r.sending, r.to = true, r.link
	return r.track.Send(message, whole), nil
}

func (r *requests) mustWait(kind byte) bool {
	return !r.over && (r.paused || r.track.MayBegin(kind) && (r.wantsRest() || r.track.Full()))
}

// wait is called with the lock, and lets it go meanwhile.
func (r *requests) wait(kind byte) error {
	patience := time.NewTimer(r.hold())
	defer patience.Stop()
	defer func() { r.gated, r.withdrawn = false, false }()
	for r.gated = true; r.mustWait(kind) || r.withdrawn; {
		// What is left of a failed COPY, or a lone Flush, is no request.
		if r.withdrawn && strings.IndexByte("QFPBDECS", kind) >= 0 {
			return errWithdrawn
		} else if r.withdrawn {
			r.withdrawn = false
			continue
		}
		r.mu.Unlock()
		r.flush()
		var expired bool
		select {
		case <-r.gate:
		case <-r.ctx.Done():
		case <-patience.C:
			expired = true
		}
		if r.mu.Lock(); r.ctx.Err() != nil {
			return errOver
		} else if expired && r.paused {
			return r.waitedTooLong(nil)
		} else if expired {
			patience.Reset(r.hold())
		}
	}
	return nil
}

// withdraw fails a request that no backend has seen, as PostgreSQL would have.
func (r *requests) withdraw(kind byte, taken bool) error {
	if _, err := r.client.Conn.Write(wire.Failure(wire.Cancelled, "canceling statement due to user request").Encoded); err != nil {
		return err
	}
	for last := kind == 'Q' || kind == 'F' || kind == 'S'; !last || !taken; taken = true {
		next, size, err := r.client.Header()
		if err != nil {
			return err
		} else if _, err := r.client.Discard(size); err != nil {
			return err
		}
		last = last || next == 'S'
	}
	_, err := r.client.Conn.Write(wire.Ready)
	return err
}
