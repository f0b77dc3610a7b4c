package commands

import (
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

func justPromoted(t *testing.T) *story {
	return newStory(t, append(setUp(), startRun(1), Revoke{1}, fence(1, "s2", "s3", "db2"), promote(1, 1, db2))...)
}

func TestARunGoesOnThroughARollbackToItsNewHolder(t *testing.T) {
	s := justPromoted(t)
	s.do(Admit{"db2", "second"})
	rollBack := Grant{Service: "orders", Epoch: 2, To: db2}
	s.refuses(rollBack, "not fenced")
	s.do(fence(2, "s2", "s3", "db3"), rollBack)
	s.holds("db2", 3, 2)
	if run, active := s.ActiveRun("orders"); !active || run.ExpectedEpoch() != 3 {
		t.Errorf("the run is %s and expects epoch %d", run.Status, run.ExpectedEpoch())
	}
}

func TestARunThatGaveWayForNothingIsFinishedByACopy(t *testing.T) {
	s := justPromoted(t)
	s.do(startRun(2))
	s.refuses(RetryRun{1}, "only a failed run")
	s.do(EndRun{2, model.RunAborted, "no"}, RetryRun{1})
	if run, active := s.ActiveRun("orders"); !active || run.ID != 3 || !run.Promoted || run.To != db2 ||
		run.ExpectedEpoch() != 2 || run.HookEpoch() != 3 {
		t.Errorf("the latest run is %+v", run)
	}
	s.do(Activate{"orders", 2, "b"}, EndRun{3, model.RunSucceeded, ""})
	s.refuses(RetryRun{1}, "only a failed run")
}

func TestASwitchoverEndsWhenItsPrimaryLosesItsState(t *testing.T) {
	switchover := startRun(1)
	switchover.Run.Intent = state.Intent{Kind: state.Switchover}
	s := newStory(t, append(setUp(), switchover, Drain{1}, Admit{"db1", "second"})...)
	if service := s.Service("orders"); s.IsLeaving("orders") || !service.IsRevoked() || service.Draining != 0 {
		t.Errorf("the service is %+v", service)
	}
}
