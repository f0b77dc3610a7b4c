package config

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

const (
	maxPath = 1000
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

func (f field) matching(expected string) string {
	want := formOf[textForm](f.key.value).pattern
	return read(f, expected, func(text string) (string, bool) { return text, want().MatchString(text) })
}

func (f field) name() string {
	expected := fmt.Sprintf("a name of at most %d lower-case letters, digits and hyphens that starts with a letter", model.MaxName)
	return read(f, expected, func(text string) (string, bool) { return text, model.IsName(text) })
}

func (f field) jurisdiction() model.Jurisdiction {
	return model.Jurisdiction(f.matching("a label of letters, digits and hyphens, such as BR"))
}

// chosen reads one of the choices that the shape gives.
func chosen[T ~string](f field) T { return T(oneOf(f, formOf[choiceForm](f.key.value)...)) }

func oneOf[T ~string](f field, options ...T) T {
	text, ok := f.text(choices(options))
	if ok && !slices.Contains(options, T(text)) {
		f.expected("%s%s", choices(options), suggestion(text, options))
		return ""
	}
	return T(text)
}

// or gives a field a default that depends on others, and so is not in the shape.
func (f field) or(fallback string) field {
	f.key.absent.literal = fallback
	return f
}

func (f field) flag() bool {
	return read(f, "true or false", func(text string) (bool, bool) {
		value := strings.EqualFold(text, "true")
		return value, value || strings.EqualFold(text, "false")
	})
}

func (f field) count() int { return f.countOr("") }

// countOr names, in its complaint, what else the field could be.
func (f field) countOr(other string) int {
	most := formOf[countForm](f.key.value).most
	return read(f, other+"a whole number from 0 to "+strconv.Itoa(most), func(text string) (int, bool) {
		n, err := strconv.Atoi(text)
		return n, err == nil && n >= 0 && n <= most
	})
}

// durationOr is for a default that depends on other fields.
func (f field) durationOr(fallback time.Duration) model.Duration {
	if !f.present() {
		return model.Duration(fallback)
	}
	return f.duration()
}

func (f field) duration() model.Duration {
	const expected = "a duration with a unit (ms, s, m, h or d), such as 5s"
	text, ok := f.text(expected)
	if !ok {
		return 0
	}
	d, ok := model.ParseDuration(text)
	switch shape := formOf[durationForm](f.key.value); {
	case !ok:
		f.expected(expected)
	case d < shape.least || d > shape.most:
		f.expected("a duration from %s", shape)
	default:
		return model.Duration(d)
	}
	return 0
}

// percentage reads "99.9%".
func (f field) percentage() float64 {
	shape := formOf[percentForm](f.key.value)
	return read(f, fmt.Sprintf("a percentage from %s, with its sign", shape), func(text string) (float64, bool) {
		digits, marked := strings.CutSuffix(text, "%")
		value, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
		return value, marked && err == nil && value >= shape.least && value <= shape.most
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
