package evidence

import (
	"reflect"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
)

func TestRecoveryHasOnlyTheOutagesAroundARunAndTheObjectiveOfItsTime(t *testing.T) {
	const second = model.Duration(time.Second)
	at := func(seconds int64) time.Time { return time.Unix(seconds, 0) }
	cluster := &state.State{
		Topology: model.Topology{Services: map[model.ServiceName]model.Service{"orders": {Objectives: model.Objectives{RTO: 60 * second}}}},
		Services: map[model.ServiceName]*state.Service{"orders": {History: model.History{
			Records: []model.Record{
				{Kind: model.RecordOutage, Started: at(10), Ended: at(20)},
				{Kind: model.RecordOutage, ID: 1, Started: at(95), Ended: at(102)},
				{Kind: model.RecordFailover, ID: 1, Objectives: model.Objectives{RTO: 30 * second}, TTL: 5 * second},
				{Kind: model.RecordTest, ID: 1, Objectives: model.Objectives{RTO: 900 * second}},
			},
			Outage: &model.Record{Kind: model.RecordOutage, Started: at(197)},
		}}},
	}
	for _, c := range []struct {
		run  summary.Run
		want *summary.Recovery
	}{
		{summary.Run{ID: 1, Service: "orders", Status: model.RunSucceeded, Started: at(100), Ended: at(103)},
			&summary.Recovery{Objective: 30 * second, TTL: 5 * second, Outages: []model.Span{{Start: -5 * second, Length: 7 * second}}}},
		{summary.Run{ID: 2, Service: "orders", Status: model.RunRunning, Started: at(200)},
			&summary.Recovery{Objective: 60 * second, Down: true, Outages: []model.Span{{Start: -3 * second, Length: 13 * second}}}},
		{summary.Run{ID: 3, Status: model.RunRunning, Started: at(200)}, nil},
	} {
		if got := Recovery(cluster, c.run, at(210)); !reflect.DeepEqual(got, c.want) {
			t.Errorf("run %d: got %+v, want %+v", c.run.ID, got, c.want)
		}
	}
}
