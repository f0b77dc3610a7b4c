package report

import (
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
)

// Down is the downtime that [Build] would report for a period that ends now, without the cost of its entries.
func Down(history api.History, from, now time.Time) (down time.Duration) {
	if history.Outage != nil {
		down = max(0, now.Sub(later(history.Outage.Started, from)))
	}
	for i := range history.Records {
		if r := &history.Records[i]; r.Kind == api.RecordOutage {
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
func LastMeasured(history api.History) (entries []api.Entry) {
	outages := outagesByRun(history)
	for _, r := range slices.Backward(history.Records) {
		if slices.ContainsFunc(entries, func(e api.Entry) bool { return e.Kind == r.Kind }) {
			continue
		}
		if entry := judge(r, outages); entry.RTO != nil {
			entries = append(entries, entry)
		}
	}
	return entries
}

func outagesByRun(history api.History) map[uint64]config.Duration {
	outages := map[uint64]config.Duration{}
	for _, r := range history.Records {
		if r.Kind == api.RecordOutage {
			outages[r.ID] += config.Duration(r.Ended.Sub(r.Started))
		}
	}
	return outages
}
