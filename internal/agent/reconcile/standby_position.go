package reconcile

import (
	"slices"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
	"github.com/failoverd/failoverd/internal/peer/lease"
)

// maxMarks bounds the positions that a lagging standby remembers it must reach.
const maxMarks = 256

// standby is what the reconciler remembers of how far a standby has come.
type standby struct {
	heartbeat time.Time
	heard     fencing.Instant
	stream    stream
	// caughtUp is by the clock of the holder of caughtUpIn.
	caughtUp   time.Time
	caughtUpIn fencing.Epoch
	// readable is what caughtUp would be if only replayed commits counted.
	readable time.Time
	// marks are the holder's positions in epoch that the standby has yet to receive.
	marks []lease.Progress
	epoch fencing.Epoch
}

// stream is one connection to the upstream. It shows that a primary lives when its heartbeats cannot be written or replayed.
type stream struct {
	receiver        int
	first, received wal.LSN
	// fits is set once log that came by it has been replayed, so the two logs are one.
	fits bool
}

// advance reports whether more of a log that fits has arrived.
func (s *stream) advance(observed admin.Observation) bool {
	at, before := observed.Position.LSN, s.received
	if observed.Receiver != s.receiver {
		*s = stream{receiver: observed.Receiver, first: at}
	}
	s.received, s.fits = at, observed.Streaming && observed.Replayed > s.first
	return s.fits && at > before
}

// advance works out up to when the standby has every commit. Its replayed
// heartbeats say so, and so do the positions that come with renewals, which
// also count what is received but not yet replayed.
func (s *standby) advance(observed admin.Observation, last lease.Sighting, now fencing.Instant) {
	if stamp := observed.Heartbeat.Stamp; !stamp.IsZero() && !stamp.Equal(s.heartbeat) {
		if !s.heartbeat.IsZero() {
			s.heard = now
		}
		s.heartbeat = stamp
		s.reached(stamp, observed.Heartbeat.Epoch)
	}
	if s.stream.advance(observed) {
		s.heard = now
	}
	if last.Epoch != s.epoch {
		s.epoch, s.marks = last.Epoch, nil
	}
	if n := len(s.marks); !last.FlushedAt.IsZero() && (n == 0 || last.FlushedAt.After(s.marks[n-1].FlushedAt)) {
		s.marks = append(s.marks[:min(n, maxMarks-1)], last.Progress)
	}
	// An offset alone proves nothing of a standby that has another log than the primary's.
	following := s.stream.fits || (s.heard != 0 && now.Sub(s.heard) < 10*HeartbeatEvery)
	s.marks = slices.DeleteFunc(s.marks, func(mark lease.Progress) bool {
		has := observed.Streaming && mark.Flushed.Timeline == observed.Position.Timeline &&
			(mark.Flushed.LSN == observed.Replayed || (following && mark.Flushed.LSN <= observed.Position.LSN))
		if has {
			s.reached(mark.FlushedAt, s.epoch)
		}
		return has
	})
	if observed.Replayed >= observed.Position.LSN {
		s.readable = s.caughtUp
	} else if s.heartbeat.After(s.readable) {
		s.readable = s.heartbeat
	}
}

func (s *standby) reached(at time.Time, epoch fencing.Epoch) {
	if epoch > s.caughtUpIn || (epoch == s.caughtUpIn && at.After(s.caughtUp)) {
		s.caughtUp, s.caughtUpIn = at, epoch
	}
}
