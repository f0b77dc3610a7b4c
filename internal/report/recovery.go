package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/state"
)

// Recovery finds the outages around a run, and the RTO of its time. It is nil for a run of no service.
func Recovery(cluster *state.State, run api.Run, now time.Time) *api.Recovery {
	spec, known := cluster.Topology.Services[run.Service]
	if !known {
		return nil
	}
	history := cluster.Service(run.Service).History
	recovery := &api.Recovery{Objective: spec.Objectives.RTO}
	if run.Status == api.RunRunning && run.From != run.To {
		recovery.TTL = spec.TTL()
	}
	records := history.Records
	if history.Outage != nil {
		records = append(slices.Clip(records), *history.Outage)
	}
	for _, r := range records {
		switch ended := cmp.Or(r.Ended, now); {
		case r.Kind == api.RecordOutage && ended.After(run.Started) && r.Started.Before(cmp.Or(run.Ended, now)):
			recovery.Down = r.Ended.IsZero()
			recovery.Outages = append(recovery.Outages, api.Span{Start: config.Duration(r.Started.Sub(run.Started)), Length: config.Duration(ended.Sub(r.Started))})
		case r.Kind != api.RecordOutage && r.Kind != api.RecordTest && r.ID == uint64(run.ID) && run.Status != api.RunRunning:
			recovery.Objective, recovery.TTL = r.Objectives.RTO, r.TTL
		}
	}
	if run.Drill != nil {
		recovery.Objective, recovery.TTL = run.Drill.Expect.RTO, 0
	}
	return recovery
}
