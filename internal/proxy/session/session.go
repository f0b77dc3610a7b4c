package session

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/metrics"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/proxy/backend"
	"github.com/failoverd/failoverd/internal/proxy/login"
	"github.com/failoverd/failoverd/internal/proxy/track"
	"github.com/failoverd/failoverd/internal/proxy/wire"
)

// Session is one client and its backend. One goroutine forwards requests. Another forwards replies, and does all else that uses
// the backend: only it replaces link.
type Session struct {
	set      *Set
	listener model.Listener
	client   *login.Client
	started  time.Time
	// login is nil until the client has given its proof.
	login *backend.Login
	// ctx ends with the session. Its cause is a [wire.Error] if the client is to hear one.
	ctx context.Context
	end context.CancelCauseFunc
	// attention is set while the replies' goroutine has more to do than to forward.
	attention atomic.Bool
	// gate wakes a request that waits, and spoke tells of one that came too late.
	gate, spoke watch.Signal
	// state is what was read from the backend, while the session is held.
	state *state

	mu     sync.Mutex
	link   *backend.Conn
	placed time.Time
	// application is the link's application_name.
	application string
	track       track.Tracker
	order       order
	// run is the planned run that has yet to carry or end it.
	run model.RunID
	// dropped is why the proxy has closed the link.
	dropped     string
	examination *examination
	// sending is set while requests that track knows of have not all been written.
	sending bool
	// paused lets no request pass, and held says that the state has been read for a move.
	paused, held bool
	// gated is set while a request waits, and withdrawn if the client has cancelled it.
	gated, withdrawn bool
	over             bool
}

// Serve gives a client a session, and returns when that has ended. It may return a [wire.Error] with which to refuse the client.
func (s *Set) Serve(ctx context.Context, client *login.Client, listener model.Listener) error {
	session := &Session{
		set: s, listener: listener, client: client, started: time.Now(), gate: watch.NewSignal(), spoke: watch.NewSignal(),
		track: track.Tracker{ReadOnly: listener.Replica},
	}
	session.ctx, session.end = context.WithCancelCause(ctx)
	defer session.end(nil)
	if err := session.logIn(); err != nil {
		if !errors.Is(err, login.ErrGone) {
			s.count(listener.Service, metrics.ClientRefused)
		}
		return err
	}
	// The key is the proxy's own, so that it outlives a move.
	key := cancelKey{pid: session.link.Key.ProcessID}
	_, _ = rand.Read(key.secret[:])
	s.mu.Lock()
	s.open[key] = session
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.open, key)
	}()
	session.reconsider()
	session.relay(session.greeting(key))
	return nil
}

func (s *Session) logIn() error {
	dequeue, err := s.set.enqueue(s.listener.Service)
	if err != nil {
		return err
	}
	defer dequeue()
	if s.listener.Replica {
		const readOnly = "default_transaction_read_only"
		maps.DeleteFunc(s.client.Parameters, func(name, _ string) bool { return strings.EqualFold(name, readOnly) })
		s.client.Parameters[readOnly] = "on"
	}
	ctx, cancel := context.WithTimeout(s.ctx, s.hold())
	defer cancel()
	link, err := s.open(ctx)
	if err != nil {
		return err
	}
	if s.login.Relayed {
		s.login.Secret.Password = nil
	}
	if s.attach(link); s.client.Replication {
		s.track.LoseTrack()
	}
	return nil
}

func (s *Session) hold() time.Duration { return s.set.Routes.Get().Proxy.Hold.Std() }

// attach needs the lock once the session is open.
func (s *Session) attach(link *backend.Conn) {
	s.link, s.placed, s.dropped, s.application = link, time.Now(), "", link.Parameters["application_name"]
	s.track.Start(link.Life.Flushed.LSN, link.Parameters["standard_conforming_strings"])
	if link.Life.Lent {
		s.track.Lend(link.Life.Flushed.LSN)
	}
}

func (s *Session) greeting(key cancelKey) []byte {
	greeting := wire.Encode(&pgproto3.AuthenticationOk{})
	greeting = append(append(greeting, s.link.Unsolicited()...), changes(nil, s.link.Parameters)...)
	return append(append(greeting, wire.Encode(&pgproto3.BackendKeyData{ProcessID: key.pid, SecretKey: key.secret[:]})...), wire.Ready...)
}

// changes reports the parameters that differ from those that the client has been told.
func changes(told, now map[string]string) (messages []byte) {
	for name, value := range now {
		if before, known := told[name]; !known || before != value {
			messages = append(messages, wire.Encode(&pgproto3.ParameterStatus{Name: name, Value: value})...)
		}
	}
	return messages
}

func (s *Session) relay(greeting []byte) {
	defer context.AfterFunc(s.ctx, func() {
		// A client that does not read must not keep the session.
		_ = s.client.Conn.SetWriteDeadline(time.Now().Add(linger))
		s.mu.Lock()
		defer s.mu.Unlock()
		s.link.Abort()
	})()
	var requests sync.WaitGroup
	defer requests.Wait()
	requests.Go(func() { s.end(s.forwardRequests()) })
	var out wire.Outbox
	out.Add(greeting)
	s.finish(s.forwardReplies(&out), &out)
}

func (s *Session) cancelStatement(ctx context.Context) {
	s.mu.Lock()
	link, waits := s.link, s.gated && s.paused
	// A cancel must not hit a query of the proxy's own.
	running := !s.paused && !s.track.Idle()
	s.withdrawn = waits
	done := s.track.Cancel()
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		done()
	}()
	if waits {
		s.gate.Raise()
	} else if running {
		if err := link.Cancel(ctx); err != nil {
			s.set.Log.Debug("cannot pass a cancel on", "node", link.Node.Name, "error", err)
		}
	}
}
