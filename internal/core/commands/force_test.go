package commands

import (
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

func assignmentOf(s *story, node model.MemberName) model.Assignment {
	a, _ := s.Assignment(node)
	return a
}

func TestOfTwoSeizuresOneWinsAndNoNumberIsShared(t *testing.T) {
	s := newStory(t, setUp()...)
	second, third := Seize(assignmentOf(s, "db2"), "db2", "two", 1), Seize(assignmentOf(s, "db3"), "db3", "three", 1)
	if second.Epoch == third.Epoch || second.Lineage.Current() == third.Lineage.Current() {
		t.Fatalf("both took %+v", second)
	}
	s.do(startRun(1), AcceptSeizure{second}, AcceptSeizure{third}, AcceptSeizure{second})
	s.holds("db3", third.Epoch, third.Lineage.Current())
	if service := s.Service("orders"); state.List(service.Diverged) != "db1, db2" || service.Revoked < second.Epoch ||
		s.Runs[0].Status != model.RunSuperseded {
		t.Errorf("got %+v and %+v", service, s.Runs[0])
	}
}

func TestRecoveryBelievesTheAgentsAndStillNeedsAProof(t *testing.T) {
	saved := newStory(t, setUp()...)
	later := newStory(t, everyCommand()...)
	before := encoded(t, *saved.State)
	recovered, err := Recover(saved.State, "s2", model.Server{Region: "b"}, map[model.MemberName]model.AgentState{
		"db2": {Incarnation: "two", Assignment: assignmentOf(later, "db2")},
	}, time.Unix(1_900_000_000, 0))
	if err != nil || encoded(t, *saved.State) != before {
		t.Fatalf("got %v, or the earlier state was modified", err)
	}
	s, service := &story{t, recovered}, recovered.Service("orders")
	s.holds("db2", 2+recoveredEpochs, 2)
	if !s.Paused || !service.IsRevoked() || service.Version <= later.Index || service.MaxTimeline <= 2+seizedTimelines ||
		service.Named != "db2" {
		t.Errorf("got %+v", service)
	}
	rollBack := Grant{Service: "orders", Epoch: service.Epoch, To: db2}
	s.refuses(rollBack, "not fenced")
	s.do(fence(service.Epoch, "s2"), rollBack)
}

func TestRecoveryForgetsLosslessnessThatOnlyTheLostCouldVouchFor(t *testing.T) {
	s := losslessOn(t, "db2")
	recovered, err := Recover(s.State, "s2",
		model.Server{}, map[model.MemberName]model.AgentState{"db2": {Incarnation: "two", Assignment: assignmentOf(s, "db2")}}, time.Time{})
	if err != nil || recovered.Service("orders").Sync.Lossless {
		t.Errorf("got %+v, %v", recovered.Service("orders"), err)
	}
}
