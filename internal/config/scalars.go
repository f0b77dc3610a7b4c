package config

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/config/shape"
	"github.com/failoverd/failoverd/internal/core/model"
)

const maxPath = 1000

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

// satisfying reads text that is kept as it is written.
func (f field) satisfying(expected string, valid func(string) bool) string {
	return read(f, expected, func(text string) (string, bool) { return text, valid(text) })
}

func (f field) matching(expected string) string {
	return f.satisfying(expected, func(text string) bool { return shape.As[shape.Text](f.key.Form).Pattern().MatchString(text) })
}

func (f field) name() string {
	expected := fmt.Sprintf("a name of at most %d lower-case letters, digits and hyphens that starts with a letter", model.MaxName)
	return f.satisfying(expected, model.IsName)
}

func (f field) jurisdiction() model.Jurisdiction {
	return model.Jurisdiction(f.matching("a label of letters, digits and hyphens, such as BR"))
}

// chosen reads one of the choices that the shape gives.
func chosen[T ~string](f field) T { return T(oneOf(f, shape.As[shape.Choice](f.key.Form)...)) }

func oneOf[T ~string](f field, options ...T) T {
	text, ok := f.text(shape.Choices(options))
	if ok && !slices.Contains(options, T(text)) {
		f.expected("%s%s", shape.Choices(options), shape.Suggestion(text, options))
		return ""
	}
	return T(text)
}

// or gives a field a default that depends on others, and so is not in the shape.
func (f field) or(fallback string) field {
	f.key.Absent.Literal = fallback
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
	most := shape.As[shape.Count](f.key.Form).Most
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
	switch want := shape.As[shape.Duration](f.key.Form); {
	case !ok:
		f.expected(expected)
	case d < want.Least || d > want.Most:
		f.expected("a duration from %s", want)
	default:
		return model.Duration(d)
	}
	return 0
}

// percentage reads "99.9%".
func (f field) percentage() float64 {
	want := shape.As[shape.Percent](f.key.Form)
	return read(f, fmt.Sprintf("a percentage from %s, with its sign", want), func(text string) (float64, bool) {
		digits, marked := strings.CutSuffix(text, "%")
		value, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
		return value, marked && err == nil && value >= want.Least && value <= want.Most
	})
}

// prose reads what a person has written for another, on any number of lines.
func (f field) prose(most int) string {
	return f.lines(fmt.Sprintf("at most %d bytes of UTF-8 text", most), most)
}

func (f field) lines(expected string, most int) string {
	return read(f, expected, func(text string) (string, bool) {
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
	return read(f, `a path that is absolute or inside the member's own directory, with no ".." or control characters`,
		func(text string) (string, bool) {
			text = strings.TrimPrefix(text, "./")
			return text, isCleanPath(text)
		})
}

func (f field) timeZone() string {
	return read(f, "UTC, or the name of a time zone such as America/Sao_Paulo", func(text string) (string, bool) {
		_, ok := model.LoadZone(text)
		return text, ok
	})
}

func (f field) schedule(zone string) model.Schedule {
	const expected = `a cron expression of five fields, such as "0 2 * * *", or off`
	text := read(f, expected, func(text string) (string, bool) {
		text = strings.Join(strings.Fields(text), " ")
		return text, text != "" && model.IsOneLine(text)
	})
	if text == "" || strings.EqualFold(text, "off") {
		return model.Schedule{}
	}
	if _, ok := model.ParsePeriod(text); !ok {
		if _, err := model.ParseCron(text); err != nil {
			f.expected("%s (%.120s)", expected, err)
		}
	}
	return model.Schedule{Cron: text, Zone: zone}
}

func (f field) hook() string {
	return f.matching("the name of a file in the server's hooks directory, with no path or arguments")
}

// decodeSecret reads where a secret is, from the keys NAME_file and NAME_env.
func decodeSecret(o object, name string) (file, env string) {
	file, env = o.optional(name+"_file").file(), o.optional(name+"_env").matching("the name of an environment variable")
	if file != "" && env != "" {
		o.errorf(`has both "%s_file" and "%[1]s_env"; expected at most one of them`, name)
	}
	return file, env
}

func (f field) databaseName() string {
	return f.satisfying("the name of a database, of at most 63 bytes", isSQLName)
}

func isSQLName(text string) bool {
	return text != "" && len(text) <= maxDatabaseName && model.IsOneLine(text)
}
