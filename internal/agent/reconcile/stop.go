package reconcile

import (
	"context"
	"fmt"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
)

// drainLimit is how long a primary stays stopped for a switchover of which it
// hears no more. The promotion looks again at where it stopped, so it may go on.
const drainLimit = 30 * time.Second

// StopGently asks for a clean stop. The guard is not told, so it goes on taking renewals.
func (r *Reconciler) StopGently(ctx context.Context, p Pass, why string) error {
	r.Instance.Disconnect()
	if postmaster := p.Guarded.PostmasterPID; !r.stopping && postmaster > 1 {
		if err := r.Instance.Interrupt(postmaster); err != nil {
			return err
		}
	}
	r.stopping = true
	for began := time.Now(); ctx.Err() == nil && r.Guard.Running() && time.Since(began) < 100*time.Millisecond; {
		r.Clock.Sleep(ctx, time.Millisecond, nil)
	}
	return p.Is(model.PhaseStopping, "%s", why)
}

func (r *Reconciler) draining(p Pass) bool {
	if p.Holder != r.Name || p.Draining == 0 {
		return false
	}
	if r.primary.draining != p.Draining {
		r.primary.draining, r.primary.drainBegan = p.Draining, p.Found.Began
	}
	return p.Found.Began.Sub(r.primary.drainBegan) < drainLimit
}

// drain stops a holder and reports where its log ends. That is known as soon as
// the last checkpoint is written, though a silent standby may keep it running.
func (r *Reconciler) drain(ctx context.Context, p Pass) error {
	r.Lease.SetFit(p.Epoch)
	p.Found.SystemID = p.SystemID
	_ = p.Is(model.PhaseStopped, "stopped for a switchover")
	if p.Guarded != nil {
		if err := r.StopGently(ctx, p, "stopping for a switchover"); err != nil {
			return err
		}
	}
	// The file may be read as it is written.
	if control, err := r.Instance.Control(ctx); err == nil && control.Shutdown != 0 {
		p.Found.Shutdown = control.Shutdown
		r.Lease.SetStopped(true)
	}
	return nil
}

// restart is the last order to restart. Stopped is when nothing ran any more.
type restart struct {
	token   string
	stopped fencing.Instant
}

// restarting reports whether PostgreSQL has yet to stop for a restart.
func (r *Reconciler) restarting(p Pass) (pending bool) {
	r.restarts.Update(func(last *restart) bool {
		if pending = last.token != "" && last.stopped == 0; pending && p.Guarded == nil {
			last.stopped, pending, r.mayStart = p.Found.Began, false, true
		}
		return false
	})
	return pending
}

// Restart succeeds once PostgreSQL has restarted for an order, and answers again.
func (r *Reconciler) Restart(ctx context.Context, token string) error {
	r.restarts.Update(func(last *restart) bool {
		if last.token != token {
			*last = restart{token: token}
		}
		return false
	})
	r.Wake.Raise()
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	found, err := r.Findings.Until(ctx, func(f Findings) bool {
		stopped := r.restarts.Get().stopped
		return stopped != 0 && f.Began > stopped && (f.Phase == model.PhasePrimary || f.Phase == model.PhaseStandby)
	})
	if err != nil {
		err = fmt.Errorf("%s is %s: %s", r.Name, found.Phase, found.Detail)
	} else if found.FellBack != "" {
		// The same order comes again when the run is retried.
		r.restarts.Set(restart{})
		err = model.Errorf(model.CodeInvalid, "%s: %s", r.Name, found.FellBack)
	}
	return err
}

// stoppedByHand leaves alone, during a pause, what somebody else has stopped cleanly.
// A caretaker leaves alone whatever it has not stopped itself, since its host may be shutting down.
func (r *Reconciler) stoppedByHand(p Pass, control postgres.Control) bool {
	p.Found.ByHand = !r.mayStart && ((p.Paused && control.Stopped) || r.IsCaretaker)
	if p.Found.ByHand && r.IsCaretaker {
		_ = p.Is(model.PhaseStopped, "it has stopped, and so has its agent")
	} else if p.Found.ByHand {
		_ = p.Is(model.PhaseStopped, "it was stopped during the pause; to start it before that ends: drctl restart %s", p.Service)
	}
	return p.Found.ByHand
}

// AllowStart says that PostgreSQL is stopped by the agent's own doing.
func (r *Reconciler) AllowStart() { r.mayStart = true }

func (r *Reconciler) noteWhoStopped(p Pass) {
	switch p.Found.Phase {
	case model.PhasePrimary, model.PhaseStandby:
		r.mayStart = false
	case model.PhaseStarting, model.PhaseFailed, model.PhaseWaiting, model.PhasePromoting:
	default:
		r.mayStart = !p.Found.ByHand
	}
}
