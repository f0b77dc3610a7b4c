package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/policy"
	"github.com/failoverd/failoverd/internal/core/policy/monitor"
	"github.com/failoverd/failoverd/internal/core/wal"
)

func TestAdoptionNeedsOneDatabaseWithOnePrimary(t *testing.T) {
	primary := model.Survey{Primary: true, SystemID: "7", Lineage: wal.Lineage{{Timeline: 1}, {Timeline: 2, LSN: 100}}}
	at := func(timeline wal.Timeline, lsn wal.LSN) model.Survey {
		return model.Survey{SystemID: "7", Redo: wal.Position{Timeline: timeline, LSN: lsn}}
	}
	for _, test := range []struct {
		surveys policy.Surveys
		refusal string
	}{
		{policy.Surveys{"db1": at(1, 50), "db2": primary}, ""},
		{policy.Surveys{"db1": {Empty: true}, "db2": primary}, ""},
		{policy.Surveys{"db2": primary}, "the agent of db1 does not answer"},
		{policy.Surveys{"db1": primary, "db2": primary}, "each of db1, db2 is a primary"},
		{policy.Surveys{"db1": at(2, 200), "db2": at(2, 200)}, "none of db1, db2 is a running primary"},
		{policy.Surveys{"db1": {SystemID: "8"}, "db2": primary}, "db1 has 8, db2 has 7"},
		{policy.Surveys{"db1": at(1, 200), "db2": primary}, "not in the history of db2"},
		{policy.Surveys{"db1": {Obstacles: []string{"systemd"}}, "db2": primary}, "db1: systemd"},
	} {
		command, _, err := scene(unborn).PlanAdoption(test.surveys)
		if (err == nil) != (test.refusal == "") || !strings.Contains(fmt.Sprint(err), test.refusal) || (err == nil && command.Primary != "db2") {
			t.Errorf("%+v gives %+v, %v; want %q", test.surveys, command, err, test.refusal)
		}
	}
}

func TestCopyIsNotAdoptedOnATimelineThatAnotherHasUsed(t *testing.T) {
	v := scene(func(v *policy.View) { v.Lineage = wal.Lineage{{Timeline: 1}, {Timeline: 101, LSN: 100}} })
	for timeline, refused := range map[wal.Timeline]bool{101: true, 201: false} {
		copied := model.Survey{
			Primary: true, Copy: true, SystemID: v.SystemID, Lineage: wal.Lineage{{Timeline: 1}, {Timeline: timeline, LSN: 50}},
		}
		_, _, err := v.PlanAdoption(policy.Surveys{"db1": copied, "db2": {Empty: true}})
		if (err != nil) != refused || strings.Contains(fmt.Sprint(err), "restore it again") != refused {
			t.Errorf("timeline %d gives %v", timeline, err)
		}
	}
}

func TestStandbysGetTheirOwnSettingsBackOnlyIfThePrimaryIsTheSame(t *testing.T) {
	for _, test := range []struct {
		adopted          model.MemberName
		follows, asFound bool
	}{{"db1", true, true}, {"db1", false, false}, {"db2", true, false}, {"", true, false}} {
		v := scene(func(v *policy.View) { v.Ownership.Primary = test.adopted })
		if command, _, err := v.PlanRelease(policy.Surveys{"db1": {}, "db2": {Follows: test.follows}}); err != nil ||
			command.AsFound != test.asFound {
			t.Errorf("%+v gives %+v, %v", test, command, err)
		}
	}
	if _, _, err := scene(restarting).PlanRelease(policy.Surveys{"db1": {}, "db2": {}}); !strings.Contains(fmt.Sprint(err),
		"db1 is starting") {
		t.Errorf("with a primary that does not run: %v", err)
	}
}

func TestAReleasedServiceIsNeverLost(t *testing.T) {
	v := scene(regionLost, revoked, func(v *policy.View) { v.Ownership.Released = true })
	if v.Lost() != "" || v.Reconcile() != nil || v.ShouldRollBack() || monitor.Status(v).State != model.Paused {
		t.Errorf("got %+v", monitor.Status(v))
	}
}
