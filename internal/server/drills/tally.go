package drills

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

// maxOutages bounds the outages that are listed.
const maxOutages = 20

// tally is what a client has seen. Time counts, and not attempts, so one that
// hangs weighs as much as the many that would have failed meanwhile.
type tally struct {
	began, lastSuccess time.Time
	past               model.Measured
	// acknowledged is when each write was, by its number.
	acknowledged map[int64]time.Time
}

func newTally(now time.Time) *tally {
	return &tally{began: now, lastSuccess: now, acknowledged: map[int64]time.Time{}}
}

func (t *tally) add(now time.Time, err error) {
	if err != nil {
		t.past.Failing = fmt.Sprintf("%.300s", strings.Join(strings.Fields(err.Error()), " "))
		return
	}
	t.past = t.measured(now)
	t.past.Failing, t.lastSuccess = "", now
}

// measured counts an outage that has not ended as if it did now.
func (t *tally) measured(now time.Time) model.Measured {
	m := t.past
	if m.Observed, m.Writes = model.Duration(now.Sub(t.began)), len(t.acknowledged); m.Failing == "" {
		return m
	}
	outage := model.Span{Start: model.Duration(t.lastSuccess.Sub(t.began)), Length: model.Duration(now.Sub(t.lastSuccess)), Failed: true}
	if m.Down, m.RTO = m.Down+outage.Length, max(m.RTO, outage.Length); len(m.Outages) < maxOutages {
		m.Outages = append(slices.Clip(m.Outages), outage)
	}
	return m
}

// lose counts the acknowledged writes that the database does not have.
func (t *tally) lose(present []int64) {
	missing := maps.Clone(t.acknowledged)
	for _, write := range present {
		delete(missing, write)
	}
	if t.past.Lost = len(missing); len(missing) > 0 {
		times := slices.SortedFunc(maps.Values(missing), time.Time.Compare)
		t.past.RPO = model.Duration(times[len(times)-1].Sub(times[0]) + pace)
	}
}
