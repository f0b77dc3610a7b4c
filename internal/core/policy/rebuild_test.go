package policy_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/policy/monitor"
	"github.com/failoverd/failoverd/internal/core/state"
)

// newCluster has no database yet, and two empty nodes that see the same in the repositories.
func newCluster(holdings ...model.FoundBackups) change {
	return func(v *policy.View) {
		v.Service, v.Spec.Backup = state.Service{}, &model.Backup{}
		for node := range v.Spec.Nodes() {
			v.Reports[node] = model.Report{Phase: model.PhaseWaiting, Empty: true, FoundBackups: holdings}
		}
	}
}

func TestNoEmptyDatabaseIsMadeWhileARepositoryMayKnowTheService(t *testing.T) {
	holding := func(system backup.SystemID, timeline backup.Timeline, age time.Duration) model.FoundBackups {
		return model.FoundBackups{
			Repository: "main", NewestBackup: model.NewestBackup{SystemID: system, Timeline: timeline, BackedUp: noon.Add(-age)},
		}
	}
	empty, down, known := model.FoundBackups{Repository: "new"}, model.FoundBackups{Repository: "far", Error: "no route"},
		holding("7001", 3, 0)
	found := func(v *policy.View) { v.Found = known }
	find := commands.FindBackups{Service: "orders", Found: known}
	for name, c := range map[string]struct {
		change  change
		command commands.Command
		says    string
	}{
		"empty repositories":     {newCluster(empty), commands.Bootstrap{Service: "orders", Node: "db1"}, "every data directory is empty"},
		"one that is down":       {newCluster(empty, down), nil, "no route; to start with an empty database: drctl initdb orders"},
		"backups":                {newCluster(down, known), find, ""},
		"an earlier database":    {newCluster(holding("7000", 9, time.Hour), known), find, ""},
		"a repository that lags": {newCluster(holding("7001", 2, 0), holding("7001", 3, time.Hour)), find, ""},
		"former repositories":    {newCluster(model.FoundBackups{NewestBackup: known.NewestBackup, Places: "old"}), nil, "has just changed"},
		"backups that are known": {all(newCluster(known), found), nil, "drctl restore orders --replace"},
		"a volume that has gone": {all(newCluster(empty), found), nil, "drctl restore orders --replace"},
	} {
		v := scene(c.change)
		if _, reason, _ := monitor.Summary(v); !reflect.DeepEqual(v.Reconcile(), c.command) || !strings.Contains(reason, c.says) {
			t.Errorf("%s: got %+v and %q, want %+v and %q", name, v.Reconcile(), reason, c.command, c.says)
		}
	}

	replace := state.Intent{Kind: state.Replace}
	if target, refusal := scene(newCluster(known), found, silent("db1")).Plan(replace); refusal != nil || target.Node != "db2" {
		t.Errorf("with only db2 back, the rebuild is on %q: %+v", target.Node, refusal)
	}
	survivor := report("db2", func(r *model.Report) { r.Phase, r.Empty = model.PhaseUnmanaged, false })
	if _, refusal := scene(newCluster(known), found, survivor).Plan(replace); refusal == nil {
		t.Error("a rebuild passes over a database that survived")
	}
}
