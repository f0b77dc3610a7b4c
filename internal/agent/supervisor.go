package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/failoverd/failoverd/backup/restore"
	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

const (
	heartbeatEvery = time.Second
	// callTimeout bounds a call to the guard or to PostgreSQL that does no work.
	callTimeout = 5 * time.Second
	// stuckAfter is longer than any pass over a holder that is merely slow.
	stuckAfter = 2 * time.Minute
)

// pace is how long the supervisor rests after a pass that ended in a phase.
var pace = map[model.Phase]time.Duration{
	model.PhasePromoting: 10 * time.Millisecond,
	model.PhaseStopping:  time.Millisecond,
	model.PhaseStarting:  50 * time.Millisecond,
	model.PhasePrimary:   250 * time.Millisecond,
	model.PhaseStandby:   250 * time.Millisecond,
}

// supervisor is the only loop that starts PostgreSQL or talks to it. Each pass
// looks at what is there and takes one step towards the assignment, so it can
// be interrupted anywhere.
type supervisor struct {
	*node
	tenure   *tenure
	reporter *reporter

	database database
	primary  primary
	standby  standby
	// silent is when the guard first failed to answer.
	silent fencing.Instant
	// stopping is set from when the supervisor asks PostgreSQL to stop until that has.
	stopping bool
	// mayStart is set if PostgreSQL is stopped by the supervisor's own doing.
	mayStart  bool
	rejoining rejoining
	custody   custody
	cloning   cloning
	obstacles obstacles
}

// pass is one look at the node.
type pass struct {
	model.Assignment
	found *findings
	// guarded is nil while no guard runs.
	guarded *guard.Status
}

func (p pass) is(phase model.Phase, format string, args ...any) error {
	p.found.Phase, p.found.Detail = phase, fmt.Sprintf(format, args...)
	return nil
}

func (s *supervisor) run(ctx context.Context) {
	defer s.database.disconnect()
	for s.awaitLife(ctx) {
		a := s.assignments.Get()
		p := pass{Assignment: a, found: &findings{Report: model.Report{Epoch: a.Epoch}, began: monotonic.Now()}}
		passCtx, stop := s.untilRoleChanges(ctx, a)
		err := s.step(passCtx, &p)
		interrupted := passCtx.Err() != nil
		stop()
		if ctx.Err() != nil {
			return
		} else if interrupted {
			continue
		}
		if errors.Is(err, errNoLease) {
			_ = p.is(model.PhaseWaiting, "%v", err)
		} else if err != nil {
			_ = p.is(model.PhaseFailed, "%v", err)
		}
		s.publish(p)
		rest, busy := pace[p.found.Phase]
		if !busy {
			rest = 500 * time.Millisecond
		}
		if !watch.Sleep(ctx, rest, s.poke) {
			return
		}
	}
}

// untilRoleChanges interrupts a clone or a hung query that has become pointless.
func (s *supervisor) untilRoleChanges(ctx context.Context, a model.Assignment) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		_, _ = s.assignments.Until(ctx, func(next model.Assignment) bool {
			return next.Epoch != a.Epoch || (a.Holder == s.name && next.Revoked != a.Revoked)
		})
		cancel()
	})
	return ctx, func() { cancel(); watcher.Wait() }
}

func (s *supervisor) publish(p pass) {
	if p.Holder == s.name {
		s.primary.account(p)
		p.found.Sync.Overridden = s.database.unsynced
	} else if p.found.Phase == model.PhaseStandby {
		p.found.well = cmp.Or(s.reporter.findings.Get().well, p.found.began)
	}
	p.found.Warning, p.found.Pending, p.found.Slots = s.database.warning(), s.database.pending, s.database.slots
	p.found.Served = s.database.tls.served
	p.found.Overrides, p.found.fellBack = s.database.overrides(), s.database.fellBack()
	if p.guarded != nil {
		p.found.Unstartable, p.found.Raised = s.database.unstartable, s.database.raised
	}
	s.noteWhoStopped(p)
	if last := s.reporter.findings.Get(); last.Phase != p.found.Phase || (last.Detail != p.found.Detail && last.Phase == model.PhaseFailed) {
		s.log.Info("the node is "+string(p.found.Phase), "epoch", p.Epoch, "detail", p.found.Detail)
	}
	s.reporter.findings.Set(*p.found)
	s.tellArchiver(p)
}

func (s *supervisor) step(ctx context.Context, p *pass) error {
	if s.primary.epoch != p.Epoch {
		if p.Ownership.Adopted > s.primary.epoch {
			// The standbys' earlier positions may be those of another database.
			s.primary.ahead = wal.Position{}
		}
		s.standby.catchUp.end()
		s.primary, s.database.unsynced = primary{epoch: p.Epoch, ahead: s.primary.ahead}, false
	}
	if err := s.askGuard(ctx, p); err != nil {
		return err
	}
	if p.guarded != nil && p.guarded.Grant.Epoch == p.Epoch && p.Epoch > 0 {
		// An agent that restarts takes the lease up before anything that could fail or be slow.
		s.tenure.setFit(p.Epoch)
	}
	if err := s.database.locate(s.dir, p.Database.Nodes[s.name]); err != nil {
		return err
	}
	if handled, err := s.tendCustody(ctx, *p); handled {
		return err
	}
	if p.guarded == nil {
		s.stopping, s.obstacles.raising = false, ""
	}
	switch {
	case p.Holder == s.name && !s.tenure.holds(p.Assignment):
		if err := s.tenure.surrender(ctx, p.Epoch); err != nil {
			return err
		}
		return s.stayStopped(ctx, *p, "epoch %d is revoked", p.Epoch)
	case slices.Contains(p.Diverged, s.name):
		return s.rejoin(ctx, *p)
	case p.guarded != nil && p.guarded.Grant.Epoch != 0 && (p.guarded.Grant.Epoch != p.Epoch || p.Holder != s.name):
		_ = p.is(model.PhaseStarting, "stopping what ran in epoch %d", p.guarded.Grant.Epoch)
		return s.stopAll(ctx, p.Assignment)
	case s.draining(*p):
		return s.drain(ctx, *p)
	case s.restarting(*p):
		return s.stopGently(ctx, *p, "stopping for a restart")
	case s.obstacles.raising != "":
		return s.stopGently(ctx, *p, "restarting with its primary's limits: "+s.obstacles.raising)
	case s.stopping:
		_ = p.is(model.PhaseStopping, "ending a stop that is no longer wanted")
		return s.stopAll(ctx, p.Assignment)
	case p.guarded != nil && p.guarded.Stopping:
		return p.is(model.PhaseStarting, "PostgreSQL is stopping")
	case p.Holder == s.name && p.guarded == nil:
		return s.startPrimary(ctx, *p)
	case p.Holder == s.name:
		return s.tendPrimary(ctx, *p)
	case p.guarded == nil:
		return s.startStandby(ctx, *p)
	default:
		return s.tendStandby(ctx, *p)
	}
}

func (s *supervisor) askGuard(ctx context.Context, p *pass) error {
	callCtx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	status, err := s.guard.Status(callCtx)
	switch {
	case err == nil:
		p.guarded = &status
	case !s.guard.Running():
		s.database.disconnect()
	case s.silent == 0:
		s.silent = p.found.began
		fallthrough
	case monotonic.Now().Sub(s.silent) < 2*callTimeout:
		return fmt.Errorf("the guard does not answer: %w", err)
	default:
		return errors.Join(errors.New("the guard did not answer and was ended"), s.stopAll(ctx, p.Assignment))
	}
	s.silent = 0
	return nil
}

func (s *supervisor) stayStopped(ctx context.Context, p pass, format string, args ...any) error {
	if p.guarded != nil {
		if err := s.stopAll(ctx, p.Assignment); err != nil {
			return err
		}
	}
	control, err := s.inspect(ctx, p)
	if err != nil {
		return err
	}
	p.found.Position.Timeline, p.found.Shutdown = control.Timeline, control.Shutdown
	return p.is(model.PhaseStopped, format, args...)
}

// errForeign marks a data directory that holds some other database.
var errForeign = errors.New("the agent leaves it alone")

// inspect looks at a data directory that has no guard. If that holds the
// service's database, it is stopped and latched afterwards.
func (s *supervisor) inspect(ctx context.Context, p pass) (control postgres.Control, err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*callTimeout)
	defer cancel()
	if s.database.missing != nil {
		return control, s.database.missing
	}
	if empty, err := s.database.Empty(); err != nil {
		return control, cmp.Or(s.database.checkVolumes(), err)
	} else if empty {
		err = s.database.checkVolumes()
		p.found.Empty = err == nil
		return control, err
	}
	p.found.Empty = false
	if _, err := os.Stat(filepath.Join(s.database.DataDir, restore.MarkerFile)); err == nil {
		return control, fmt.Errorf("%s holds a restored copy, whose history is not that of %s: %w", s.database.DataDir, p.Service, errForeign)
	}
	if control, err = s.database.Control(ctx); err != nil {
		return control, err
	}
	p.found.SystemID = control.SystemID
	if p.SystemID == "" {
		return control, nil
	}
	if control.SystemID != p.SystemID {
		return control, fmt.Errorf("%s holds the database %s, but that of %s is %s: %w",
			s.database.DataDir, control.SystemID, p.Service, p.SystemID, errForeign)
	}
	if strays, err := guard.Strays(s.database.DataDir); err != nil {
		return control, err
	} else if len(strays) == 0 {
		return control, s.database.SetLatch()
	}
	if err := s.stopAll(ctx, p.Assignment); err != nil {
		return control, err
	}
	return s.database.Control(ctx)
}
