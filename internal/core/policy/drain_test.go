package policy_test

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/wal"
)

func stoppedAt(lsn wal.LSN) change {
	return report("db1", func(r *model.Report) { r.Phase, r.Shutdown = model.PhaseStopped, lsn })
}

func TestDrainGivesUpOnlyATargetThatIsMissed(t *testing.T) {
	for name, test := range map[string]struct {
		change change
		after  time.Duration
		want   string
	}{
		"the last checkpoint is slow":   {all(), time.Minute, "<nil>"},
		"the primary is slow to answer": {all(silent("db1"), report("db2", func(r *model.Report) { r.Renewed = false })), time.Minute, "<nil>"},
		"it is briefly silent":          {silent("db2"), time.Second, "<nil>"},
		"it stays silent":               {silent("db2"), 2 * time.Second, "db2 does not answer"},
		"its PostgreSQL has died": {report("db2", func(r *model.Report) {
			r.Phase, r.Detail = model.PhaseFailed, "gone"
		}), 0, "db2 is failed: gone"},
		"it is cut off": {report("db2", func(r *model.Report) { r.Renewed = false }), 2 * time.Second,
			"db2 gets no more of the log from db1"},
		"it gets no more":     {stoppedAt(500), 2 * time.Second, "db2 gets no more of the log from db1"},
		"it still catches up": {all(stoppedAt(500), report("db2", func(r *model.Report) { r.Replayed++ })), time.Minute, "<nil>"},
	} {
		watch := policy.DrainWatch{Target: "db2", Since: noon}
		if err := watch.Missed(scene(), noon); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(watch.Missed(scene(test.change), noon.Add(test.after))); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestCommitsStopWaitingForAMissedTargetOnlyIfThatIsSafe(t *testing.T) {
	sync, strict := durable(model.Sync, "db2", true), durable(model.SyncStrict, "db2", true)
	for name, test := range map[string]struct {
		change change
		want   string
	}{
		"sync":                      {all(sync, silent("db2")), "none"},
		"strict":                    {all(strict, silent("db2")), "unchanged"},
		"strict with another":       {all(strict, standby("db3", "b", 100), silent("db2")), "db3"},
		"the primary is missed too": {all(sync, silent("db1"), silent("db2")), "unchanged"},
		"it has the whole log":      {all(sync, stoppedAt(50)), "unchanged"},
		"async":                     {silent("db2"), "unchanged"},
	} {
		got := "unchanged"
		if command, ok := scene(test.change).WithoutSynchronous("db2").(commands.SetSync); ok {
			got = cmp.Or(string(command.Node), "none")
		}
		if got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
