package model

import (
	"encoding/json"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// OneDay is the longest unit of a duration.
const OneDay = 24 * time.Hour

// DurationPattern is the form of a duration in the file.
var DurationPattern = regexp.MustCompile(`^(?:(\d{1,4}(?:\.\d+)?)d)?((?:\d+(?:\.\d+)?(?:h|m|s|ms))*)$`)

// ParseDuration reads a duration such as 5s or 2d12h.
func ParseDuration(text string) (time.Duration, bool) {
	parts := DurationPattern.FindStringSubmatch(text)
	if parts == nil || text == "" {
		return 0, false
	}
	days, _ := strconv.ParseFloat(parts[1], 64) // Zero if there are none.
	rest, err := time.ParseDuration("0s" + parts[2])
	return time.Duration(days*float64(OneDay)) + rest, err == nil
}

// FormatDuration writes a duration as a person would in the file.
func FormatDuration(d time.Duration) string {
	if d >= OneDay && d%OneDay == 0 {
		return strconv.Itoa(int(d/OneDay)) + "d"
	}
	text := d.String()
	if d >= time.Minute && d%time.Minute == 0 {
		text = strings.TrimSuffix(text, "0s")
	}
	if d >= time.Hour && d%time.Hour == 0 {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// Duration is a length of time that JSON carries as a number of seconds.
type Duration time.Duration

// Std returns the duration as the standard library's type.
func (d Duration) Std() time.Duration { return time.Duration(d) }

func (d Duration) String() string { return d.Std().String() }

// MarshalJSON writes seconds.
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(d.Std().Seconds()) }

// UnmarshalJSON reads seconds.
func (d *Duration) UnmarshalJSON(data []byte) error {
	var seconds float64
	if err := json.Unmarshal(data, &seconds); err != nil {
		return err
	}
	// Past its range, a conversion gives a number that differs between processors.
	switch nanoseconds := math.Round(seconds * float64(time.Second)); {
	case nanoseconds >= math.MaxInt64:
		*d = math.MaxInt64
	case nanoseconds <= math.MinInt64:
		*d = math.MinInt64
	default:
		*d = Duration(nanoseconds)
	}
	return nil
}

// Earlier and Later are min and max for moments. Of two that are equal, they return the first.
func Earlier(moments ...time.Time) time.Time { return slices.MinFunc(moments, time.Time.Compare) }
func Later(moments ...time.Time) time.Time   { return slices.MaxFunc(moments, time.Time.Compare) }
