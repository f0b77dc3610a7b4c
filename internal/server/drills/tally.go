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

// unnoticed is by how much an attempt may be slower than the quickest, and yet be no pause.
const unnoticed = 2 * pace

// tally is what a client has seen. Time counts, and not attempts, so one that
// hangs weighs as much as the many that would have failed meanwhile.
type tally struct {
	began, lastSuccess time.Time
	past               model.Measured
	// acknowledged is when each write was, by its number.
	acknowledged map[int64]time.Time

	// These are set only for attempts through a proxy: when the present one began, when the last good one did, and the least that one took.
	sent, served time.Time
	quickest     time.Duration
}

func newTally(now time.Time) *tally {
	return &tally{began: now, lastSuccess: now, acknowledged: map[int64]time.Time{}}
}

func (t *tally) add(now time.Time, err error) {
	if err != nil {
		t.past.Failing = fmt.Sprintf("%.300s", strings.Join(strings.Fields(err.Error()), " "))
		return
	}
	t.past = t.withOutage(now)
	t.past.Failing, t.lastSuccess = "", now
}

// held is the length of the pause that the present attempt is in, or zero. The first is in none, since it is all login.
func (t *tally) held(now time.Time) model.Duration {
	if waited := now.Sub(t.sent); !t.sent.IsZero() && !t.served.IsZero() && waited > t.quickest+unnoticed {
		return model.Duration(waited)
	}
	return 0
}

// answered ends the wait of an attempt through a proxy. That of one which failed is part of an outage.
func (t *tally) answered(now time.Time, err error) {
	if err == nil {
		t.past.Pause = max(t.past.Pause, t.held(now))
		if took := now.Sub(t.sent); t.served.IsZero() || took < t.quickest {
			t.quickest = took
		}
		t.served = t.sent
	}
	t.sent = time.Time{}
}

// abandon ends the wait of an attempt that the end of the drill has cut short.
func (t *tally) abandon(now time.Time) {
	t.past.Pause, t.sent = max(t.past.Pause, t.held(now)), time.Time{}
}

// measured counts an outage or a pause that has not ended as if it did now.
func (t *tally) measured(now time.Time) model.Measured {
	m := t.withOutage(now)
	if m.Failing == "" {
		m.Held = t.held(now)
	}
	if !t.served.IsZero() {
		m.SinceServed = model.Duration(now.Sub(t.served))
	}
	m.Pause = max(m.Pause, m.Held)
	m.RTO = max(m.RTO, m.Pause)
	return m
}

func (t *tally) withOutage(now time.Time) model.Measured {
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
