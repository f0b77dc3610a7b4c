package config

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

// The shape of the file is described once, by the sections in shape_*.go. The decoder takes
// its keys, choices, patterns, ranges and defaults from them, and the schema and the tables
// of docs/configuration.md are made from them.

// section is a mapping whose keys are fixed.
type section struct {
	// title is set if the manual gives the section a table of its own.
	title string
	keys  []key
	// by is the key whose value says which of the others apply.
	by string
	// either are keys of which exactly one is set.
	either []string
}

type key struct {
	name   string
	value  form
	absent absence
	// doc is Markdown, with links relative to docs/.
	doc string
	// only are the values of the section's by with which the key may be set, or empty for all.
	only []string
}

func k(name string, value form, absent absence, doc string, only ...string) key {
	return key{name, value, absent, doc, only}
}

// absence is what leaving a key out means.
type absence struct {
	required bool
	// literal is the default as it would be written, and words describe one that depends on something.
	literal, words string
}

var needed, none = absence{required: true}, absence{}

func is(literal string) absence { return absence{literal: literal} }
func says(words string) absence { return absence{words: words} }

func (s section) names() []string {
	names := make([]string, len(s.keys))
	for i, key := range s.keys {
		names[i] = key.name
	}
	return names
}

func (s section) key(name string) (key, bool) {
	if at := slices.Index(s.names(), name); at >= 0 {
		return s.keys[at], true
	}
	return key{}, false
}

// unusedBy lists the keys that one value of by rules out.
func (s section) unusedBy(variant string) (names []string) {
	for _, key := range s.keys {
		if !key.appliesTo(variant) {
			names = append(names, key.name)
		}
	}
	return names
}

func (k key) appliesTo(variant string) bool {
	return len(k.only) == 0 || slices.Contains(k.only, variant)
}

// form is what a value looks like: a [section], or one of the types below.
type form interface{ schema(definitions) *jsonSchema }

type (
	// textForm is a scalar that matches a pattern, if it has one.
	textForm struct {
		label   string
		pattern pattern
	}
	durationForm struct {
		textForm
		least, most time.Duration
	}
	percentForm struct {
		textForm
		least, most float64
	}
	choiceForm []string
	flagForm   struct{}
	numberForm struct{}
	countForm  struct{ most int }
	listForm   struct{ item form }
	// mapForm is a mapping whose keys the user chooses.
	mapForm struct {
		key   textForm
		value form
	}
	// eitherForm takes any one of several forms.
	eitherForm []form
)

// String says in a word or two what the text is.
func (f textForm) String() string { return f.label }

func choice[T ~string](options ...T) (all choiceForm) {
	for _, option := range options {
		all = append(all, string(option))
	}
	return all
}

func within(least, most string) durationForm {
	f := durationForm{textForm: textForm{least + " to " + most, func() *regexp.Regexp { return model.DurationPattern }}}
	f.least, _ = model.ParseDuration(least)
	f.most, _ = model.ParseDuration(most)
	return f
}

func percent(least, most float64) percentForm {
	return percentForm{textForm{fmt.Sprintf("%v%% to %v%%", least, most), percentPattern}, least, most}
}

// formOf returns a form, or the first of its alternatives, that is of a type. It is zero if there is none.
func formOf[T form](f form) (found T) {
	options, several := f.(eitherForm)
	if !several {
		options = eitherForm{f}
	}
	for _, option := range options {
		if found, ok := option.(T); ok {
			return found
		}
	}
	return found
}

func keysOf(keys ...key) section { return section{keys: keys} }
func byName(value form) mapForm  { return mapForm{aName, value} }
func byRegion(value form) mapForm {
	return mapForm{textForm{"region", namePattern}, value}
}

// everywhere is one value for all regions, or one for each.
func everywhere(value form) eitherForm { return eitherForm{value, byRegion(value)} }

// These patterns only guide an editor: the parser asks for more than they do.
var (
	percentPattern = newPattern(`^[0-9.]+ *%$`)

	aName      = textForm{"name", namePattern}
	aText      = textForm{label: "text"}
	aFile      = textForm{label: "file"}
	aHost      = textForm{label: "host"}
	aDomain    = textForm{label: "DNS name"}
	aSchedule  = textForm{label: "schedule"}
	aTimeZone  = textForm{label: "time zone"}
	aHook      = textForm{"hook", hookPattern}
	aVariable  = textForm{"variable", envPattern}
	aDirectory = textForm{"directory", newPattern(`^/`)}
	anAddress  = textForm{"address", newPattern(`:\d+$`)}
	aURL       = textForm{"URL", newPattern(`^[Hh][Tt][Tt][Pp][Ss]?://[^/@ ]+(?:/|$)`)}
)

func like(want pattern) textForm { return textForm{"text", want} }

// secretKeys are the two ways to say where a secret is.
func secretKeys(name, doc string, only ...string) []key {
	return []key{k(name+"_file", aFile, none, doc, only...), k(name+"_env", aVariable, none, "The same, in the server's environment.", only...)}
}
