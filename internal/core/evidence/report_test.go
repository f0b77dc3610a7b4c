package evidence

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
)

func TestFiguresOfAPeriod(t *testing.T) {
	from := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	at := func(seconds int) time.Time { return from.Add(time.Duration(seconds) * time.Second) }
	seconds := func(n int) model.Duration { return model.Duration(time.Duration(n) * time.Second) }
	objectives, there := model.Objectives{RTO: seconds(30), RPO: seconds(10)}, model.Placement{Region: "b"}
	cluster := &state.State{
		Topology: model.Topology{Services: map[model.ServiceName]model.Service{"orders": {Availability: 99.9}, "new": {}}},
		Services: map[model.ServiceName]*state.Service{"orders": {History: model.History{
			Since: at(-1000), Outage: &model.Record{Kind: model.RecordOutage, Started: at(99_990)},
			Records: []model.Record{
				{Kind: model.RecordOutage, Started: at(-500), Ended: at(-400)},
				{Kind: model.RecordOutage, Started: at(-50), Ended: at(10)},
				{Kind: model.RecordOutage, ID: 1, Started: at(100), Ended: at(140)},
				{Kind: model.RecordFailover, ID: 1, Started: at(105), Ended: at(141), Status: "succeeded",
					To: there, Objectives: objectives, TTL: seconds(5), RPO: new(seconds(5))},
				{Kind: model.RecordDrill, ID: 2, Started: at(200), Ended: at(300), Status: "succeeded",
					Objectives: objectives, Drill: &model.DrillResult{Depth: model.Rehearsal}},
				{Kind: model.RecordOutage, ID: 4, Started: at(400), Ended: at(440), Planned: true},
				{Kind: model.RecordDrill, ID: 3, Started: at(401), Ended: at(500), Status: "succeeded",
					Objectives: objectives, Drill: &model.DrillResult{
						Depth: model.GameDay, Expect: model.Hypothesis{Objectives: objectives}, Measured: &model.Measured{RTO: seconds(7)},
					}},
				{Kind: model.RecordFailover, ID: 4, InDrill: 3, Started: at(405), Ended: at(441), Status: "failed"},
			},
		}}},
	}
	evidence := Build(cluster, []model.ServiceName{"orders", "new"}, from, at(200_000), at(100_000))
	s := evidence.Services[0]
	got := fmt.Sprintf("%.2f%% %.1f nines, budget %s, %s %s, %+v", *s.Availability, *s.Nines, s.BudgetLeft.Std().Round(time.Second),
		s.MTTR, s.MTTF, s.Sums)
	if want := "99.90% 3.0 nines, budget 1m40s, 20s 9h15m0s, " +
		"{Failures:3 Failed:1m0s Down:1m40s Failovers:1 Switchovers:0 Drills:1 Rehearsals:1 RestoreTests:0 Unsuccessful:0}"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	history := cluster.Services["orders"].History
	if down := Down(history, from, at(100_000)); down != s.Down.Std() {
		t.Errorf("Down is %s, and the report has %s", down, s.Down)
	}
	var judged []string
	for _, entry := range s.Entries {
		if entry.Met != nil {
			judged = append(judged, fmt.Sprint(entry.ID, entry.RTO, *entry.Met))
		}
	}
	if want := []string{"1 45s false", "3 7s true"}; !slices.Equal(judged, want) {
		t.Errorf("got %q, want %q", judged, want)
	}
	if unmeasured := evidence.Services[1]; unmeasured.Availability != nil || unmeasured.MTTR != nil {
		t.Errorf("a service that never ran has %+v", unmeasured)
	}
}
