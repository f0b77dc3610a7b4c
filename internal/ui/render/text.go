// Package render words the API's types for a person at a terminal.
//
// Much of what it prints was typed by somebody else or came from a hook, so
// every such text passes through [Clean].
package render

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/failoverd/failoverd/internal/core/model"
)

// Clean returns text on one line, without anything that a terminal would obey.
func Clean(text string) string {
	return strings.Map(func(c rune) rune {
		switch {
		case unicode.IsSpace(c):
			return ' '
		case unicode.IsControl(c), unicode.Is(unicode.Bidi_Control, c):
			return -1
		}
		return c
	}, text)
}

// CleanLines is [Clean] for a text that may have several lines.
func CleanLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Clean(line)
	}
	return strings.Join(lines, "\n")
}

// Duration rounds a length of time to what a person cares about.
func Duration(d time.Duration) string {
	switch {
	case d.Abs() < time.Second:
		return d.Round(time.Millisecond).String()
	case d.Abs() < time.Minute:
		return d.Round(10 * time.Millisecond).String()
	default:
		return d.Round(time.Second).String()
	}
}

// Time writes a moment in UTC, so that people in different regions read the same.
func Time(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

// Place writes "db1 (sao-paulo)", or only the region if there is no node.
func Place(p model.Placement) string {
	if p.Node == "" {
		return Clean(string(p.Region))
	}
	return Clean(fmt.Sprintf("%s (%s)", p.Node, p.Region))
}

// Table writes rows in aligned columns.
func Table(w io.Writer, indent string, rows [][]string) {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(columns, Clean(cell), "\t")
		}
		// A row that ended early would end its columns, and those below it would begin anew.
		fmt.Fprintln(columns, strings.Repeat("\t", max(0, len(rows[0])-len(row))))
	}
	_ = columns.Flush() // Writing to memory cannot fail.
	for i, line := range slices.Collect(strings.Lines(text.String())) {
		fmt.Fprintln(w, indent+strings.TrimRight(paintCells(w, line, rows[i]), " \n"))
	}
}

// say writes one line, cleaned.
func say(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, Clean(fmt.Sprintf(format, args...)))
}

// facts are the rows of a table of names and values.
type facts [][]string

func (f *facts) add(when bool, name, format string, args ...any) {
	if when {
		*f = append(*f, []string{name, fmt.Sprintf(format, args...)})
	}
}

// Refusal writes what a safety rule refused, why, and how to go ahead.
func Refusal(w io.Writer, refusal model.Refusal) {
	fmt.Fprintln(w, Paint(w, "refused")+":", Clean(refusal.Reason))
	refusalDetails(w, refusal)
	answers(w, refusal.Answers)
}

func refusalDetails(w io.Writer, refusal model.Refusal) {
	for _, detail := range refusal.Details {
		fmt.Fprintln(w, " ", Clean(detail))
	}
	if refusal.WritesStopped {
		fmt.Fprintln(w, "  writes have stopped")
	}
	if refusal.Command != "" {
		fmt.Fprintln(w, "  to go ahead:", Clean(refusal.Command))
	} else {
		fmt.Fprintf(w, "  the %s rule cannot be overridden\n", Clean(refusal.Rule))
	}
}

// Event writes one line of history.
func Event(w io.Writer, event model.Event) {
	line := event.Message
	if event.Service != "" {
		line = string(event.Service) + ": " + line
	}
	if event.By != "" {
		line += " (by " + event.By + ")"
	}
	fmt.Fprintf(w, "%s  %-14s  %s\n", Time(event.Time), Clean(event.Kind), Clean(line))
}

// Count is a number with its noun, in the plural unless it is one.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
