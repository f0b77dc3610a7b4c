package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/guard"
	"github.com/failoverd/failoverd/internal/pgsession"
	"github.com/failoverd/failoverd/internal/wal"
)

// tendPrimary looks after a holder whose guard runs.
func (s *supervisor) tendPrimary(ctx context.Context, p pass) error {
	s.tenure.setFit(p.Epoch)
	p.found.SystemID = p.SystemID
	armed := p.guarded.Grant.Epoch == p.Epoch
	if armed {
		p.found.Terms = p.guarded.Grant.Terms
	}
	asked := s.tenure.stamp()
	observed, err := s.database.observe(ctx)
	if pgsession.Full(err) {
		s.tenure.setStopped(false)
		return errors.Join(s.database.SetLatch(), p.is(api.PhasePrimary, "every connection is in use"))
	} else if err != nil && s.database.Accepting(p.guarded.PostmasterPID) {
		// Clients may be writing although the agent cannot.
		s.tenure.setStopped(false)
		return errors.Join(fmt.Errorf("cannot query PostgreSQL: %w", err), s.database.SetLatch())
	} else if err != nil {
		return p.is(api.PhaseStarting, "PostgreSQL takes no connections yet%s", s.database.complaint())
	}
	p.found.Position = observed.Position
	timeline, allotted := observed.Position.Timeline, p.Lineage.Current()
	switch {
	case observed.InRecovery && s.primary.asked != 0:
		return p.is(api.PhasePromoting, "replaying the rest of the log")
	case observed.InRecovery && timeline < allotted && !p.Established():
		return s.promote(ctx, p, timeline)
	case observed.InRecovery:
		return errors.Join(errors.New("PostgreSQL came up read-only, so the agent stopped it"), s.stopAll(ctx, p.Assignment))
	case timeline != allotted || !armed:
		return errors.Join(fmt.Errorf("PostgreSQL writes on timeline %d without the right to, so the agent stopped it", timeline),
			s.stopAll(ctx, p.Assignment))
	}
	s.tenure.setStopped(false)
	s.tenure.setFlushed(observed.Position, asked)
	if err := s.database.SetLatch(); err != nil {
		return err
	}
	if err := s.heartbeat(ctx, p); err != nil {
		return fmt.Errorf("cannot write: %w", err)
	}
	if err := s.watchStandbys(ctx, p); err != nil {
		return fmt.Errorf("cannot look at its standbys: %w", err)
	}
	_ = p.is(api.PhasePrimary, "")
	// A failover does not wait for the upkeep.
	s.publish(p)
	// A diverged node has a slot too, which holds the log that it will need to rejoin.
	standbys := slices.DeleteFunc(slices.Clone(p.Nodes), func(name config.MemberName) bool { return name == s.name || slices.Contains(p.Cold, name) })
	if err := s.database.upkeep(ctx, p.Assignment, func(ctx context.Context) error {
		if s.database.configured == 0 {
			if err := s.database.session.Install(ctx); err != nil {
				return err
			}
		}
		return s.database.session.KeepSlots(ctx, standbys)
	}); err != nil {
		p.found.Detail = "cannot update its configuration or slots: " + err.Error()
	}
	return nil
}

// promote makes the standby a primary on the timeline that the cluster allotted,
// once the guard has confirmed that the lease's timer is set.
func (s *supervisor) promote(ctx context.Context, p pass, from wal.Timeline) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// Rewound data that takes connections is whole, even if it has never streamed.
	if err := s.rejoiner(p).Done(); err != nil {
		return err
	}
	if err := s.database.ReserveTimeline(from, p.Lineage.Current()); err != nil {
		return err
	}
	_ = p.is(api.PhasePromoting, "replaying the rest of the log")
	return s.tenure.withLease(p.Assignment, func(grant guard.Grant) error {
		if err := s.guard.Arm(ctx, grant); err != nil {
			return err
		}
		if err := s.database.session.Promote(ctx); err != nil {
			return err
		}
		s.primary.asked = guard.Now()
		return nil
	})
}

func (s *supervisor) heartbeat(ctx context.Context, p pass) (err error) {
	now := guard.Now()
	if s.primary.beat != 0 && s.primary.well != 0 && now.Sub(s.primary.beat) < heartbeatEvery-100*time.Millisecond {
		return nil
	}
	// A slow disk is not a failure until it has used the whole budget.
	ctx, cancel := context.WithTimeout(ctx, p.Failover.RestartBudget.Std()+callTimeout)
	defer cancel()
	if err := s.database.session.Heartbeat(ctx, p.Epoch, s.tenure.stamp()); err != nil {
		return err
	}
	s.primary.beat, s.primary.asked = now, 0
	if s.primary.lineage == nil {
		// The start that led here was no failure.
		s.primary.troubled, s.primary.trouble = 0, ""
		s.primary.lineage, err = s.database.Lineage(p.Lineage.Current())
	}
	return err
}
