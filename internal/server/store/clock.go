package store

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/server/failpoint"
)

// Clock is the wall clock, except that it takes no step while a run is under way,
// so that the run's times are as measured.
type Clock struct{ anchor atomic.Pointer[anchor] }

// anchor is one moment, by the monotonic clock and by the wall clock.
type anchor struct{ read, wall time.Time }

func (c *Clock) set() {
	now := time.Now()
	c.anchor.Store(&anchor{now, now.Round(0).Add(failpoint.ClockStep())})
}

// Now is the time to put into the state.
func (c *Clock) Now() time.Time { return c.At(time.Now()) }

// At converts a reading that this process took. Any other time stays as it is.
func (c *Clock) At(t time.Time) time.Time {
	if t == t.Round(0) { //nolint:staticcheck // Only == sees whether there is a monotonic reading.
		return t
	}
	a := c.anchor.Load()
	return a.wall.Add(t.Sub(a.read))
}

// RunClock has the clock follow the wall clock between runs.
func (s *Store) RunClock(ctx context.Context) {
	for watch.Sleep(ctx, 4*Tick, nil) {
		if !slices.ContainsFunc(s.Get().Runs, func(r *state.Run) bool { return r.Status == model.RunRunning }) {
			s.Clock.set()
		}
	}
}
