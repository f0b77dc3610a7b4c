package console

import (
	"strings"
	"testing"
	"time"
)

var testNow = time.Date(2026, 12, 26, 12, 0, 0, 0, time.UTC)

func TestEverySpellingOfAMomentAgrees(t *testing.T) {
	for want, spellings := range map[string][]string{
		"2026-12-26T03:12:07.123456Z": {
			"2026-12-26T03:12:07.123456Z", "2026-12-26 03:12:07.123456+00", "2026-12-26 00:12:07.123456-03", "2026-12-26 08:42:07.123456+05:30",
			"2026-12-26 03:12:07.123456 UTC", "2026-12-26 00:12:07.123456 America/Sao_Paulo", "2026-12-25T23:42:07,123456-0330",
			"2026-12-26 04:12:07.123456 +0100 CET", " '2026-12-26\u00a003:12:07.123456+00'\r\n",
		},
		"2026-12-26T10:30:00Z": {"90m ago", "1h30m ago", "1.5 hours ago", "1 hour 30 minutes ago", "2026-12-26 10:30 utc"},
		"2026-12-24T12:00:00Z": {"2d ago"},
		"2026-07-01T16:00:00Z": {"2026-07-01 12:00:00 America/New_York"},
	} {
		for _, text := range spellings {
			if got, err := ParseMoment(text, testNow); err != nil || got.Format(time.RFC3339Nano) != want {
				t.Errorf("%q: got %s, %v; want %s", text, got, err, want)
			}
		}
	}
}

func TestAMomentIsNeverGuessed(t *testing.T) {
	for want, spellings := range map[string][]string{
		"has no time zone": {"2026-12-26 03:12:07", "2026-12-26T03:12"},
		"unknown or ambiguous time zone": {"2026-12-26 03:12:07 CST", "2026-12-26 03:12:07 EST", "2026-12-26 03:12 UTC+3",
			"2026-12-26 03:12 Local", "2026-12-26 03:12+25"},
		"future; it is now 2026-12-26 12:00:00":  {"2026-12-26 09:00:01-03"},
		"the clocks skipped it":                  {"2026-03-08 02:30 America/New_York"},
		"came twice":                             {"2026-11-01 01:30 America/New_York"},
		"is not a date and a time of day that e": {"2026-02-30 03:12Z", "2026-02-03 25:00Z"},
		"is not a time": {"", "15m", "15 ago", "-5m ago", "3 months ago", "999999d ago",
			"01/02/2026 10:00 UTC", "2026-12-26"},
	} {
		for _, text := range spellings {
			_, err := ParseMoment(text, testNow)
			if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), momentExamples) ||
				Classify(err).ExitCode != ExitUsage {
				t.Errorf("%q: got %v, want %q", text, err, want)
			}
		}
	}
}
