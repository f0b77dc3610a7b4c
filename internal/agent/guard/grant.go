//go:build linux

package guard

import (
	"errors"
	"fmt"

	"github.com/failoverd/failoverd/fencing"
)

// Grant is how long PostgreSQL may run, and by what right. A standby has
// epoch 0. A deadline of [fencing.Forever] sets no timer.
type Grant struct {
	Epoch    fencing.Epoch        `json:"epoch"`
	Terms    fencing.TermsVersion `json:"terms"`
	Deadline fencing.Instant      `json:"deadline_nanoseconds"`
}

var errStopping = errors.New("PostgreSQL is stopping")

func (g Grant) checkLive(now fencing.Instant) error {
	if g.Deadline <= now {
		return fmt.Errorf("the lease on epoch %d ended %s ago", g.Epoch, now.Sub(g.Deadline))
	}
	return nil
}

// Amend returns the grant that holds once next is offered to the holder of g.
func (g Grant) Amend(next Grant, now fencing.Instant) (Grant, error) {
	if err := g.checkLive(now); err != nil {
		return g, err
	}
	if err := next.checkLive(now); err != nil {
		return g, err
	}
	switch {
	case g.Epoch != 0 && next.Epoch != g.Epoch:
		return g, fmt.Errorf("it holds epoch %d, not %d", g.Epoch, next.Epoch)
	case next.Terms < g.Terms:
		return g, fmt.Errorf("it holds version %d of the terms, which is newer than %d", g.Terms, next.Terms)
	case next.Epoch == g.Epoch && next.Terms == g.Terms:
		// Renewals overlap, so an older one may arrive last.
		next.Deadline = max(next.Deadline, g.Deadline)
	}
	return next, nil
}
