package commands

import (
	"testing"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
)

func TestNoGrantWithoutAProof(t *testing.T) {
	s := newStory(t, append(setUp(), startRun(1))...)
	s.refuses(promote(1, 1, db2), "not fenced")
	s.refuses(fence(1, "s2", "s3", "db2"), "not revoked")
	s.do(Revoke{1})
	s.refuses(fence(1, "s1", "s2", "s3"), "do not prove")
	s.refuses(fence(1, "s2", "db2", "db3"), "do not prove")
	s.refuses(promote(1, 1, db2), "not fenced")
	s.refuses(Grant{Service: "orders", Epoch: 1, To: db1}, "not fenced")
	s.do(fence(1, "s2", "s3", "db2"), promote(1, 1, db2))
	s.holds("db2", 2, 2)
	s.do(startRun(2))
	s.refuses(promote(2, 2, db3), "not fenced")
}

func TestProofMustCoverAllTermsInUse(t *testing.T) {
	s := newStory(t,
		append(setUp(), ChangeTerms{"orders", 1, terms(3, "db2")}, ChangeTerms{"orders", 1, terms(4, "db3")}, startRun(1), Revoke{1})...)
	s.refuses(fence(1, "s2", "s3", "db2"), "do not prove")
	s.refuses(fence(1, "s2", "s3", "db3"), "do not prove")
	s.do(fence(1, "s2", "s3", "db2", "db3"))
}

func TestHolderThatMayHaveNoLeaseMustSurrender(t *testing.T) {
	unsettled := setUp()[:6]
	s := newStory(t, append(unsettled, startRun(1), Revoke{1})...)
	s.refuses(fence(1, "s1", "s2", "s3", "db2", "db3"), "do not prove")
	s.do(Fence{"orders", fencing.Proof{Epoch: 1, Surrendered: true}}, promote(1, 1, db2))
}

func TestRevokedEpochKeepsItsTerms(t *testing.T) {
	s := newStory(t, append(setUp(), startRun(1), Revoke{1})...)
	s.refuses(ChangeTerms{"orders", 1, terms(3, "db2")}, "its terms cannot change")
}

func TestPauseStopsAnAutomaticRunBeforeItRevokes(t *testing.T) {
	s := newStory(t, append(setUp(), startRun(1), Pause{Paused: true})...)
	s.refuses(Revoke{1}, "automation is paused")
}

func TestTimelinesAreNeverReused(t *testing.T) {
	s := newStory(t, append(setUp(), startRun(1), Revoke{1}, fence(1, "s2", "s3", "db2"), promote(1, 1, db2))...)
	// db2 dies before anyone has followed it, so db3 also forks from timeline 1.
	s.do(startRun(2), Revoke{2}, fence(2, "s1", "s3", "db3"))
	s.refuses(promote(2, 2, db1), "not a standby")
	s.do(promote(2, 2, db3))
	s.holds("db3", 3, 3)
	s.refuses(FirstWrite{"orders", 3, wal.Lineage{{Timeline: 1}, {Timeline: 2}}}, "not on 3")
	// Somebody promotes db1 by hand.
	s.do(Rejoin{"orders", 3, "db1", false}, Rejoin{"orders", 3, "db2", false}, Diverge{"orders", 3, "db1", wal.Position{Timeline: 7}})
	s.do(startRun(3), Revoke{3}, fence(3, "s1", "s2"), promote(3, 3, db2))
	s.holds("db2", 4, 8)
}

func TestRollbackGivesOnlyTheOldHolderANewEpoch(t *testing.T) {
	s := newStory(t, append(setUp(), startRun(1), Revoke{1}, fence(1, "s2", "s3", "db2"))...)
	back := Grant{Service: "orders", Epoch: 1, To: db1}
	s.refuses(back, "no run under way")
	s.do(EndRun{1, model.RunFailed, "no standby"})
	s.refuses(Grant{Service: "orders", Epoch: 1, To: db2}, "only the old holder")
	s.do(back)
	s.holds("db1", 2, 1)
	s.refuses(RetryRun{1}, "ended as rolled-back")
}

func TestDuplicateCommandsAreHarmless(t *testing.T) {
	s := newStory(t)
	for _, command := range everyCommand() {
		s.do(command)
		once := *s.State
		_ = s.try(command)
		once.Index = s.Index
		if _, isPause := command.(Pause); isPause {
			once.Events = s.Events // every request to pause is recorded
		}
		if encoded(t, once) != encoded(t, *s.State) {
			t.Errorf("a second %T changed the state", command)
		}
	}
}

func TestDangerousTopologyChangesAreRefused(t *testing.T) {
	type services = map[model.ServiceName]model.Service
	database := func(node model.MemberName) model.Service {
		return model.Service{Home: "a", Database: &model.Database{Nodes: map[model.MemberName]model.Node{node: {Region: "a"}}}}
	}
	s := newStory(t, setUp()...)
	change := func(edit func(services)) SetTopology {
		next := topology()
		edit(next.Services)
		return SetTopology{IfVersion: s.TopologyVersion, Topology: next}
	}
	s.refuses(SetTopology{Topology: topology()}, "somebody else has changed it")
	s.refuses(change(func(all services) { delete(all["orders"].Nodes(), "db1") }), "db1 is the primary of orders")
	s.refuses(change(func(all services) { all["orders"].Nodes()["db2"] = model.Node{Region: "c"} }), "data_dir of db2 cannot change")
	s.refuses(change(func(all services) { all["web"] = database("db9") }), "has run without a database")
	s.refuses(change(func(all services) { all["new"] = database("db3") }), "db3 belongs to orders")
	s.refuses(change(func(all services) { all["web"] = model.Service{Home: "b"} }), "web is active in a")
	s.do(change(func(all services) { all["orders"].Nodes()["db1"] = model.Node{Region: "a", BinDir: "/new"} }))
	s.do(change(func(all services) { delete(all, "orders") }))
	s.do(change(func(services) {}))
	s.holds("db1", 1, 1)
	s.do(startRun(1))
	s.refuses(change(func(all services) { delete(all["orders"].Nodes(), "db3") }), "change the service once it has promoted")
	s.do(Revoke{1}, fence(1, "s2", "s3", "db2"), promote(1, 1, db2))
	s.refuses(change(func(all services) { delete(all, "orders") }), "remove the service once it has ended")
}
