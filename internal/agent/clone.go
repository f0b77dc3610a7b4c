package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
)

// Each clone costs the primary a checkpoint and a read of its data. So the pause after a failure doubles, from the first of these to the second.
const firstClonePause, lastClonePause = 5 * time.Second, 10 * time.Minute

// cloning is what the supervisor remembers of clones of one holder that have failed.
type cloning struct {
	epoch   fencing.Epoch
	failure error
	pauses  backoff.ExponentialBackOff
	pause   time.Duration
	next    fencing.Instant
}

// clone copies the holder into the empty data directory.
func (s *supervisor) clone(ctx context.Context, p pass) error {
	c := &s.cloning
	if c.epoch != p.Epoch || c.failure == nil {
		*c = cloning{epoch: p.Epoch}
		c.pauses = backoff.ExponentialBackOff{InitialInterval: firstClonePause, Multiplier: 2, MaxInterval: lastClonePause}
	}
	if monotonic.Now() < c.next {
		return fmt.Errorf("it cannot copy %s, and tries again after %s, or when its agent restarts: %w", p.Holder, c.pause, c.failure)
	}
	if _ = p.is(model.PhaseCloning, "copying %s", p.Holder); c.failure != nil {
		p.found.Detail += fmt.Sprintf(" again, after: %v", c.failure)
	}
	switch err := s.database.Clone(ctx, s.database.upstream(p.Assignment), func() { s.publish(p) }); {
	case errors.Is(err, postgres.ErrNotReady):
		return p.is(model.PhaseWaiting, "%v", err)
	case err != nil:
		c.failure, c.pause = err, c.pauses.NextBackOff()
		c.next = monotonic.Now().Add(c.pause)
		return err
	}
	*c, p.found.Empty = cloning{}, false
	return p.is(model.PhaseStarting, "cloned %s", p.Holder)
}
