package console

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/ui/render"
)

const momentExamples = `"2026-03-14 15:09:26+00", 2026-03-14T12:09:26-03:00, "2026-03-14 12:09:26 America/Sao_Paulo" or "15m ago"`

var (
	momentPattern = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)[Tt ](\d\d:\d\d)(:\d\d(?:[.,]\d{1,9})?)? ?(.*)$`)
	// What follows an offset, as in Go's "+0000 UTC", only repeats it.
	offsetPattern = regexp.MustCompile(`^([+-])([01]\d)(?::?([0-5]\d))?(?: [A-Z]{3,5}| [+-]\d{2,4})?$`)
	agoPattern    = regexp.MustCompile(`^(\d{1,6}(?:\.\d{1,9})?) ?([a-z]+) ?`)

	agoUnits = map[string]time.Duration{
		"ms": time.Millisecond,
		"s":  time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
		"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
		"h": time.Hour, "hour": time.Hour, "hours": time.Hour,
		"d": 24 * time.Hour, "day": 24 * time.Hour, "days": 24 * time.Hour,
	}
)

// ParseMoment reads a moment of the past, and refuses to guess at one.
func ParseMoment(text string, now time.Time) (time.Time, error) {
	text = strings.Trim(strings.Join(strings.Fields(text), " "), `'"`)
	moment, problem := readMoment(text, now)
	if problem == "" && moment.After(now) {
		problem = "is in the future; it is now " + render.Time(now)
	}
	if problem != "" {
		return time.Time{}, UsageErrorf("%.80q %s\n  write a time as %s", text, problem, momentExamples)
	}
	return moment.UTC(), nil
}

// ParseFuture reads a moment to come, which may also be given as "in 2h".
func ParseFuture(text string, now time.Time) (time.Time, error) {
	text = strings.Trim(strings.Join(strings.Fields(text), " "), `'"`)
	moment, problem := readMoment(text, now)
	if rest, relative := strings.CutPrefix(text, "in "); relative {
		if length, ok := readLength(rest); ok {
			moment, problem = now.Add(length), ""
		}
	}
	if problem == "" && !moment.After(now) {
		problem = "has passed; it is now " + render.Time(now)
	}
	if problem != "" {
		return time.Time{}, UsageErrorf("%.80q %s\n  write a time as %s",
			text, problem, strings.Replace(momentExamples, "15m ago", "in 2h", 1))
	}
	return moment.UTC(), nil
}

const notAMoment = "is not a time"

func readMoment(text string, now time.Time) (moment time.Time, problem string) {
	if length, ok := strings.CutSuffix(text, " ago"); ok {
		ago, ok := readLength(length)
		if !ok {
			return moment, notAMoment
		}
		return now.Add(-ago), ""
	}
	parts := momentPattern.FindStringSubmatch(text)
	if parts == nil {
		return moment, notAMoment
	}
	layout := "2006-01-02 15:04"
	if parts[3] != "" {
		layout += ":05"
	}
	wall, err := time.Parse(layout, parts[1]+" "+parts[2]+parts[3])
	if err != nil {
		return moment, "is not a date and a time of day that exist"
	}
	return inZone(wall, parts[4])
}

func inZone(wall time.Time, name string) (moment time.Time, problem string) {
	switch strings.ToUpper(name) {
	case "":
		return moment, "has no time zone"
	case "Z", "UTC", "GMT":
		return wall, ""
	}
	if parts := offsetPattern.FindStringSubmatch(name); parts != nil {
		offset, _ := time.ParseDuration(parts[1] + parts[2] + "h0" + parts[3] + "m") // The pattern admits nothing else.
		return wall.Add(-offset), ""
	}
	zone, ok := model.LoadZone(name)
	if !ok {
		return moment, "has an unknown or ambiguous time zone; expected UTC, an offset or a full name"
	}
	switch moment, count := model.Occurrences(wall, zone); count {
	case 0:
		return moment, "never was, since the clocks skipped it"
	case 1:
		return moment, ""
	default:
		return moment, "came twice, since the clocks went back; give an offset"
	}
}

// readLength reads "15m", "1h30m" or "2 hours".
func readLength(text string) (time.Duration, bool) {
	const longest = 100 * 365 * 24 * time.Hour
	var total float64
	for rest := text; rest != ""; {
		parts := agoPattern.FindStringSubmatch(rest)
		if parts == nil || agoUnits[parts[2]] == 0 {
			return 0, false
		}
		number, _ := strconv.ParseFloat(parts[1], 64) // The pattern admits only numbers.
		total += number * float64(agoUnits[parts[2]])
		rest = rest[len(parts[0]):]
	}
	return time.Duration(total), text != "" && total <= float64(longest)
}
