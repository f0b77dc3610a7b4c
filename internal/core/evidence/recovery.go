package evidence

import (
	"cmp"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// Recovery finds the outages around a run, and the RTO of its time. It is nil for a run of no service.
func Recovery(cluster *state.State, run summary.Run, now time.Time) *summary.Recovery {
	spec, known := cluster.Topology.Services[run.Service]
	if !known {
		return nil
	}
	history := cluster.Service(run.Service).History
	recovery := &summary.Recovery{Objective: spec.Objectives.RTO}
	if run.Status == model.RunRunning && run.From != run.To {
		recovery.TTL = spec.TTL()
	}
	records := history.Records
	if history.Outage != nil {
		records = append(slices.Clip(records), *history.Outage)
	}
	for _, r := range records {
		switch ended := cmp.Or(r.Ended, now); {
		case r.Kind == model.RecordOutage && ended.After(run.Started) && r.Started.Before(cmp.Or(run.Ended, now)):
			recovery.Down = r.Ended.IsZero()
			recovery.Outages = append(recovery.Outages, model.Span{
				Start: model.Duration(r.Started.Sub(run.Started)), Length: model.Duration(ended.Sub(r.Started)),
			})
		case r.Kind != model.RecordOutage && r.Kind != model.RecordTest && r.ID == uint64(run.ID) && run.Status != model.RunRunning:
			recovery.Objective, recovery.TTL = r.Objectives.RTO, r.TTL
		}
	}
	if run.Drill != nil {
		recovery.Objective, recovery.TTL = run.Drill.Expect.RTO, 0
	}
	return recovery
}
