package config

import (
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

func TestSchedulesFireOnceWhateverTheClocksDo(t *testing.T) {
	at := func(cron, zone string) model.Schedule { return model.Schedule{Cron: cron, Zone: zone} }
	for name, test := range map[string]struct {
		schedule model.Schedule
		// moments are where to start, then what should follow, in UTC.
		moments []string
	}{
		"monthly": {model.Schedule{Cron: "0 4 1 * *", Zone: "America/Sao_Paulo"},
			[]string{"2026-12-01 07:00", "2027-01-01 07:00", "2027-02-01 07:00"}},
		"a skipped hour": {model.Schedule{Cron: "30 2 * * *", Zone: "America/New_York"},
			[]string{"2026-03-07 07:30", "2026-03-08 07:00", "2026-03-09 06:30"}},
		"a repeated hour": {model.Schedule{Cron: "30 1 * * *", Zone: "America/New_York"},
			[]string{"2026-10-31 05:30", "2026-11-01 05:30", "2026-11-02 06:30"}},
		"from within it": {at("30 1 * * *", "America/New_York"), []string{"2026-11-01 06:10", "2026-11-02 06:30"}},
		"east of UTC":    {at("30 2 * * *", "Europe/Berlin"), []string{"2026-10-24 00:30", "2026-10-25 00:30", "2026-10-26 01:30"}},
		"no midnight":    {at("@daily", "America/Santiago"), []string{"2024-09-07 04:00", "2024-09-08 04:00", "2024-09-09 03:00"}},
		"hourly": {model.Schedule{Cron: "0 * * * *", Zone: "America/New_York"},
			[]string{"2026-11-01 05:00", "2026-11-01 06:00", "2026-11-01 07:00"}},
		"Sunday as 7": {at("0 7 * * 7", "UTC"), []string{"2026-12-21 00:00", "2026-12-27 07:00", "2027-01-03 07:00"}},
		"up to 7":     {at("0 1-7/6 * * 6-7", "UTC"), []string{"2026-12-26 01:00", "2026-12-26 07:00", "2026-12-27 01:00"}},
		"a period":    {at("@every 6h", "UTC"), []string{"2026-12-26 05:11", "2026-12-26 06:00", "2026-12-26 12:00"}},
	} {
		const layout = "2006-01-02 15:04"
		at, _ := time.Parse(layout, test.moments[0])
		for _, want := range test.moments[1:] {
			if at = test.schedule.Next(at); at.UTC().Format(layout) != want {
				t.Errorf("%s: got %s, want %s", name, at.UTC(), want)
			}
		}
	}
	if next := (model.Schedule{}).Next(time.Now()); !next.IsZero() {
		t.Errorf("a schedule that is off fires at %s", next)
	}
}
