package agent

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// drainLimit is how long a primary stays stopped for a switchover of which it
// hears no more. The promotion looks again at where it stopped, so it may go on.
const drainLimit = 30 * time.Second

// stopGently asks for a clean stop. The guard is not told, so it goes on taking renewals.
func (s *supervisor) stopGently(ctx context.Context, p pass, why string) error {
	s.database.disconnect()
	if postmaster := p.guarded.PostmasterPID; !s.stopping && postmaster > 1 {
		if err := syscall.Kill(postmaster, syscall.SIGINT); err != nil && !errors.Is(err, syscall.ESRCH) {
			return err
		}
	}
	s.stopping = true
	for began := time.Now(); s.guard.Running() && time.Since(began) < 100*time.Millisecond; {
		watch.Sleep(ctx, time.Millisecond, nil)
	}
	return p.is(model.PhaseStopping, "%s", why)
}

func (s *supervisor) draining(p pass) bool {
	if p.Holder != s.name || p.Draining == 0 {
		return false
	}
	if s.primary.draining != p.Draining {
		s.primary.draining, s.primary.drainBegan = p.Draining, p.found.began
	}
	return p.found.began.Sub(s.primary.drainBegan) < drainLimit
}

// drain stops a holder and reports where its log ends. That is known as soon as
// the last checkpoint is written, though a silent standby may keep it running.
func (s *supervisor) drain(ctx context.Context, p pass) error {
	s.tenure.setFit(p.Epoch)
	p.found.SystemID = p.SystemID
	_ = p.is(model.PhaseStopped, "stopped for a switchover")
	if p.guarded != nil {
		if err := s.stopGently(ctx, p, "stopping for a switchover"); err != nil {
			return err
		}
	}
	// The file may be read as it is written.
	if control, err := s.database.Control(ctx); err == nil && control.Shutdown != 0 {
		p.found.Shutdown = control.Shutdown
		s.tenure.setStopped(true)
	}
	return nil
}

// restart is the last order to restart. Stopped is when nothing ran any more.
type restart struct {
	token   string
	stopped fencing.Instant
}

// restarting reports whether PostgreSQL has yet to stop for a restart.
func (s *supervisor) restarting(p pass) (pending bool) {
	s.restarts.Update(func(r *restart) bool {
		if pending = r.token != "" && r.stopped == 0; pending && p.guarded == nil {
			r.stopped, pending, s.mayStart = p.found.began, false, true
		}
		return false
	})
	return pending
}

// restart succeeds once PostgreSQL has restarted for an order, and answers again.
func (r *reporter) restart(ctx context.Context, request api.Request[api.RestartOrder]) (api.Empty, error) {
	r.restarts.Update(func(last *restart) bool {
		if last.token != request.Body.Token {
			*last = restart{token: request.Body.Token}
		}
		return false
	})
	r.wake()
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	found, err := r.findings.Until(ctx, func(f findings) bool {
		stopped := r.restarts.Get().stopped
		return stopped != 0 && f.began > stopped && (f.Phase == model.PhasePrimary || f.Phase == model.PhaseStandby)
	})
	if err != nil {
		err = fmt.Errorf("%s is %s: %s", r.name, found.Phase, found.Detail)
	} else if found.fellBack != "" {
		// The same order comes again when the run is retried.
		r.restarts.Set(restart{})
		err = model.Errorf(model.CodeInvalid, "%s: %s", r.name, found.fellBack)
	}
	return api.Empty{}, err
}

// stoppedByHand leaves alone, during a pause, what somebody else has stopped cleanly.
// A caretaker leaves alone whatever it has not stopped itself, since its host may be shutting down.
func (s *supervisor) stoppedByHand(p pass, control postgres.Control) bool {
	if p.found.byHand = !s.mayStart && ((p.Paused && control.Stopped) || s.caretaker != nil); p.found.byHand && s.caretaker != nil {
		_ = p.is(model.PhaseStopped, "it has stopped, and so has its agent")
	} else if p.found.byHand {
		_ = p.is(model.PhaseStopped, "it was stopped during the pause; to start it before that ends: drctl restart %s", p.Service)
	}
	return p.found.byHand
}

func (s *supervisor) noteWhoStopped(p pass) {
	switch p.found.Phase {
	case model.PhasePrimary, model.PhaseStandby:
		s.mayStart = false
	case model.PhaseStarting, model.PhaseFailed, model.PhaseWaiting, model.PhasePromoting:
	default:
		s.mayStart = !p.found.byHand
	}
}
