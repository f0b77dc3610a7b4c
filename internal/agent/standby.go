package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
	"github.com/failoverd/failoverd/internal/peer/lease"
	"github.com/failoverd/failoverd/internal/platform/distance"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
)

// maxMarks bounds the positions that a lagging standby remembers it must reach.
const maxMarks = 256

// standby is what the supervisor remembers of how far a standby has come.
type standby struct {
	heartbeat time.Time
	heard     fencing.Instant
	stream    stream
	catchUp   catchUp
	// caughtUp is by the clock of the holder of caughtUpIn.
	caughtUp   time.Time
	caughtUpIn fencing.Epoch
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
func (s *stream) advance(observed postgres.Observation) bool {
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
func (s *standby) advance(observed postgres.Observation, last lease.Sighting, now fencing.Instant) {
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
	following := s.stream.fits || (s.heard != 0 && now.Sub(s.heard) < 10*heartbeatEvery)
	s.marks = slices.DeleteFunc(s.marks, func(mark lease.Progress) bool {
		has := observed.Streaming && mark.Flushed.Timeline == observed.Position.Timeline &&
			(mark.Flushed.LSN == observed.Replayed || (following && mark.Flushed.LSN <= observed.Position.LSN))
		if has {
			s.reached(mark.FlushedAt, s.epoch)
		}
		return has
	})
}

func (s *standby) reached(at time.Time, epoch fencing.Epoch) {
	if epoch > s.caughtUpIn || (epoch == s.caughtUpIn && at.After(s.caughtUp)) {
		s.caughtUp, s.caughtUpIn = at, epoch
	}
}

func (s *supervisor) startStandby(ctx context.Context, p pass) error {
	s.standby.catchUp.end()
	s.standby = standby{}
	if done, err := s.finishRejoin(ctx, p); !done {
		return err
	}
	control, err := s.inspect(ctx, p)
	switch {
	case err != nil:
		return err
	case s.stoppedByHand(p, control):
		return nil
	case p.SystemID == "" && !p.found.Empty:
		return fmt.Errorf("%s already holds a database, and a service starts only from empty directories: %w", s.database.DataDir, errForeign)
	case p.found.Empty && p.FromBackups && p.SystemID != "":
		return s.stayCold(p)
	case p.found.Empty && !p.Writing:
		return p.is(model.PhaseWaiting, "waiting for a primary to clone")
	case p.found.Empty:
		return s.clone(ctx, p)
	}
	if err := s.database.prepare(ctx, p.Assignment); err != nil {
		return err
	}
	if err := s.database.DropReservations(); err != nil {
		return err
	}
	if err := s.database.start(ctx, s.guard, guard.Grant{Deadline: fencing.Forever}); err != nil {
		return err
	}
	return p.is(model.PhaseStarting, "starting as a standby of %s", p.Holder)
}

func (s *supervisor) tendStandby(ctx context.Context, p pass) (err error) {
	s.database.reclaimEarly(ctx, p)
	observed, queryErr := s.database.observe(ctx)
	if stranded, err := s.leaveIfStranded(ctx, p, observed); stranded {
		return err
	}
	if !observed.Streaming {
		if err := s.endHungCommand(ctx, p); err != nil {
			return err
		}
	}
	if queryErr != nil {
		// It may need the new primary's log to become consistent.
		if err := s.database.repoint(ctx, p); err != nil {
			return err
		} else if s.database.Accepting(p.guarded.PostmasterPID) {
			return p.is(model.PhaseStarting, "the agent cannot query it: %s", pgsession.Brief(queryErr))
		}
		return p.is(model.PhaseStarting, "PostgreSQL takes no connections yet%s", s.database.complaint())
	}
	p.found.SystemID, p.found.Position, p.found.Replayed = p.SystemID, observed.Position, observed.Replayed
	if !observed.InRecovery {
		return errors.Join(errors.New("somebody promoted this standby, so the agent stopped it"), s.stopAll(ctx, p.Assignment))
	}
	s.standby.advance(observed, s.grantor.Last(p.Service), monotonic.Now())
	p.found.Streaming, p.found.CaughtUp, p.found.heard = observed.Streaming, s.standby.caughtUp, s.standby.heard
	p.found.CatchUp = s.catchUp(ctx, p, observed)
	switch upstream := cmp.Or(p.Source, p.Holder); {
	case upstream == s.name:
		if p.found.Settled, err = s.database.session.Settled(ctx); err != nil {
			return err
		}
		// Whatever it replayed before it settled is in the position.
		if observed, err = s.database.observe(ctx); err != nil {
			return err
		}
		p.found.Position, p.found.Replayed = observed.Position, observed.Replayed
		_ = p.is(model.PhaseStandby, "passing the rest of the log on")
	case observed.Streaming:
		_ = p.is(model.PhaseStandby, "streaming from %s", upstream)
	default:
		_ = p.is(model.PhaseStandby, "not streaming from %s%s", upstream, s.database.complaint())
	}
	// A failover does not wait for the upkeep.
	s.publish(p)
	if p.Revoked >= p.Epoch {
		if err := s.clearReplay(ctx, p, observed); err != nil {
			return err
		}
	} else {
		s.raiseLimits(ctx, observed)
	}
	s.database.upkeep(ctx, p,
		// They are left from when it was the primary, and would keep its log and hold back the present one's vacuum.
		duty{"drop the slots of its former standbys", func(ctx context.Context) error { return s.database.session.KeepSlots(ctx, nil) }},
		duty{"drop the slots that the primary has taken over", func(ctx context.Context) error { return s.dropMovedSlots(ctx, p) }})
	return nil
}

// dropMovedSlots removes a former primary's own copy of each logical slot that
// the present one has taken over, since that keeps the slot from being synchronized.
func (s *supervisor) dropMovedSlots(ctx context.Context, p pass) error {
	if !p.found.Streaming || !slices.ContainsFunc(s.database.slots, func(slot model.Slot) bool { return slot.Failover && !slot.Synced }) {
		return nil
	}
	inspectCtx, cancel := distance.WithTimeout(ctx, 2*distance.Farthest)
	defer cancel()
	var moved []string
	for _, slot := range s.inspectNode(inspectCtx, p.Assignment, p.Holder).Slots {
		if slot.Failover {
			moved = append(moved, slot.Name)
		}
	}
	return s.database.session.DropMovedSlots(ctx, moved)
}
