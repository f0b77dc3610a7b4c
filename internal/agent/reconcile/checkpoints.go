package reconcile

import (
	"cmp"
	"context"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/leaseholder"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// CheckpointTimeout is longer than any checkpoint takes.
const CheckpointTimeout = time.Hour

// Checkpoints are taken apart from the reconciler, since one can take minutes.
type Checkpoints struct {
	clock leaseholder.Clock
	asked watch.Value[fencing.Instant]
	done  watch.Value[checkpoint]
}

type checkpoint struct {
	began, ended fencing.Instant
	err          error
}

// ask returns a moment at or after which a checkpoint will begin.
func (c *Checkpoints) ask() fencing.Instant {
	now := c.clock.Now()
	c.asked.Update(func(asked *fencing.Instant) bool { *asked = max(*asked, now); return true })
	return now
}

// Await returns once a checkpoint has ended that began after the call.
func (c *Checkpoints) Await(ctx context.Context) error {
	asked := c.ask()
	done, err := c.done.Until(ctx, func(done checkpoint) bool { return done.began >= asked })
	return cmp.Or(err, done.err)
}

func (c *Checkpoints) run(ctx context.Context, server Server) {
	for {
		if _, err := c.asked.Until(ctx, func(asked fencing.Instant) bool { return asked > c.done.Get().began }); err != nil {
			return
		}
		callCtx, cancel := context.WithTimeout(ctx, CheckpointTimeout)
		began := c.clock.Now()
		err := server.Checkpoint(callCtx)
		cancel()
		c.done.Set(checkpoint{began, c.clock.Now(), err})
	}
}
