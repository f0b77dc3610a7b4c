package commands

import (
	"testing"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

func suspend() SuspendLease {
	suspended := terms(3, "db2", "db3")
	suspended.Lease, suspended.Suspended = 0, true
	return SuspendLease{"orders", 1, suspended}
}

func failOverByHand(overrides ...string) StartRun {
	start := startRun(1)
	start.Run.Intent = state.Intent{Overrides: overrides}
	return start
}

func onAWord(confirmed ...fencing.Member) Fence {
	return Fence{"orders", fencing.Proof{Epoch: 1, Assumed: true, Confirmed: confirmed}}
}

func TestLeaseIsSuspendedOnlyInAPauseWithNoRun(t *testing.T) {
	s := newStory(t, setUp()...)
	s.refuses(suspend(), "only during a pause")
	s.do(Pause{Paused: true}, failOverByHand(model.RuleFencers))
	s.refuses(suspend(), "while a run is under way")
}

func TestSuspendedLeaseNeedsAWordThatSomebodyGave(t *testing.T) {
	suspended := append(setUp(), Pause{Paused: true}, suspend(), SettleTerms{Service: "orders", Epoch: 1, Version: 3}, Pause{})
	s := newStory(t, append(suspended, failOverByHand(), Revoke{1})...)
	s.refuses(fence(1, "s1", "s2", "s3", "db2", "db3"), "do not prove")
	s.refuses(onAWord(), "nobody has given their word")

	s = newStory(t, append(suspended, failOverByHand(model.RuleFencers), Revoke{1}, onAWord(), promote(1, 1, db2))...)
	if service := s.Service("orders"); service.Suspended() || !service.Leased() {
		t.Errorf("the new holder has the terms %+v", service.Terms)
	}
}

func TestWordNeverStandsInForALeaseThatMayRun(t *testing.T) {
	s := newStory(t, append(setUp(), failOverByHand(model.RuleFencers), Revoke{1})...)
	s.refuses(onAWord(), "do not prove")

	// The holder may not have heard of the suspension.
	s = newStory(t, append(setUp(), Pause{Paused: true}, suspend(), failOverByHand(model.RuleFencers), Revoke{1})...)
	s.refuses(onAWord(), "do not prove")
	s.do(onAWord("s2", "s3", "db2"))
}
