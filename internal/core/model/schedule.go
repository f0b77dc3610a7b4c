package model

import (
	"errors"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // A host without the zone files must read a schedule like any other.

	"github.com/robfig/cron/v3"
)

// Schedule says when something recurs. The zero Schedule is off.
type Schedule struct {
	Cron string `json:"cron"`
	// Zone is a name from the IANA time zone database.
	Zone string `json:"time_zone"`
}

// Next returns the first moment of the schedule that is later than after, or
// the zero time if the schedule is off. A time of day that the clocks skip
// comes as they jump, and one that they repeat comes only the first time.
func (s Schedule) Next(after time.Time) time.Time {
	zone, ok := LoadZone(s.Zone)
	if !ok {
		return time.Time{}
	}
	if period, ok := ParsePeriod(s.Cron); ok {
		return after.Truncate(period).Add(period)
	}
	spec, err := ParseCron(s.Cron)
	if err != nil {
		return time.Time{}
	}
	const everyHour = 1<<24 - 1
	if spec.Hour&everyHour == everyHour {
		// It names no time of day, so it keeps its pace through a change of the clocks.
		spec.Location = zone
		return spec.Next(after)
	}
	// The library skips and repeats with the clocks, so it is given one that never changes.
	spec.Location = time.UTC
	for wall := spec.Next(wallClock(after.In(zone))); !wall.IsZero(); wall = spec.Next(wall) {
		if at, _ := Occurrences(wall, zone); at.After(after) {
			return at.In(after.Location())
		}
	}
	return time.Time{}
}

// wallClock returns what a clock in t's zone shows, as a time in UTC.
func wallClock(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// Occurrences returns the first moment at which the clocks of a zone show wall
// or jump past it, and how many times they show it: 0, 1 or 2.
func Occurrences(wall time.Time, zone *time.Location) (first time.Time, count int) {
	// No zone changes its clocks twice in two days.
	_, before := wall.Add(-OneDay).In(zone).Zone()
	_, after := wall.Add(OneDay).In(zone).Zone()
	early, late := wall.Add(-time.Duration(before)*time.Second).In(zone), wall.Add(-time.Duration(after)*time.Second).In(zone)
	switch earlyShows, lateShows := wallClock(early).Equal(wall), wallClock(late).Equal(wall); {
	case earlyShows && lateShows && before != after:
		return early, 2
	case earlyShows:
		return early, 1
	case lateShows:
		return late, 1
	}
	jump, _ := early.ZoneBounds()
	return jump, 0
}

// Names without a slash, such as EST and CET, are left out: they look like abbreviations, and mean something else.
var zonePattern = regexp.MustCompile(`^(?:UTC|[A-Z][A-Za-z]{1,20}(?:/[A-Z][\w+-]{0,30}){1,2})$`)

// LoadZone finds UTC, or a time zone by a name such as America/Sao_Paulo.
func LoadZone(name string) (*time.Location, bool) {
	if !zonePattern.MatchString(name) {
		return nil, false
	}
	zone, err := time.LoadLocation(name)
	return zone, err == nil
}

// ParsePeriod reads "@every 6h".
func ParsePeriod(text string) (time.Duration, bool) {
	length, isPeriod := strings.CutPrefix(text, "@every ")
	period, ok := ParseDuration(length)
	return period, isPeriod && ok && period >= time.Second && period <= 365*OneDay
}

var (
	// The library knows Sunday only as 0, and crontab as 7 too.
	sunday, throughSunday = regexp.MustCompile(`([ ,])7((?:,\S*)?)$`), regexp.MustCompile(`-7((?:,\S*)?)$`)

	errPeriod = errors.New("@every takes a duration from 1s to 365d")
)

// ParseCron reads a cron expression of five fields, in UTC, or says why it never fires.
func ParseCron(text string) (*cron.SpecSchedule, error) {
	if strings.Contains(text, "=") {
		return nil, errors.New("the time zone goes in time_zone")
	}
	schedule, err := cron.ParseStandard(throughSunday.ReplaceAllString(sunday.ReplaceAllString(text, "${1}0$2"), "-6,0$1"))
	spec, isSpec := schedule.(*cron.SpecSchedule)
	switch {
	case strings.HasPrefix(text, "@every"):
		return nil, errPeriod
	case !isSpec:
		return nil, err
	}
	spec.Location = time.UTC
	if spec.Next(time.Unix(0, 0)).IsZero() {
		return nil, errors.New("no such day ever comes")
	}
	return spec, nil
}
