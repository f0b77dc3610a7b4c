package commands

import (
	"testing"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
)

func adoption(epoch fencing.Epoch, topology uint64) Adopt {
	return Adopt{
		Service: "orders", Epoch: epoch, Topology: topology, Primary: "db2", SystemID: "7002",
		Lineage: wal.Lineage{{Timeline: 1}, {Timeline: 3, LSN: 50}}, MaxTimeline: 4,
		Layouts: map[model.MemberName]model.Layout{"db2": {ConfigFile: "/etc/postgresql.conf"}},
	}
}

func handBack(node model.MemberName) HandOver { return HandOver{"orders", 1, node, true} }

func TestNothingIsPromotedBesideAReleasedPrimary(t *testing.T) {
	release := Release{Service: "orders", Epoch: 1}
	s := newStory(t, append(setUp(), startRun(1))...)
	s.refuses(release, "once that has ended")
	s.do(EndRun{1, model.RunFailed, "no standby"}, release, release)
	s.refuses(RetryRun{1}, "only a failed run")
	s.refuses(startRun(1), "is released")

	s = newStory(t, append(setUp(), startRun(1), Revoke{1}, EndRun{1, model.RunFailed, "no standby"})...)
	s.refuses(release, "is revoked")
	s = newStory(t, append(setUp(), Diverge{"orders", 1, "db3", wal.Position{Timeline: 2}})...)
	s.refuses(release, "db3 cannot follow")
}

func TestAdoptionWaitsForEveryNodeToBeHandedBackAndBeginsAHigherEpoch(t *testing.T) {
	moved := topology()
	moved.Services["orders"].Nodes()["db2"] = model.Node{Region: "b", DataDir: "/18"}
	move := SetTopology{IfVersion: 1, Topology: moved}

	s := newStory(t, append(setUp(), startBackup("token"), EndJob{Job: 1, Outcome: backedUp})...)
	s.refuses(adoption(1, 1), "already runs")
	s.do(Release{Service: "orders", Epoch: 1}, handBack("db1"), handBack("db2"), HandOver{"orders", 1, "db3", false})
	if got := s.Service("orders"); !got.IsRevoked() || got.Leased() {
		t.Errorf("the epoch has not ended: %+v", got)
	}
	s.refuses(adoption(1, 1), "already runs")
	s.refuses(move, "cannot change")
	s.do(handBack("db3"), move)
	s.refuses(adoption(1, 1), "the topology has changed")
	s.do(adoption(1, 2))
	s.holds("db2", 2, 3)
	if got := s.Service("orders"); got.IsRevoked() || got.MaxTimeline != 4 || len(got.Backups.Latest) > 0 {
		t.Errorf("got %+v", got)
	}
	s.refuses(adoption(1, 2), "in epoch 2")
	s.refuses(startRun(2), "is being adopted")
	s.do(HandOver{"orders", 2, "db2", false}, startRun(2))
}

func TestAdoptionAndInitdbExcludeOneAnother(t *testing.T) {
	s := newStory(t, append(setUp()[:2], adoption(0, 1))...)
	s.refuses(Bootstrap{"orders", "db1"}, "in epoch 1")
	s.refuses(Identify{"orders", "7001"}, "already has the database")
	newStory(t, setUp()[:3]...).refuses(adoption(0, 1), "in epoch 1")
}
