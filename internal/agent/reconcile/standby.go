package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
)

func (r *Reconciler) startStandby(ctx context.Context, p Pass) error {
	r.Instance.EndCatchUp()
	r.standby = standby{}
	if done, err := r.finishRejoin(ctx, p); !done {
		return err
	}
	control, err := r.Inspect(ctx, p)
	switch {
	case err != nil:
		return err
	case r.stoppedByHand(p, control):
		return nil
	case p.SystemID == "" && !p.Found.Empty:
		return fmt.Errorf("%s already holds a database, and a service starts only from empty directories: %w",
			r.dataDir(p), ErrForeign)
	case p.Found.Empty && p.FromBackups && p.SystemID != "":
		return r.Instance.StayCold(p)
	case p.Found.Empty && !p.Writing:
		return p.Is(model.PhaseWaiting, "waiting for a primary to clone")
	case p.Found.Empty:
		return r.clone(ctx, p)
	}
	if err := r.prepare(ctx, p); err != nil {
		return err
	}
	if err := r.Instance.DropReservations(); err != nil {
		return err
	}
	if err := r.start(ctx, guard.Grant{Deadline: fencing.Forever}, false); err != nil {
		return err
	}
	return p.Is(model.PhaseStarting, "starting as a standby of %s", p.Holder)
}

func (r *Reconciler) runStandby(ctx context.Context, p Pass) (err error) {
	r.Instance.UndoOverrides(ctx, p)
	observed, queryErr := r.Instance.Observe(ctx)
	if stranded, err := r.leaveIfStranded(ctx, p, observed); stranded {
		return err
	}
	if !observed.Streaming && r.Instance.CommandHangs(p) {
		return errors.Join(errors.New("restore_command hangs, so it starts again without it"), r.Lease.StopAll(ctx, p.Assignment))
	}
	if queryErr != nil {
		// It may need the new primary's log to become consistent.
		if err := r.Instance.Repoint(ctx, p); err != nil {
			return err
		} else if r.Instance.Accepting(p.Guarded.PostmasterPID) {
			return p.Is(model.PhaseStarting, "the agent cannot query it: %s", pgsession.Brief(queryErr))
		}
		return p.Is(model.PhaseStarting, "PostgreSQL takes no connections yet%s", r.Instance.LastWords())
	}
	p.Found.SystemID, p.Found.Position, p.Found.Replayed = p.SystemID, observed.Position, observed.Replayed
	if !observed.InRecovery {
		return errors.Join(errors.New("somebody promoted this standby, so the agent stopped it"), r.Lease.StopAll(ctx, p.Assignment))
	}
	r.standby.advance(observed, r.Grantor.Last(p.Service), r.Clock.Now())
	p.Found.Streaming, p.Found.CaughtUp, p.Found.Heard = observed.Streaming, r.standby.caughtUp, r.standby.heard
	p.Found.Readable = r.standby.readable
	p.Found.CatchUp = r.catchUp(ctx, p, observed)
	switch upstream := cmp.Or(p.Source, p.Holder); {
	case upstream == r.Name:
		if p.Found.Settled, err = r.Instance.Session().Settled(ctx); err != nil {
			return err
		}
		// Whatever it replayed before it settled is in the position.
		if observed, err = r.Instance.Observe(ctx); err != nil {
			return err
		}
		p.Found.Position, p.Found.Replayed = observed.Position, observed.Replayed
		_ = p.Is(model.PhaseStandby, "passing the rest of the log on")
	case observed.Streaming:
		_ = p.Is(model.PhaseStandby, "streaming from %s", upstream)
	default:
		_ = p.Is(model.PhaseStandby, "not streaming from %s%s", upstream, r.Instance.LastWords())
	}
	// A failover does not wait for the maintenance.
	r.Publish(p)
	if p.Revoked >= p.Epoch {
		if err := r.clearReplay(ctx, p, observed); err != nil {
			return err
		}
	} else {
		r.raiseLimits(ctx, observed)
	}
	r.Instance.Maintain(ctx, p)
	return nil
}

// catchUp has a standby that hears from no primary take what it lacks from the archive.
func (r *Reconciler) catchUp(ctx context.Context, p Pass, observed admin.Observation) model.CatchUp {
	now, patience := r.Clock.Now(), max(HeartbeatEvery*5/4, p.Length.Std()/2)
	// Heartbeats also come from the archive.
	silent := now.Sub(r.Grantor.Last(p.Service).At) > patience && (!observed.Streaming || now.Sub(r.standby.heard) > patience)
	if p.Archiving == nil || !p.Writing || p.Draining != 0 || (!silent && p.Revoked < p.Epoch) {
		r.Instance.EndCatchUp()
		return model.CatchUp{}
	}
	return r.Instance.CatchUp(ctx, p, observed, patience)
}
