package jobs

import (
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/core/model"
)

var midnight = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func hour(n int) time.Time { return midnight.Add(time.Duration(n) * time.Hour) }

func TestRandomMomentsCoverTheWindowsAndAvoidTheGaps(t *testing.T) {
	windows := []backup.Window{{From: hour(0), To: hour(3)}, {From: hour(5), To: hour(7)}}
	hits := map[int]int{}
	for range 2000 {
		hits[randomMoment(windows, hour(1)).Add(-time.Nanosecond).Hour()]++
	}
	for _, at := range []int{1, 2, 5, 6} {
		if hits[at] < 300 {
			t.Errorf("the hours were hit %v times", hits)
		}
	}
	if len(hits) != 4 {
		t.Errorf("the hours were hit %v times", hits)
	}
}

// measured is a test that fetched 100 bytes in 10s and replayed 100 in 10s, in a
// catalog whose backups grow by 10 bytes a day.
func measured(rto time.Duration) (*model.RestoreTest, backup.Catalog) {
	const ten = model.Duration(10 * time.Second)
	return &model.RestoreTest{
			Fetch: ten, Replay: ten, Start: ten, RTO: 3 * ten, Bytes: 100, WALBytes: 100,
			Objectives: model.Objectives{RTO: model.Duration(rto), RPO: ten},
		}, backup.Catalog{
			Backups: []backup.Backup{{Started: hour(-240), Bytes: 100}, {Started: midnight, Bytes: 200}},
			Windows: []backup.Window{{From: hour(-240), To: midnight}}, WorstReplayBytes: 300,
		}
}

func TestEstimateScalesToTheWorstMomentAndToGrowth(t *testing.T) {
	test, catalog := measured(110 * time.Second)
	estimate(test, catalog, midnight)
	// Of the minute, 50s grow with the size, which doubles in 20 days.
	if test.WorstRTO.Std() != time.Minute || !test.BreaksRTO.Equal(hour(20*24)) {
		t.Errorf("worst %s, broken on %s", test.WorstRTO, test.BreaksRTO)
	}
	if got := cautions(test, catalog, midnight); len(got) != 1 || got[0] != "growth will break the RTO on an estimated 2026-03-21" {
		t.Errorf("got %q", got)
	}
	test, catalog = measured(40 * time.Second)
	estimate(test, catalog, midnight)
	if got := cautions(test, catalog, midnight); len(got) != 1 || !strings.Contains(got[0], "an estimated 1m0s, and the RTO is 40s") {
		t.Errorf("got %q", got)
	}
}

func TestRestoreThatWorkedIsStillHeldToTheObjectives(t *testing.T) {
	for want, spoil := range map[string]func(*model.RestoreTest, *backup.Catalog){
		"":                    func(*model.RestoreTest, *backup.Catalog) {},
		"too slow":            func(test *model.RestoreTest, _ *backup.Catalog) { test.RTO *= 10 },
		"has stopped or lags": func(test *model.RestoreTest, _ *backup.Catalog) { test.RPO = test.RTO },
		"from A to B are missing": func(_ *model.RestoreTest, catalog *backup.Catalog) {
			catalog.Gaps = []backup.Gap{{After: midnight, First: "A", Last: "B"}}
		},
	} {
		test, catalog := measured(time.Minute)
		spoil(test, &catalog)
		if err := judge(test, catalog, "main"); (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
