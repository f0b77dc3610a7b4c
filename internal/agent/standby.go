package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/distance"
	"github.com/failoverd/failoverd/internal/guard"
	"github.com/failoverd/failoverd/internal/lease"
	"github.com/failoverd/failoverd/internal/postgres"
)

// maxMarks bounds the positions that a lagging standby remembers it must reach.
const maxMarks = 256

// standby is what the supervisor remembers of how far a standby has come.
type standby struct {
	heartbeat time.Time
	heard     fencing.Instant
	// caughtUp is by the clock of the holder of caughtUpIn.
	caughtUp   time.Time
	caughtUpIn fencing.Epoch
	// marks are the holder's positions in epoch that the standby has yet to receive.
	marks []lease.Progress
	epoch fencing.Epoch
}

// advance works out up to when the standby has every commit. Its replayed
// heartbeats say so, and so do the positions that come with renewals, which
// also count what is received but not yet replayed.
func (s *standby) advance(observed postgres.Observation, last lease.Sighting, now fencing.Instant) {
	if !observed.Heartbeat.Equal(s.heartbeat) {
		if !s.heartbeat.IsZero() {
			s.heard = now
		}
		s.heartbeat = observed.Heartbeat
	}
	if last.Epoch != s.epoch {
		s.epoch, s.marks = last.Epoch, nil
	}
	if n := len(s.marks); !last.FlushedAt.IsZero() && (n == 0 || last.FlushedAt.After(s.marks[n-1].FlushedAt)) {
		s.marks = append(s.marks[:min(n, maxMarks-1)], last.Progress)
	}
	s.reached(s.heartbeat, observed.HeartbeatEpoch)
	// An offset alone proves nothing of a standby that has another log than the primary's.
	following := s.heard != 0 && now.Sub(s.heard) < 10*heartbeatEvery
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
		return p.is(api.PhaseWaiting, "waiting for a primary to clone")
	case p.found.Empty:
		_ = p.is(api.PhaseCloning, "copying %s", p.Holder)
		s.publish(p)
		if err := s.database.Clone(ctx, s.database.upstream(p.Assignment)); err != nil {
			return err
		}
		p.found.Empty = false
		return p.is(api.PhaseStarting, "cloned %s", p.Holder)
	}
	if err := s.database.resting(); err != nil {
		return err
	}
	if _, err := s.database.configure(ctx, p.Assignment); err != nil {
		return err
	}
	if err := s.database.DropReservations(); err != nil {
		return err
	}
	if err := s.database.start(ctx, s.guard, guard.Grant{Deadline: fencing.Forever}); err != nil {
		return err
	}
	return p.is(api.PhaseStarting, "starting as a standby of %s", p.Holder)
}

func (s *supervisor) tendStandby(ctx context.Context, p pass) error {
	observed, err := s.database.observe(ctx)
	if stranded, err := s.leaveIfStranded(ctx, p, observed); stranded {
		return err
	}
	if err != nil {
		// It may need the new primary's log to become consistent.
		if s.database.configured != p.Version {
			if err := s.database.repoint(ctx, p.Assignment, p.guarded.PostmasterPID); err != nil {
				return err
			}
		}
		return p.is(api.PhaseStarting, "PostgreSQL takes no connections yet%s", s.database.complaint())
	}
	p.found.SystemID, p.found.Position, p.found.Replayed = p.SystemID, observed.Position, observed.Replayed
	if !observed.InRecovery {
		return errors.Join(errors.New("somebody promoted this standby, so the agent stopped it"), s.stopAll(ctx, p.Assignment))
	}
	s.standby.advance(observed, s.grantor.Last(p.Service), guard.Now())
	p.found.Streaming, p.found.CaughtUp, p.found.heard = observed.Streaming, s.standby.caughtUp, s.standby.heard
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
		_ = p.is(api.PhaseStandby, "passing the rest of the log on")
	case observed.Streaming:
		_ = p.is(api.PhaseStandby, "streaming from %s", upstream)
	default:
		_ = p.is(api.PhaseStandby, "not streaming from %s%s", upstream, s.database.complaint())
	}
	// A failover does not wait for the upkeep.
	s.publish(p)
	if err := s.database.upkeep(ctx, p.Assignment, func(ctx context.Context) error { return s.dropMovedSlots(ctx, p) }); err != nil {
		p.found.Detail += "; cannot update its configuration: " + err.Error()
	}
	return nil
}

// dropMovedSlots removes a former primary's own copy of each logical slot that
// the present one has taken over, since that keeps the slot from being synchronized.
func (s *supervisor) dropMovedSlots(ctx context.Context, p pass) error {
	if !p.found.Streaming || !slices.ContainsFunc(s.database.slots, func(slot api.Slot) bool { return slot.Failover && !slot.Synced }) {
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
