package policy

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

// Checked is what the readiness checks last found, and in what situation.
type Checked struct {
	model.ReadinessCheck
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

// lastCheck is the one verdict on readiness that is shown. Any state but protected is a verdict by itself, and a check
// of another situation is none. With no check of its own, a server gives the last that was recorded.
func (v View) lastCheck(now model.ServiceState) *model.ReadinessCheck {
	check := v.Checked.ReadinessCheck
	if check.At.IsZero() {
		check = model.ReadinessCheck{At: v.Readiness.At, Failing: v.Readiness.Failing}
	} else if v.Checked.Situation != v.Situation(now) {
		return nil
	}
	if now != model.Protected || check.At.IsZero() {
		return nil
	}
	check.Age = model.Duration(max(0, v.Now.Sub(check.At)).Truncate(time.Second))
	return &check
}
