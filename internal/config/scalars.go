package config

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

const (
	maxName = model.MaxName
	maxPath = 1000
)

var (
	namePattern         pattern = func() *regexp.Regexp { return model.NamePattern }
	jurisdictionPattern         = newPattern(`^[A-Za-z][A-Za-z0-9-]{0,39}$`)
)

// read returns what parse makes of the field's text.
func read[T any](f field, expected string, parse func(string) (T, bool)) T {
	if text, ok := f.text(expected); ok {
		if value, ok := parse(text); ok {
			return value
		}
		f.expected("%s", expected)
	}
	return *new(T)
}

func (f field) matching(want pattern, expected string) string {
	return read(f, expected, func(text string) (string, bool) { return text, want().MatchString(text) })
}

func (f field) name() string {
	return f.matching(namePattern, "a name of at most "+strconv.Itoa(maxName)+" lower-case letters, digits and hyphens that starts with a letter")
}

func (f field) jurisdiction() model.Jurisdiction {
	return model.Jurisdiction(f.matching(jurisdictionPattern, "a label of letters, digits and hyphens, such as BR"))
}

// oneOf reads one of the options. The first is the default.
func oneOf[T ~string](f field, options ...T) T {
	if !f.present() {
		return options[0]
	}
	text, ok := f.text(choices(options))
	if ok && !slices.Contains(options, T(text)) {
		f.expected("%s%s", choices(options), suggestion(text, options))
		return ""
	}
	return T(text)
}

func (f field) flag(fallback bool) bool {
	if !f.present() {
		return fallback
	}
	return read(f, "true or false", func(text string) (bool, bool) {
		value := strings.EqualFold(text, "true")
		return value, value || strings.EqualFold(text, "false")
	})
}

func (f field) count(most int) int {
	return read(f, "a whole number from 0 to "+strconv.Itoa(most), func(text string) (int, bool) {
		n, err := strconv.Atoi(text)
		return n, err == nil && n >= 0 && n <= most
	})
}

func (f field) duration(fallback, least, most time.Duration) model.Duration {
	const expected = "a duration with a unit (ms, s, m, h or d), such as 5s"
	if !f.present() {
		return model.Duration(fallback)
	}
	text, ok := f.text(expected)
	if !ok {
		return 0
	}
	d, ok := model.ParseDuration(text)
	switch {
	case !ok:
		f.expected(expected)
	case d < least || d > most:
		f.expected("a duration from %s to %s", model.FormatDuration(least), model.FormatDuration(most))
	default:
		return model.Duration(d)
	}
	return 0
}

// percentage reads "99.9%".
func (f field) percentage(fallback, least, most float64) float64 {
	if !f.present() {
		return fallback
	}
	return read(f, fmt.Sprintf("a percentage from %v%% to %v%%, with its sign", least, most), func(text string) (float64, bool) {
		digits, marked := strings.CutSuffix(text, "%")
		value, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
		return value, marked && err == nil && value >= least && value <= most
	})
}

// prose reads what a person has written for another, on any number of lines.
func (f field) prose(most int) string {
	return read(f, fmt.Sprintf("at most %d bytes of UTF-8 text", most), func(text string) (string, bool) {
		text = strings.TrimSpace(text)
		return text, text != "" && len(text) <= most && model.IsPrintable(strings.ReplaceAll(text, "\n", " "))
	})
}

func isCleanPath(text string) bool {
	return len(text) <= maxPath && model.IsOneLine(text) && !strings.Contains(text, "\t") &&
		path.Clean(text) == text && text != "." && text != "/" && !slices.Contains(strings.Split(text, "/"), "..")
}

func (f field) directory() string {
	return read(f, `an absolute path below / with no ".", ".." or control characters`, func(text string) (string, bool) {
		text = strings.TrimSuffix(text, "/")
		return text, path.IsAbs(text) && isCleanPath(text)
	})
}

// file reads the path of a file on a member's host.
func (f field) file() string {
	return read(f, `a path that is absolute or inside the member's own directory, with no ".." or control characters`, func(text string) (string, bool) {
		text = strings.TrimPrefix(text, "./")
		return text, isCleanPath(text)
	})
}
