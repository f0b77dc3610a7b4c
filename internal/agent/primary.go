package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
)

// tendPrimary looks after a holder whose guard runs.
func (s *supervisor) tendPrimary(ctx context.Context, p pass) error {
	s.tenure.setFit(p.Epoch)
	p.found.SystemID = p.SystemID
	armed := p.guarded.Grant.Epoch == p.Epoch
	if armed {
		p.found.Terms = p.guarded.Grant.Terms
	}
	s.database.reclaimEarly(ctx, p)
	asked := s.tenure.stamp()
	observed, err := s.database.observe(ctx)
	if err != nil {
		return s.tendUnseen(ctx, p, armed, err)
	}
	p.found.Position = observed.Position
	timeline, allotted := observed.Position.Timeline, p.Lineage.Current()
	switch {
	case observed.InRecovery && s.primary.asked != 0:
		_ = p.is(model.PhasePromoting, "replaying the rest of the log")
		return s.clearReplay(ctx, p, observed)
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
		return s.troubled(ctx, p, "cannot write", err)
	}
	if err := s.watchStandbys(ctx, p); err != nil {
		return s.troubled(ctx, p, "cannot look at its standbys", err)
	}
	s.primary.unseen = 0
	_ = p.is(model.PhasePrimary, "")
	// A failover does not wait for the upkeep.
	s.publish(p)
	// A diverged node has a slot too, which holds the log that it will need to rejoin.
	standbys := slices.DeleteFunc(slices.Clone(p.Nodes), func(name model.MemberName) bool { return name == s.name || slices.Contains(p.Cold, name) })
	s.database.upkeep(ctx, p,
		duty{"keep its standbys' slots", func(ctx context.Context) error { return s.database.session.KeepSlots(ctx, standbys) }},
		duty{"keep failoverd's roles and tables", s.database.session.Install},
		duty{"have its history files archived", func(ctx context.Context) error {
			return s.database.OfferHistories(ctx, s.database.session, p.Lineage)
		}})
	return nil
}

// tendUnseen looks after a holder that the agent could not query.
func (s *supervisor) tendUnseen(ctx context.Context, p pass, armed bool, failure error) error {
	d := &s.database
	if !d.Accepting(p.guarded.PostmasterPID) {
		return p.is(model.PhaseStarting, "PostgreSQL takes no connections yet%s", d.complaint())
	}
	// Clients may be writing although the agent cannot.
	s.tenure.setStopped(false)
	if err := errors.Join(d.SetLatch(), d.repoint(ctx, p)); err != nil {
		return err
	}
	if armed && s.primary.hasWritten(p) {
		return s.troubled(ctx, p, "cannot query PostgreSQL", failure)
	}
	failure = fmt.Errorf("cannot query PostgreSQL: %w", failure)
	if s.primary.unseen = cmp.Or(s.primary.unseen, p.found.began); !armed && p.found.began.Sub(s.primary.unseen) > callTimeout {
		// Its promotion needs a session, and a start ends whatever has taken them all.
		s.primary.unseen = 0
		return errors.Join(failure, s.stopAll(ctx, p.Assignment))
	}
	return failure
}

// troubled judges an error of the agent's session with a primary. Only a failure of the server spends its restart budget.
func (s *supervisor) troubled(ctx context.Context, p pass, what string, failure error) error {
	if !s.primary.hasWritten(p) || !s.database.ownTrouble(ctx, failure) {
		return fmt.Errorf("%s: %w", what, failure)
	}
	trouble := what + ": " + pgsession.Brief(failure)
	// The probes may meet the same, and they take a lease to give up.
	if s.primary.unseen = cmp.Or(s.primary.unseen, p.found.began); monotonic.Now().Sub(s.primary.unseen) > p.Failover.Lease.Std()/4 {
		p.found.SessionTrouble = trouble
	}
	if pgsession.Full(failure) {
		return p.is(model.PhasePrimary, "every connection is in use")
	}
	return p.is(model.PhasePrimary, "")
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
	_ = p.is(model.PhasePromoting, "replaying the rest of the log")
	return s.tenure.withLease(p.Assignment, func(grant guard.Grant) error {
		if err := s.guard.Arm(ctx, grant); err != nil {
			return err
		}
		if err := s.database.session.Promote(ctx); err != nil {
			return err
		}
		s.primary.asked = monotonic.Now()
		return nil
	})
}

func (s *supervisor) heartbeat(ctx context.Context, p pass) (err error) {
	now := monotonic.Now()
	if s.primary.beat != 0 && s.primary.well != 0 && now.Sub(s.primary.beat) < heartbeatEvery-100*time.Millisecond {
		return nil
	}
	// A slow disk is not a failure until it has used the whole budget.
	ctx, cancel := context.WithTimeout(ctx, p.Failover.RestartBudget.Std()+callTimeout)
	defer cancel()
	trouble, err := s.database.session.Heartbeat(ctx, p.Epoch, s.tenure.stamp())
	if err != nil {
		return err
	}
	// Only what lasts for two beats is worth a warning.
	if s.database.beatTrouble = ""; s.primary.missedBeat {
		s.database.beatTrouble = trouble
	}
	s.primary.missedBeat = trouble != ""
	s.primary.beat, s.primary.asked = now, 0
	if s.primary.lineage == nil {
		// The start that led here was no failure.
		s.primary.troubled, s.primary.trouble = 0, ""
		s.primary.lineage, err = s.database.Lineage(p.Lineage.Current())
	}
	return err
}
