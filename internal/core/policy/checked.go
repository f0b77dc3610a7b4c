package policy

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// Checked is what the readiness checks last found, and in what situation.
type Checked struct {
	summary.ReadinessCheck
	Situation Situation
}

// Situation sums up the things whose change outdates a check of readiness.
type Situation string

// Situation is that of the service now, in the given state.
func (v View) Situation(now model.ServiceState) Situation {
	phases := map[model.MemberName]model.Phase{}
	for node, report := range v.Reports {
		phases[node] = report.Phase
	}
	var lastRecord time.Time
	if records := v.History.Records; len(records) > 0 {
		lastRecord = records[len(records)-1].Ended
	}
	return Situation(fmt.Sprintln(now, v.Cluster.TopologyVersion, v.Epoch, slices.Sorted(maps.Keys(v.Votes)), phases,
		v.Alerts, slices.Sorted(maps.Keys(v.Cluster.Outbox.Failed)), lastRecord.UnixNano()))
}
