// Package shape describes the topology file, once. The decoder takes its keys, choices, patterns, ranges
// and defaults from here, and the JSON Schema and the tables of the manual are made from it.
package shape

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

// Section is a mapping whose keys are fixed.
type Section struct {
	// Title is set if the manual gives the section a table of its own.
	Title string
	Keys  []Key
	// By is the key whose value says which of the others apply.
	By string
	// Either are keys of which exactly one is set.
	Either []string
}

// Key is one key of a [Section].
type Key struct {
	Name   string
	Form   Form
	Absent absence
	// doc is Markdown, with links relative to docs/.
	doc string
	// Only are the values of the section's By with which the key may be set, or empty for all.
	Only []string
}

func k(name string, value Form, absent absence, doc string, only ...string) Key {
	return Key{name, value, absent, doc, only}
}

// absence is what leaving a key out means.
type absence struct {
	Required bool
	// Literal is the default as it would be written, and Words describe one that depends on something.
	Literal, Words string
}

// None is for a key that has no default.
var needed, None = absence{Required: true}, absence{}

// Default is for a key that stands for a fixed value when it is left out.
func Default(literal string) absence { return absence{Literal: literal} }

func says(words string, values ...any) absence { return absence{Words: quoting(words, values...)} }

// quoting fills each %v of a description in, as the value would be written in the file.
func quoting(words string, values ...any) string {
	for i, value := range values {
		if length, ok := value.(time.Duration); ok {
			values[i] = model.FormatDuration(length)
		}
	}
	return fmt.Sprintf(words, values...)
}

// Names lists the keys in order.
func (s Section) Names() []string {
	names := make([]string, len(s.Keys))
	for i, key := range s.Keys {
		names[i] = key.Name
	}
	return names
}

// Find returns a key by its name.
func (s Section) Find(name string) (Key, bool) {
	if at := slices.Index(s.Names(), name); at >= 0 {
		return s.Keys[at], true
	}
	return Key{}, false
}

// UnusedBy lists the keys that one value of By rules out.
func (s Section) UnusedBy(variant string) (names []string) {
	for _, key := range s.Keys {
		if !key.AppliesTo(variant) {
			names = append(names, key.Name)
		}
	}
	return names
}

// AppliesTo reports whether the key may be set with a value of its section's By.
func (k Key) AppliesTo(variant string) bool {
	return len(k.Only) == 0 || slices.Contains(k.Only, variant)
}

// Form is what a value looks like: a [Section], or one of the types below.
type Form interface{ schema(definitions) *jsonSchema }

type (
	// Text is a scalar that matches a pattern, if it has one.
	Text struct {
		label   string
		Pattern pattern
	}
	// Duration and Percent are held to a range.
	Duration struct {
		Text
		Least, Most time.Duration
	}
	Percent struct {
		Text
		Least, Most float64
	}
	// Choice is one of a few words.
	Choice []string
	Flag   struct{}
	Number struct{}
	// Count is a whole number from zero.
	Count struct{ Most int }
	List  struct{ Item Form }
	// Map is a mapping whose keys the user chooses.
	Map struct {
		Key   Text
		Value Form
	}
	// Either takes any one of several forms.
	Either []Form
)

// String says in a word or two what the text is.
func (f Text) String() string { return f.label }

func choice[T ~string](options ...T) (all Choice) {
	for _, option := range options {
		all = append(all, string(option))
	}
	return all
}

// Within is a duration between two that are written as in the file.
func Within(least, most string) Duration {
	f := Duration{Text: Text{least + " to " + most, func() *regexp.Regexp { return model.DurationPattern }}}
	f.Least, _ = model.ParseDuration(least)
	f.Most, _ = model.ParseDuration(most)
	return f
}

func percent(least, most float64) Percent {
	return Percent{Text{fmt.Sprintf("%v%% to %v%%", least, most), percentPattern}, least, most}
}

// As returns a form, or the first of its alternatives, that is of a type. It is zero if there is none.
func As[T Form](f Form) (found T) {
	options, several := f.(Either)
	if !several {
		options = Either{f}
	}
	for _, option := range options {
		if found, ok := option.(T); ok {
			return found
		}
	}
	return found
}

func keysOf(keys ...Key) Section { return Section{Keys: keys} }
func byName(value Form) Map      { return Map{aName, value} }
func byRegion(value Form) Map    { return Map{Text{"region", namePattern}, value} }

// everywhere is one value for all regions, or one for each.
func everywhere(value Form) Either { return Either{value, byRegion(value)} }

// These patterns only guide an editor: the parser asks for more than they do.
var (
	percentPattern = NewPattern(`^[0-9.]+ *%$`)

	aName      = Text{"name", namePattern}
	aText      = Text{label: "text"}
	aFile      = Text{label: "file"}
	aHost      = Text{label: "host"}
	aDomain    = Text{label: "DNS name"}
	aSchedule  = Text{label: "schedule"}
	aTimeZone  = Text{label: "time zone"}
	aHook      = Text{"hook", hookPattern}
	aVariable  = Text{"variable", envPattern}
	aDirectory = Text{"directory", NewPattern(`^/`)}
	anAddress  = Text{"address", NewPattern(`:\d+$`)}
	aURL       = Text{"URL", NewPattern(`^[Hh][Tt][Tt][Pp][Ss]?://[^/@ ]+(?:/|$)`)}
)

func like(want pattern) Text { return Text{"text", want} }

// secretKeys are the two ways to say where a secret is.
func secretKeys(name, doc string, only ...string) []Key {
	return []Key{k(name+"_file", aFile, None, doc, only...),
		k(name+"_env", aVariable, None, "The same, in the server's environment.", only...)}
}
