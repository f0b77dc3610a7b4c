package reconcile

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
)

// commandPatience is how long a promotion waits for a command of the owner's that brings no log.
const commandPatience = 2 * time.Second

// obstacles is what the reconciler remembers of a replay that is held up.
type obstacles struct {
	// raising lists the limits for which the server is stopping, since its primary has raised them.
	raising string
	// A command of the owner's was first seen to run at since, with the replay at replayed.
	since    fencing.Instant
	replayed wal.LSN
	// hungIn is the epoch in which that went on for too long.
	hungIn fencing.Epoch
}

// raiseLimits has a standby restart whose replay has paused because its primary has higher limits.
func (r *Reconciler) raiseLimits(ctx context.Context, observed admin.Observation) (restarts bool) {
	if !observed.Paused {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	low, _ := r.Instance.Session().LimitsTooLow(ctx) // The next pass asks again.
	if r.obstacles.raising = strings.Join(low, ", "); len(low) > 0 {
		r.Wake.Raise()
	}
	return len(low) > 0
}

// clearReplay removes what holds up the replay of a standby that a failover needs.
func (r *Reconciler) clearReplay(ctx context.Context, p Pass, observed admin.Observation) error {
	if r.raiseLimits(ctx, observed) {
		return nil
	}
	callCtx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	// If it cannot look, the replay may still end by itself.
	obstacle, _ := r.Instance.Session().ClearReplay(callCtx)
	o := &r.obstacles
	switch {
	case obstacle == admin.Query:
		r.Log.Info("ended the clients' transactions, since one of them held up the replay")
	case o.replayed != observed.Replayed:
		o.since, o.replayed = 0, observed.Replayed
	case obstacle != admin.OwnersCommand || p.Holder != r.Name:
	case o.since == 0:
		o.since = p.Found.Began
	case p.Found.Began.Sub(o.since) > commandPatience:
		*o = obstacles{hungIn: p.Epoch}
		return errors.Join(errors.New("restore_command or recovery_end_command held up the promotion, so it starts again without them"),
			r.Lease.StopAll(ctx, p.Assignment))
	}
	return nil
}
