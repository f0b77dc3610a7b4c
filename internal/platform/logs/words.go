package logs

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// Whatever comes from a hook, a database, another server or the topology follows a colon or a quote.
	// The colon of a time or a port is none, and neither is that after a service's state, or before a node's warning.
	ownStart = regexp.MustCompile(`^(?:(?:starting|protected|degraded|failing-over|blocked|paused|down|see): )?` +
		`(?:[a-z0-9-]+: (?:PostgreSQL rejects|these parameters|its configuration) )?(?:\d:\d|\w'\w|[^:"'=\n` + "`" + `])*`)
	// The list is closed, so that what it finds says nothing but which of these it was.
	cause = regexp.MustCompile(`connection refused|connection reset|no route to host|no such host|` +
		`i/o timeout|handshake timeout|deadline exceeded|` +
		`[Pp]ermission denied|[Nn]o space left on device|no such file|does not exist|no server answers|` +
		`no leader|exit status \d{1,3}\b|signal: killed|` +
		`SQLSTATE [0-9A-Z]{5}\b|answered [1-5]\d\d\b|AccessDenied|NoSuchBucket`)
)

// OwnWords cuts a sentence where it begins to quote.
func OwnWords(text string) string {
	own := ownStart.FindString(text)
	if own == text {
		return text
	}
	return strings.TrimSpace(strings.TrimSpace(own) + " " + OnlyCauses(text[len(own):]))
}

// OnlyCauses keeps nothing of a text but the common causes of failure that it names.
func OnlyCauses(text string) string {
	causes := cause.FindAllString(text, -1)
	slices.Sort(causes)
	return "[" + strings.ReplaceAll(strings.Join(append([]string{"removed"}, slices.Compact(causes)...), "; "), ":", "") + "]"
}
