package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/platform/metrics"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/proxy/backend"
	"github.com/failoverd/failoverd/internal/proxy/login"
	"github.com/failoverd/failoverd/internal/proxy/routing"
	"github.com/failoverd/failoverd/internal/proxy/track"
	"github.com/failoverd/failoverd/internal/proxy/wire"
)

// linger is how long a client has to read its last message.
const linger = time.Second

// finish tells the client why its session has ended, and what became of a COMMIT that was in flight.
func (s *Session) finish(cause error, out *wire.Outbox) {
	cause = cmp.Or(context.Cause(s.ctx), cause)
	s.mu.Lock()
	s.over = true
	loss, run, dropped, standing := s.track.Loss(), s.run, s.dropped, s.standingObstacle()
	s.link.Abort()
	s.mu.Unlock()
	s.gate.Raise()
	s.link.Node.Sessions.Add(-1)
	defer s.hangUp()
	if errors.Is(cause, login.ErrGone) {
		s.settle(func(*api.SessionTally) {})
		return
	}
	if s.client.Replication {
		loss = track.Loss{}
	}
	reason, ended := s.explain(cause, run, dropped, standing)
	s.settle(func(t *api.SessionTally) { t.Ended[reason]++ })
	s.set.count(s.listener.Service, metrics.SessionEnded)
	s.set.Log.Debug("a session has ended", "client", s.client.Conn.RemoteAddr(), "because", ended)
	if errors.Is(cause, errTorn) {
		return
	}

	outcome, why := s.outcome(loss)
	if outcome == api.Committed {
		s.set.count(s.listener.Service, metrics.CommitConfirmed)
		out.Add(loss.Success)
		if outcome, why = s.outcome(track.Loss{Fate: loss.Behind}); outcome == "" && out.Flush(s.client.Conn) == nil {
			// Some drivers would take an error that came at once for the COMMIT's.
			watch.Sleep(s.ctx, linger, s.spoke)
		}
	} else if outcome == api.NotCommitted && loss.Behind == track.Unknowable {
		outcome, why = api.CommitUnknown, "the COMMIT did not happen, but statements that were sent behind it may have"
	}
	switch outcome {
	case api.NotCommitted:
		s.set.count(s.listener.Service, metrics.CommitDenied)
		ended = wire.Fatal(wire.RolledBack, "the transaction was not committed, and can be tried again; %v", ended)
	case api.CommitUnknown:
		s.set.count(s.listener.Service, metrics.CommitUnknown)
		ended = wire.Fatal(wire.OutcomeUnknown, "the transaction may or may not have committed: %s; %v", why, ended)
	}
	if out.Add(ended.Encoded); outcome != "" {
		// Without this, libpq gives its caller the closed connection's error, which has no code.
		out.Add(wire.Ready)
	}
	_ = s.client.Conn.SetWriteDeadline(time.Now().Add(linger))
	_ = out.Flush(s.client.Conn)
}

// settle counts the session in its run for the last time.
func (s *Session) settle(change func(*api.SessionTally)) {
	s.mu.Lock()
	run := s.run
	s.mu.Unlock()
	s.set.tally(run, change)
	s.mu.Lock()
	s.run = 0
	s.mu.Unlock()
	s.set.News.Raise()
}

// hangUp leaves the requests' goroutine a moment to see the client close its end.
func (s *Session) hangUp() {
	if half, ok := s.client.Conn.(interface{ CloseWrite() error }); ok && s.ctx.Err() == nil {
		_ = half.CloseWrite()
	}
	_ = s.client.Conn.SetReadDeadline(time.Now().Add(linger))
}

// explain gives the reason for a run's tally, and the error for the client. Frameworks know a lost connection by its first words.
func (s *Session) explain(cause error, run model.RunID, dropped string, standing obstacle) (reason string, ended *wire.Error) {
	stuck, isStuck := errors.AsType[obstacle](cause)
	said, wasSaid := errors.AsType[*wire.Error](cause)
	switch {
	case isStuck:
	case wasSaid && (run == 0 || wire.CodeOf(cause) != wire.SessionEnded):
		return "got an error", said
	case run != 0:
		stuck = cmp.Or(standing, obstacle{reason: "was still in a transaction"})
	default:
		lost := fmt.Sprintf("the connection to %s was lost", describe(s.link.Node.Name, s.set.Routes.Get().Services[s.listener.Service]))
		return "", wire.Fatal(wire.SessionEnded, "terminating connection, since %s", cmp.Or(dropped, lost))
	}
	return stuck.reason, wire.Fatal(wire.SessionEnded,
		"terminating connection: the session was not carried off %s, since it %v", s.link.Node.Name, stuck)
}

// outcome is empty if nothing was being committed.
func (s *Session) outcome(loss track.Loss) (_ api.CommitOutcome, whyUnknown string) {
	switch {
	case loss.Fate == track.NothingAtStake, s.listener.Replica:
		return "", ""
	case loss.Fate == track.Doomed:
		return api.NotCommitted, ""
	case loss.Fate == track.Answered:
		return api.Committed, ""
	case loss.Fate == track.Unknowable:
		return api.CommitUnknown, "the proxy had not learnt its id"
	}
	life := s.link.Life
	question := api.CommitQuestion{
		SystemID: life.SystemID, XID: loss.XID, Started: life.Started, Flushed: wal.Position{Timeline: life.Flushed.Timeline, LSN: loss.Flushed},
		PID: s.link.Key.ProcessID, Client: s.client.Who, Secret: s.login.Secret,
	}
	ctx, cancel := context.WithTimeout(s.ctx, s.hold())
	defer cancel()
	var answer api.CommitAnswer
	if err := s.untilServed(ctx, func(ctx context.Context, service routing.Service, node *backend.Node) (err error) {
		question.Epoch = service.Epoch
		answer, err = backend.Ask[api.CommitAnswer](ctx, node, api.RouteNodeCommit, question)
		return err
	}); err != nil {
		return api.CommitUnknown, err.Error()
	} else if answer.Outcome != api.Committed && answer.Outcome != api.NotCommitted {
		return api.CommitUnknown, answer.Why
	}
	return answer.Outcome, ""
}
