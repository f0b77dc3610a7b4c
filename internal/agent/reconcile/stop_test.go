package reconcile

import (
	"context"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/agent/leaseholder"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// slowStop is a PostgreSQL that goes on running, and a clock that ends the pass at its first sleep.
type slowStop struct {
	Instance
	leaseholder.Guard
	leaseholder.Clock
	interrupt context.CancelFunc
	sleeps    int
}

func (*slowStop) Disconnect()   {}
func (*slowStop) Running() bool { return true }

func (s *slowStop) Sleep(context.Context, time.Duration, <-chan struct{}) bool {
	s.sleeps++
	s.interrupt()
	return false
}

func TestAnInterruptedPassWaitsNoLongerForAStop(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	slow := &slowStop{interrupt: cancel}
	r := New(World{Instance: slow, Guard: slow, Clock: slow})
	must.Do(t, r.StopGently(ctx, Pass{Found: new(Findings), Guarded: new(guard.Status)}, "stopping"))
	if slow.sleeps > 1 {
		t.Errorf("it tried to sleep %d times", slow.sleeps)
	}
}
