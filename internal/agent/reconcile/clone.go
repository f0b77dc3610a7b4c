package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
)

// Each clone costs the primary a checkpoint and a read of its data.
// So the pause after a failure doubles, from the first of these to the second.
const firstClonePause, lastClonePause = 5 * time.Second, 10 * time.Minute

// cloning is what the reconciler remembers of clones of one holder that have failed.
type cloning struct {
	epoch   fencing.Epoch
	failure error
	pauses  backoff.ExponentialBackOff
	pause   time.Duration
	next    fencing.Instant
}

// clone copies the holder into the empty data directory.
func (r *Reconciler) clone(ctx context.Context, p Pass) error {
	c := &r.cloning
	if c.epoch != p.Epoch || c.failure == nil {
		*c = cloning{epoch: p.Epoch}
		c.pauses = backoff.ExponentialBackOff{InitialInterval: firstClonePause, Multiplier: 2, MaxInterval: lastClonePause}
	}
	if r.Clock.Now() < c.next {
		return fmt.Errorf("it cannot copy %s, and tries again after %s, or when its agent restarts: %w", p.Holder, c.pause, c.failure)
	}
	if _ = p.Is(model.PhaseCloning, "copying %s", p.Holder); c.failure != nil {
		p.Found.Detail += fmt.Sprintf(" again, after: %v", c.failure)
	}
	switch err := r.Instance.CloneHolder(ctx, p.Assignment, func() { r.Publish(p) }); {
	case errors.Is(err, postgres.ErrNotReady):
		return p.Is(model.PhaseWaiting, "%v", err)
	case err != nil:
		c.failure, c.pause = err, c.pauses.NextBackOff()
		c.next = r.Clock.Now().Add(c.pause)
		return err
	}
	*c, p.Found.Empty = cloning{}, false
	return p.Is(model.PhaseStarting, "cloned %s", p.Holder)
}
