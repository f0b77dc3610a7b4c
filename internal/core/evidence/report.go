// Package evidence turns services' histories into evidence: availability, and every
// failover, drill and restore test against its objectives. It also searches the events.
package evidence

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/state"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// Build returns the report on a period, of which only the part before now has happened.
func Build(cluster *state.State, names []model.ServiceName, from, to, now time.Time) summary.Evidence {
	evidence := summary.Evidence{Cluster: cluster.Topology.Cluster, From: from, To: to, Services: []summary.ServiceEvidence{}}
	for _, name := range names {
		spec := cluster.Topology.Services[name]
		service := summary.ServiceEvidence{
			Name: name, Class: spec.Class, Strategy: spec.Strategy, Objectives: spec.Objectives,
			Target: math.Round(1e7*(1-spec.ErrorBudget())) / 1e5,
			Budget: model.Duration(spec.ErrorBudget() * float64(to.Sub(from))), Entries: []summary.Entry{},
		}
		count(&service, cluster.Service(name).History, from, model.Earlier(to, now))
		derive(&service)
		evidence.Services = append(evidence.Services, service)
	}
	for event := range cluster.AllEvents() {
		if event.Kind == "topology" && !event.Time.Before(from) && event.Time.Before(to) {
			evidence.Changes = append(evidence.Changes, *event)
		}
	}
	return evidence
}

func count(s *summary.ServiceEvidence, history model.History, from, to time.Time) {
	if !history.Since.IsZero() {
		s.Observed = model.Duration(max(0, to.Sub(model.Later(from, history.Since))))
	}
	records := slices.Clone(history.Records)
	if history.Outage != nil {
		records = append(records, *history.Outage)
	}
	outages := outagesByRun(history)
	for _, r := range records {
		within := r
		within.Started, within.Ended = model.Later(r.Started, from), model.Earlier(cmp.Or(r.Ended, to), to)
		if within.Ended.Before(within.Started) {
			continue
		}
		s.Add(within)
		s.Entries = append(s.Entries, judge(r, outages))
	}
	slices.SortStableFunc(s.Entries, func(a, b summary.Entry) int { return a.Started.Compare(b.Started) })
	for _, gap := range history.Gaps {
		if gap.Started.Before(to) && cmp.Or(gap.Ended, to).After(from) {
			s.Gaps = append(s.Gaps, gap)
		}
	}
	for _, day := range history.Days {
		if day.Day.Before(to) && day.Day.Add(24*time.Hour).After(from) {
			s.Summed, s.Sums = true, model.Sums{
				Failures: s.Failures + day.Failures, Failed: s.Failed + day.Failed, Down: s.Down + day.Down,
				Failovers: s.Failovers + day.Failovers, Switchovers: s.Switchovers + day.Switchovers, Drills: s.Drills + day.Drills,
				Rehearsals: s.Rehearsals + day.Rehearsals, RestoreTests: s.RestoreTests + day.RestoreTests,
				Unsuccessful: s.Unsuccessful + day.Unsuccessful,
			}
		}
	}
}

// judge holds a record to the objectives of its time. A rehearsal has measured nothing.
func judge(r model.Record, outages map[uint64]model.Duration) summary.Entry {
	switch outage, seen := outages[r.ID]; r.Kind {
	case model.RecordOutage, model.RecordReplace:
		return summary.Entry{Record: r}
	case model.RecordDrill:
		return judgeDrill(r)
	case model.RecordFailover, model.RecordSwitchover:
		if seen && r.From != r.To && (r.Succeeded() || r.RPO != nil) {
			r.RTO = new(outage + r.TTL)
		}
	case model.RecordTest:
	}
	if r.RTO == nil {
		return summary.Entry{Record: r}
	}
	// A database that has moved with no bound may have lost any amount.
	kept := (r.RPO == nil && r.To.Node == "") || (r.RPO != nil && *r.RPO <= r.Objectives.RPO)
	return summary.Entry{Record: r, Met: new(kept && *r.RTO <= r.Objectives.RTO)}
}

// judgeDrill holds a drill to what it expected, as its run did. One that did not pass has met nothing.
func judgeDrill(r model.Record) summary.Entry {
	r.Objectives = r.Drill.Expect.Objectives
	m := r.Drill.Found(model.RunStatus(r.Status))
	if m == nil {
		return summary.Entry{Record: r}
	}
	r.RTO, r.RPO = &m.RTO, &m.RPO
	within := m.RTO <= r.Objectives.RTO && m.RPO <= r.Objectives.RPO
	if within && !r.Succeeded() {
		return summary.Entry{Record: r}
	}
	return summary.Entry{Record: r, Met: &within}
}

func derive(s *summary.ServiceEvidence) {
	if s.BudgetLeft = s.Budget - s.Down; s.Observed == 0 {
		return
	}
	down := min(1, float64(s.Down)/float64(s.Observed))
	if s.Availability = new(100 * (1 - down)); down > 0 {
		s.Nines = new(math.Abs(math.Log10(down)))
	}
	if n := model.Duration(s.Failures); n > 0 {
		s.MTTR, s.MTTF = new(s.Failed/n), new(max(0, s.Observed-s.Down)/n)
	}
}

// Down is the downtime that [Build] would report for a period that ends now, without the cost of its entries.
func Down(history model.History, from, now time.Time) (down time.Duration) {
	if history.Outage != nil {
		down = max(0, now.Sub(model.Later(history.Outage.Started, from)))
	}
	for i := range history.Records {
		if r := &history.Records[i]; r.Kind == model.RecordOutage {
			down += max(0, model.Earlier(r.Ended, now).Sub(model.Later(r.Started, from)))
		}
	}
	for _, day := range history.Days {
		if day.Day.Add(24 * time.Hour).After(from) {
			down += day.Down.Std()
		}
	}
	return down
}

// LastMeasured returns the last entry of each kind that has an RTO.
func LastMeasured(history model.History) (entries []summary.Entry) {
	outages := outagesByRun(history)
	for _, r := range slices.Backward(history.Records) {
		if slices.ContainsFunc(entries, func(e summary.Entry) bool { return e.Kind == r.Kind }) {
			continue
		}
		if entry := judge(r, outages); entry.RTO != nil {
			entries = append(entries, entry)
		}
	}
	return entries
}

func outagesByRun(history model.History) map[uint64]model.Duration {
	outages := map[uint64]model.Duration{}
	for _, r := range history.Records {
		if r.Kind == model.RecordOutage {
			outages[r.ID] += model.Duration(r.Ended.Sub(r.Started))
		}
	}
	return outages
}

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
