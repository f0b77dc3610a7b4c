package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
)

// runPrimary looks after a holder whose guard runs.
func (r *Reconciler) runPrimary(ctx context.Context, p Pass) error {
	r.Lease.SetFit(p.Epoch)
	p.Found.SystemID = p.SystemID
	armed := p.Guarded.Grant.Epoch == p.Epoch
	if armed {
		p.Found.Terms = p.Guarded.Grant.Terms
	}
	r.Instance.UndoOverrides(ctx, p)
	asked := r.Lease.Stamp()
	observed, err := r.Instance.Observe(ctx)
	if err != nil {
		return r.runUnreachable(ctx, p, armed, err)
	}
	p.Found.Position = observed.Position
	timeline, allotted := observed.Position.Timeline, p.Lineage.Current()
	switch {
	case observed.InRecovery && r.primary.asked != 0:
		_ = p.Is(model.PhasePromoting, "replaying the rest of the log")
		return r.clearReplay(ctx, p, observed)
	case observed.InRecovery && timeline < allotted && !p.Established():
		return r.promote(ctx, p, timeline)
	case observed.InRecovery:
		return errors.Join(errors.New("PostgreSQL came up read-only, so the agent stopped it"), r.Lease.StopAll(ctx, p.Assignment))
	case timeline != allotted || !armed:
		return errors.Join(fmt.Errorf("PostgreSQL writes on timeline %d without the right to, so the agent stopped it", timeline),
			r.Lease.StopAll(ctx, p.Assignment))
	}
	r.Lease.SetStopped(false)
	r.Lease.SetFlushed(observed.Position, asked)
	if err := r.Instance.SetLatch(); err != nil {
		return err
	}
	if err := r.heartbeat(ctx, p); err != nil {
		return r.troubled(ctx, p, "cannot write", err)
	}
	if err := r.watchStandbys(ctx, p); err != nil {
		return r.troubled(ctx, p, "cannot look at its standbys", err)
	}
	r.primary.unreachable = 0
	_ = p.Is(model.PhasePrimary, "")
	// A failover does not wait for the maintenance.
	r.Publish(p)
	r.Instance.Maintain(ctx, p)
	return nil
}

// runUnreachable looks after a holder that the agent could not query.
func (r *Reconciler) runUnreachable(ctx context.Context, p Pass, armed bool, failure error) error {
	d := r.Instance
	if !d.Accepting(p.Guarded.PostmasterPID) {
		return p.Is(model.PhaseStarting, "PostgreSQL takes no connections yet%s", d.LastWords())
	}
	// Clients may be writing although the agent cannot.
	r.Lease.SetStopped(false)
	if err := errors.Join(d.SetLatch(), d.Repoint(ctx, p)); err != nil {
		return err
	}
	if armed && r.primary.hasWritten(p) {
		return r.troubled(ctx, p, "cannot query PostgreSQL", failure)
	}
	failure = fmt.Errorf("cannot query PostgreSQL: %w", failure)
	r.primary.unreachable = cmp.Or(r.primary.unreachable, p.Found.Began)
	if !armed && p.Found.Began.Sub(r.primary.unreachable) > CallTimeout {
		// Its promotion needs a session, and a start ends whatever has taken them all.
		r.primary.unreachable = 0
		return errors.Join(failure, r.Lease.StopAll(ctx, p.Assignment))
	}
	return failure
}

// troubled judges an error of the agent's session with a primary. Only a failure of the server spends its restart budget.
func (r *Reconciler) troubled(ctx context.Context, p Pass, what string, failure error) error {
	if !r.primary.hasWritten(p) || !r.Instance.OwnTrouble(ctx, failure) {
		return fmt.Errorf("%s: %w", what, failure)
	}
	trouble := what + ": " + pgsession.Brief(failure)
	// The probes may meet the same, and they take a lease to give up.
	r.primary.unreachable = cmp.Or(r.primary.unreachable, p.Found.Began)
	if r.Clock.Now().Sub(r.primary.unreachable) > p.Failover.Lease.Std()/4 {
		p.Found.SessionTrouble = trouble
	}
	if pgsession.Full(failure) {
		return p.Is(model.PhasePrimary, "every connection is in use")
	}
	return p.Is(model.PhasePrimary, "")
}

// promote makes the standby a primary on the timeline that the cluster allotted,
// once the guard has confirmed that the lease's timer is set.
func (r *Reconciler) promote(ctx context.Context, p Pass, from wal.Timeline) error {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	// Rewound data that takes connections is whole, even if it has never streamed.
	if err := r.rejoiner(p).Done(); err != nil {
		return err
	}
	if err := r.Instance.ReserveTimeline(from, p.Lineage.Current()); err != nil {
		return err
	}
	_ = p.Is(model.PhasePromoting, "replaying the rest of the log")
	return r.Lease.WithLease(p.Assignment, func(grant guard.Grant) error {
		if err := r.Guard.Arm(ctx, grant); err != nil {
			return err
		}
		if err := r.Instance.Session().Promote(ctx); err != nil {
			return err
		}
		r.primary.asked = r.Clock.Now()
		return nil
	})
}

func (r *Reconciler) heartbeat(ctx context.Context, p Pass) (err error) {
	now := r.Clock.Now()
	if r.primary.beat != 0 && r.primary.well != 0 && now.Sub(r.primary.beat) < HeartbeatEvery-100*time.Millisecond {
		return nil
	}
	// A slow disk is not a failure until it has used the whole budget.
	ctx, cancel := context.WithTimeout(ctx, p.Failover.RestartBudget.Std()+CallTimeout)
	defer cancel()
	if err := r.Instance.Heartbeat(ctx, p.Epoch, r.Lease.Stamp()); err != nil {
		return err
	}
	r.primary.beat, r.primary.asked = now, 0
	if r.primary.lineage == nil {
		// The start that led here was no failure.
		r.primary.troubled, r.primary.trouble = 0, ""
		r.primary.lineage, err = r.Instance.Lineage(p.Lineage.Current())
	}
	return err
}
