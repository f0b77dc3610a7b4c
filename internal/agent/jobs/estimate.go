package jobs

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/core/model"
)

const (
	day = 24 * time.Hour
	// Growth that breaks the RTO within soon is a warning, and beyond horizon is not told.
	soon, horizon = 90 * day, 3650 * day
)

// randomMoment is uniform over the windows, from a moment on if any reaches that far.
func randomMoment(windows []backup.Window, from time.Time) time.Time {
	chosen, total := windows[len(windows)-1].To, time.Duration(0)
	for _, window := range windows {
		if window.From.Before(from) {
			window.From = from
		}
		if length := window.To.Sub(window.From); length > 0 {
			if total += length; rand.N(total) < length {
				chosen = window.To.Add(-rand.N(length).Truncate(time.Millisecond))
			}
		}
	}
	return chosen
}

// estimate scales what a test measured to the largest backup and the longest
// replay of the window, and that in turn by how the backups have grown.
func estimate(test *model.RestoreTest, catalog backup.Catalog, now time.Time) {
	scale := func(took model.Duration, measured, worst int64) model.Duration {
		return model.Duration(float64(took) * max(1, float64(worst)/float64(max(measured, 1))))
	}
	var largest int64
	for _, b := range catalog.Backups {
		largest = max(largest, b.Bytes)
	}
	growing := scale(test.Fetch, test.Bytes, largest) + scale(test.Replay, test.WALBytes, catalog.WorstReplayBytes)
	test.WorstRTO = growing + test.Start

	first, last := catalog.Backups[0], catalog.Backups[len(catalog.Backups)-1]
	span := last.Started.Sub(first.Started)
	if span < day || last.Bytes <= first.Bytes || test.WorstRTO > test.Objectives.RTO {
		return
	}
	room := float64(largest) * (float64(test.Objectives.RTO-test.Start)/float64(growing) - 1)
	if left := room / float64(last.Bytes-first.Bytes) * float64(span); left < float64(horizon) {
		test.BreaksRTO = now.Add(time.Duration(left)).UTC().Truncate(day)
	}
}

// cautions are what a test that passed should still make known.
func cautions(test *model.RestoreTest, catalog backup.Catalog, now time.Time) (warnings []string) {
	switch {
	case test.RTO > test.Objectives.RTO:
	case test.WorstRTO > test.Objectives.RTO:
		warnings = append(warnings, fmt.Sprintf("the slowest moment of the window would take an estimated %s, and the RTO is %s; "+
			"back up more often",
			test.WorstRTO.Std().Round(time.Second), test.Objectives.RTO))
	case !test.BreaksRTO.IsZero() && test.BreaksRTO.Sub(now) < soon:
		warnings = append(warnings, "growth will break the RTO on an estimated "+test.BreaksRTO.Format(time.DateOnly))
	}
	if n := len(catalog.Gaps); n > 0 {
		warnings = append(warnings, fmt.Sprintf("the window has gaps, the last after %s",
			catalog.Gaps[n-1].After.UTC().Format(time.DateTime+" UTC")))
	}
	return warnings
}
