package agent

import (
	"cmp"
	"context"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

const checkpointTimeout = time.Hour

// checkpoints are taken apart from the supervisor, since one can take minutes.
type checkpoints struct {
	asked watch.Value[fencing.Instant]
	done  watch.Value[checkpoint]
}

type checkpoint struct {
	began, ended fencing.Instant
	err          error
}

// ask returns a moment at or after which a checkpoint will begin.
func (c *checkpoints) ask() fencing.Instant {
	now := monotonic.Now()
	c.asked.Update(func(asked *fencing.Instant) bool { *asked = max(*asked, now); return true })
	return now
}

func (c *checkpoints) await(ctx context.Context) error {
	asked := c.ask()
	done, err := c.done.Until(ctx, func(done checkpoint) bool { return done.began >= asked })
	return cmp.Or(err, done.err)
}

func (n *node) keepCheckpoints(ctx context.Context) {
	c := &n.checkpoints
	for {
		if _, err := c.asked.Until(ctx, func(asked fencing.Instant) bool { return asked > c.done.Get().began }); err != nil {
			return
		}
		callCtx, cancel := context.WithTimeout(ctx, checkpointTimeout)
		began := monotonic.Now()
		err := n.instance().Checkpoint(callCtx)
		cancel()
		c.done.Set(checkpoint{began, monotonic.Now(), err})
	}
}
