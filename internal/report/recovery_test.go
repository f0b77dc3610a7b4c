package report

import (
	"reflect"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/state"
)

func TestRecoveryHasOnlyTheOutagesAroundARunAndTheObjectiveOfItsTime(t *testing.T) {
	const second = config.Duration(time.Second)
	at := func(seconds int64) time.Time { return time.Unix(seconds, 0) }
	cluster := &state.State{
		Topology: config.Topology{Services: map[config.ServiceName]config.Service{"orders": {Objectives: config.Objectives{RTO: 60 * second}}}},
		Services: map[config.ServiceName]*state.Service{"orders": {History: api.History{
			Records: []api.Record{
				{Kind: api.RecordOutage, Started: at(10), Ended: at(20)},
				{Kind: api.RecordOutage, ID: 1, Started: at(95), Ended: at(102)},
				{Kind: api.RecordFailover, ID: 1, Objectives: config.Objectives{RTO: 30 * second}, TTL: 5 * second},
				{Kind: api.RecordTest, ID: 1, Objectives: config.Objectives{RTO: 900 * second}},
			},
			Outage: &api.Record{Kind: api.RecordOutage, Started: at(197)},
		}}},
	}
	for _, c := range []struct {
		run  api.Run
		want *api.Recovery
	}{
		{api.Run{ID: 1, Service: "orders", Status: api.RunSucceeded, Started: at(100), Ended: at(103)},
			&api.Recovery{Objective: 30 * second, TTL: 5 * second, Outages: []api.Span{{Start: -5 * second, Length: 7 * second}}}},
		{api.Run{ID: 2, Service: "orders", Status: api.RunRunning, Started: at(200)},
			&api.Recovery{Objective: 60 * second, Down: true, Outages: []api.Span{{Start: -3 * second, Length: 13 * second}}}},
		{api.Run{ID: 3, Status: api.RunRunning, Started: at(200)}, nil},
	} {
		if got := Recovery(cluster, c.run, at(210)); !reflect.DeepEqual(got, c.want) {
			t.Errorf("run %d: got %+v, want %+v", c.run.ID, got, c.want)
		}
	}
}
