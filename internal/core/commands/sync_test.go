package commands

import (
	"testing"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/runbooks"
)

func withDurability(durability model.Durability) Command {
	next := topology()
	next.Services["orders"].Database.Durability = durability
	return SetTopology{IfVersion: 1, Topology: next}
}

// losslessOn leaves a node of a sync service recorded as lossless.
func losslessOn(t *testing.T, node model.MemberName) *story {
	s := newStory(t, append(setUp(), withDurability(model.Sync), SetSync{Service: "orders", Epoch: 1, Node: node})...)
	s.do(Lossless{"orders", 1, s.Index})
	return s
}

func (s *story) fallBack() SetSync {
	return SetSync{Service: "orders", Epoch: 1, IfVersion: s.Service("orders").Sync.Version}
}

func planned(purpose state.RunKind, book runbooks.Runbook, to model.Placement) StartRun {
	return StartRun{Run: state.Run{Service: "orders", Epoch: 1, Runbook: book, Intent: state.Intent{Kind: purpose}, From: db1, Planned: to}}
}

func surrender(epoch fencing.Epoch) Fence {
	return Fence{"orders", fencing.Proof{Epoch: epoch, Surrendered: true}}
}

func TestFallbackAndRevocationExcludeEachOther(t *testing.T) {
	s := losslessOn(t, "db2")
	s.do(startRun(1), s.fallBack())
	s.refuses(Revoke{1}, "known to have every commit")

	s = losslessOn(t, "db2")
	s.do(startRun(1), Revoke{1})
	s.refuses(s.fallBack(), "is revoked")
}

func TestProofOfAnEarlierChoiceMakesNoStandbyLossless(t *testing.T) {
	s := losslessOn(t, "db2")
	earlier := s.Service("orders").Sync.Version
	s.do(s.fallBack())
	s.do(SetSync{Service: "orders", Epoch: 1, IfVersion: s.Index, Node: "db2"})
	s.refuses(Lossless{"orders", 1, earlier}, "changed meanwhile")
}

func TestOnlyTheLosslessStandbyOrOneThatItFedIsPromoted(t *testing.T) {
	s := losslessOn(t, "db2")
	s.do(startRun(1), Revoke{1})
	s.refuses(FollowDonor{1, "db2"}, "not fenced")
	s.do(fence(1, "s2", "s3", "db2"))
	s.refuses(promote(1, 1, db3), "not known to have every commit")
	s.do(FollowDonor{1, "db2"}, promote(1, 1, db3))
	if service := s.Service("orders"); service.Sync != (model.SyncState{}) || service.Source != "" {
		t.Errorf("the new epoch begins with %+v", service)
	}
}

func TestSwitchoverPromotesOnlyPastTheLastRecord(t *testing.T) {
	s := newStory(t, append(setUp(), planned(state.Switchover, runbooks.Switchover(), db2), Drain{1}, Revoke{1}, surrender(1))...)
	grant := promote(1, 1, db2)
	s.refuses(grant, "lacks the end of the log")
	grant.Shutdown = grant.Replayed.LSN
	s.refuses(grant, "lacks the end of the log")
	grant.Shutdown--
	s.do(grant)
	if service := s.Service("orders"); len(service.Diverged) > 0 || service.Draining != 0 || state.List(service.Terms[0].Standbys) != "db1, db3" {
		t.Errorf("the new epoch begins with %+v", service)
	}
}

func TestPlannedRunGivesWayToAFailoverUntilItRevokes(t *testing.T) {
	s := newStory(t, append(setUp(), planned(state.Switchover, runbooks.Switchover(), db2), Drain{1})...)
	s.refuses(planned(state.Restart, runbooks.RollingRestart(), db1), "is switching orders over")
	s.do(startRun(1))
	if s.Runs[0].Status != model.RunSuperseded || s.Service("orders").Draining != 0 {
		t.Errorf("got %+v and %+v", s.Runs[0], s.Service("orders"))
	}
	s = newStory(t, append(setUp(), planned(state.Switchover, runbooks.Switchover(), db2), Drain{1}, Revoke{1})...)
	s.refuses(startRun(1), "is switching orders over")
}

func TestNoNodeOfAnAbandonedHistoryIsPromoted(t *testing.T) {
	s := newStory(t, append(setUp(), planned(state.Replace, runbooks.Replace(), db1))...)
	s.refuses(Restored{Run: 1, Lineage: wal.Lineage{{Timeline: 1}, {Timeline: 3, LSN: 50}}}, "not on 2 which it was given")
	s.do(Revoke{1}, surrender(1))
	s.refuses(promote(1, 1, db1), "has restored nothing")
	s.do(Restored{Run: 1, Lineage: wal.Lineage{{Timeline: 1}, {Timeline: 2, LSN: 50}}}, promote(1, 1, db1))
	s.holds("db1", 2, 2)

	back := startRun(2)
	back.Run.Intent = state.Intent{To: "db2", Overrides: []string{model.RuleRPO}}
	s.do(back, Revoke{2}, surrender(2))
	grant := promote(2, 2, db2)
	grant.Replayed.LSN = 0
	s.refuses(grant, "is not a standby that can follow on")
}
