package evidence

import (
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

// Down is the downtime that [Build] would report for a period that ends now, without the cost of its entries.
func Down(history model.History, from, now time.Time) (down time.Duration) {
	if history.Outage != nil {
		down = max(0, now.Sub(later(history.Outage.Started, from)))
	}
	for i := range history.Records {
		if r := &history.Records[i]; r.Kind == model.RecordOutage {
			down += max(0, earlier(r.Ended, now).Sub(later(r.Started, from)))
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
