package server

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// clock is the wall clock, except that it takes no step while a run is under way,
// so that the run's times are as measured.
type clock struct{ anchor atomic.Pointer[anchor] }

// anchor is one moment, by the monotonic clock and by the wall clock.
type anchor struct{ read, wall time.Time }

func (c *clock) set() {
	now := time.Now()
	c.anchor.Store(&anchor{now, now.Round(0).Add(clockStep())})
}

func (c *clock) now() time.Time { return c.at(time.Now()) }

// at converts a reading that this process took. Any other time stays as it is.
func (c *clock) at(t time.Time) time.Time {
	if t == t.Round(0) { //nolint:staticcheck // Only == sees whether there is a monotonic reading.
		return t
	}
	a := c.anchor.Load()
	return a.wall.Add(t.Sub(a.read))
}

func (s *server) keepClock(ctx context.Context) {
	for watch.Sleep(ctx, 4*tick, nil) {
		if !slices.ContainsFunc(s.state.Get().Runs, func(r *state.Run) bool { return r.Status == model.RunRunning }) {
			s.clock.set()
		}
	}
}
