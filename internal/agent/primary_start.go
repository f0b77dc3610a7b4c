package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/platform/distance"
)

// standbyPatience is how long a holder waits to compare its data with a standby that is starting.
const standbyPatience = 5 * time.Second

var errStandbyStarting = errors.New("waiting to compare its data with a standby that is starting")

// startPrimary starts a holder's stopped database, if its data is all there.
func (s *supervisor) startPrimary(ctx context.Context, p pass) error {
	// With no guard, the next start is under these terms.
	p.found.Terms = p.Terms.Version
	if err := s.takeRestored(ctx, p); err != nil {
		return err
	}
	control, err := s.inspect(ctx, p)
	s.tenure.setStopped(true)
	if p.SystemID == "" {
		return s.initialize(ctx, p, err)
	}
	if err != nil && !errors.Is(err, errForeign) {
		return err
	} else if err != nil {
		p.found.Unfit = err.Error()
	} else if p.found.Unfit, err = s.flaw(ctx, p, control); errors.Is(err, errStandbyStarting) {
		return p.is(model.PhaseStarting, "%v", err)
	} else if err != nil {
		return err
	}
	if p.found.Unfit != "" {
		// Letting the lease run out fences the node even if its agent is then lost.
		s.tenure.setFit(0)
		return errors.New(p.found.Unfit)
	}
	s.tenure.setFit(p.Epoch)
	if s.stoppedByHand(p, control) {
		return nil
	}
	if err := s.database.prepare(ctx, p.Assignment); err != nil {
		return err
	}
	_ = p.is(model.PhaseStarting, "starting as the primary")
	return s.tenure.withLease(p.Assignment, func(grant guard.Grant) error {
		s.primary.asked = 0
		if control.Timeline < p.Lineage.Current() {
			// It starts as a standby, and is promoted from there.
			if err := s.database.ForgetTimeline(p.Lineage.Current()); err != nil {
				return err
			}
		} else if err := s.database.ClearLatch(); err != nil {
			return err
		}
		// After a failure the next pass sets the latch again, unless a guard runs after all.
		return s.database.start(ctx, s.guard, grant, s.obstacles.startArgs(p)...)
	})
}

func (s *supervisor) initialize(ctx context.Context, p pass, inspectErr error) error {
	switch {
	case inspectErr != nil:
		return inspectErr
	case !p.found.Empty:
		return p.is(model.PhaseWaiting, "waiting for the cluster to record the new database")
	}
	_ = p.is(model.PhaseInitializing, "running initdb")
	s.publish(p)
	if err := s.database.Init(ctx); err != nil {
		return err
	}
	s.wake()
	return nil
}

// flaw says why a holder's data must not be started, or nothing.
func (s *supervisor) flaw(ctx context.Context, p pass, control postgres.Control) (string, error) {
	switch current := p.Lineage.Current(); {
	case s.halfRewound():
		return "its data is partly rewound", nil
	case p.found.Empty:
		return fmt.Sprintf("its data directory %s is empty", s.database.DataDir), nil
	case control.Timeline > current || (control.Timeline < current && p.Established()) ||
		!p.Lineage.Contains(wal.Position{Timeline: control.Timeline}):
		return fmt.Sprintf("its data is on timeline %d, but the service is on %d", control.Timeline, current), nil
	}
	if starting, epoch := s.askStandbys(ctx, p); epoch > p.Epoch {
		return fmt.Sprintf("a standby is in epoch %d, so the servers that give it epoch %d are out of date", epoch, p.Epoch), nil
	} else if !starting {
		s.primary.waited = 0
	} else if s.primary.waited = cmp.Or(s.primary.waited, p.found.began); p.found.began.Sub(s.primary.waited) < standbyPatience {
		s.tenure.setFit(p.Epoch)
		return "", errStandbyStarting
	}
	ahead := s.primary.ahead
	if ahead.Timeline != control.Timeline {
		return "", nil
	}
	if check := (reach{control, ahead.LSN}); check != s.primary.reach {
		reaches, err := s.database.Reaches(ctx, control, ahead.LSN)
		if err != nil {
			return "", err
		}
		s.primary.reach, s.primary.reaches = check, reaches
	}
	if !s.primary.reaches {
		return fmt.Sprintf("its data is older than a standby's, which has reached %s", ahead), nil
	}
	return "", nil
}

// reach is the question whether a data directory's log extends to an offset.
type reach struct {
	control postgres.Control
	end     wal.LSN
}

// askStandbys learns how far the standbys that answer have replayed. A holder
// with less was put back from a snapshot, or has lost what its disk had confirmed.
func (s *supervisor) askStandbys(ctx context.Context, p pass) (starting bool, epoch fencing.Epoch) {
	ctx, cancel := distance.WithTimeout(ctx, time.Second)
	defer cancel()
	reports := make([]model.Report, len(p.Terms.Standbys))
	var calls sync.WaitGroup
	for i, name := range p.Terms.Standbys {
		calls.Go(func() { reports[i] = s.inspectNode(ctx, p.Assignment, name) })
	}
	calls.Wait()
	for _, report := range reports {
		replayed := wal.Position{Timeline: report.Position.Timeline, LSN: report.Replayed}
		if report.Phase == model.PhaseStandby && replayed.Timeline == p.Lineage.Current() && replayed.Compare(s.primary.ahead) > 0 {
			s.primary.ahead = replayed
		}
		starting, epoch = starting || report.Phase == model.PhaseStarting, max(epoch, report.Epoch)
	}
	return starting, epoch
}
