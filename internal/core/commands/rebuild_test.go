package commands

import (
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/runbooks"
)

func TestRebuildGivesTheServiceADatabaseOnlyOnceThatIsRestored(t *testing.T) {
	spec, _ := topology().BackupSpec("orders")
	find := FindBackups{"orders", model.FoundBackups{
		Repository: "main", Places: spec.Places(), NewestBackup: model.NewestBackup{SystemID: "7001", Timeline: 3},
	}}
	start := StartRun{Run: state.Run{
		Service: "orders", Runbook: runbooks.Replace(), Planned: db2, Intent: state.Intent{Kind: state.Replace, Record: model.ServiceRecord{Epoch: 7}},
	}}
	after := func(s *state.State, commands ...Command) *state.State {
		t.Helper()
		for _, command := range commands {
			roundTrip(t, command)
			var err error
			if s, err = Apply(s, s.Index+1, entryAt(s.Index+1, command)); err != nil {
				t.Fatalf("%T: %v", command, err)
			}
		}
		return s
	}
	restoring := after(new(state.State), Admit{"s1", "first"}, SetTopology{Topology: topology()}, find, start)
	failed := after(restoring, EndRun{1, model.RunRolledBack, "the archive is damaged"})
	restored := after(failed, start, Restored{Run: 2, Lineage: wal.Lineage{{Timeline: 3}, {Timeline: 25, LSN: 100}}})
	adopt := Adopt{Service: "orders", Topology: failed.TopologyVersion, Primary: "db1", SystemID: "7001", Lineage: wal.Lineage{{Timeline: 3}}}
	for _, other := range []Command{Bootstrap{"orders", "db1"}, adopt, find} {
		after(failed, other)
		for when, s := range map[string]*state.State{"during": restoring, "after": restored} {
			if _, err := Apply(s, s.Index+1, entryAt(s.Index+1, other)); model.CodeOf(err) != model.CodeConflict {
				t.Errorf("%T %s the restore gives %v", other, when, err)
			}
		}
	}
	if found := failed.Service("orders").Found; found != find.Found {
		t.Errorf("after the failure the backups are %+v, so an empty database could be made unasked", found)
	}
	first, _ := restoring.Run(1)
	second, _ := restored.Run(2)
	if service := restored.Service("orders"); service.Epoch != 108 || service.Holder != "db2" || service.SystemID != "7001" ||
		second.Epoch != 108 || first.HookEpoch() != 109 || second.HookEpoch() != 109 {
		t.Errorf("got %+v after %+v", service, second)
	}
}
