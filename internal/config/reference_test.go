package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/config/shape"
	"github.com/failoverd/failoverd/internal/testkit/generated"
)

func TestGeneratedSchemaIsCurrent(t *testing.T) {
	schema, err := shape.JSONSchema()
	if err != nil {
		t.Fatal(err)
	}
	generated.File(t, "../../docs/failoverd.schema.json", string(schema))
}

func TestGeneratedKeyTablesAreCurrent(t *testing.T) {
	done := map[string]bool{}
	eachSection(shape.File, func(s shape.Section) {
		if s.Title != "" && !done[s.Title] {
			done[s.Title] = true
			generated.Part(t, "../../docs/configuration.md", s.Anchor(), table(s))
		}
	})
}

// subsets are the sections that the manual describes by another one, whose keys they share.
var subsets = map[string]shape.Section{"A class": shape.Service, "An undo": shape.Step, "A check": shape.Step}

func table(s shape.Section) string {
	var shared []string
	if whole, isSubset := subsets[s.Title]; isSubset {
		s.Keys = slices.DeleteFunc(slices.Clone(s.Keys), func(k shape.Key) bool {
			_, has := whole.Find(k.Name)
			if has = has && k.Name != s.By; has {
				shared = append(shared, k.Name)
			}
			return has
		})
		return rowsOf(s) + fmt.Sprintf("\nIt also takes these keys of %s: `%s`.\n", link(whole), strings.Join(shared, "`, `"))
	}
	return rowsOf(s)
}

func rowsOf(s shape.Section) string {
	return "| Key | Value | Default | Meaning |\n|---|---|---|---|\n" + strings.Join(rows("", s), "")
}

func rows(prefix string, s shape.Section) (lines []string) {
	for _, key := range s.Keys {
		absent := cmp.Or(key.Absent.Words, "none")
		switch others := slices.DeleteFunc(slices.Clone(s.Either), func(name string) bool { return name == key.Name }); {
		case key.Absent.Required:
			absent = "required"
		case key.Absent.Literal != "":
			absent = "`" + key.Absent.Literal + "`"
		case len(others) < len(s.Either) && key.Absent.Words == "":
			absent = "this or `" + strings.Join(others, "` or `") + "`"
		}
		inner, path := untitled(key.Form, prefix+key.Name)
		if _, plain := key.Form.(shape.Section); plain && inner != nil && key.Absent == shape.None && absent == "none" {
			absent = ""
		}
		lines = append(lines, fmt.Sprintf("| `%s` | %s | %s | %s |\n", prefix+key.Name, describe(key.Form), absent, key.Meaning()))
		if inner != nil {
			lines = append(lines, rows(path+".", *inner)...)
		}
	}
	return lines
}

// untitled finds the section within a form that has no table of its own, and the path to it.
func untitled(f shape.Form, path string) (*shape.Section, string) {
	switch f := f.(type) {
	case shape.Section:
		if f.Title == "" {
			return &f, path
		}
	case shape.List:
		return untitled(f.Item, path+"[]")
	case shape.Map:
		return untitled(f.Value, path+".NAME")
	}
	return nil, ""
}

func link(s shape.Section) string {
	title := s.Title
	if title != strings.ToUpper(title) {
		title = strings.ToLower(title)
	}
	return fmt.Sprintf("[%s](#%s)", title, s.Anchor())
}

func describe(f shape.Form) string {
	switch f := f.(type) {
	case shape.Section:
		if f.Title == "" {
			return "keys"
		}
		return link(f)
	case fmt.Stringer:
		return f.String()
	case shape.Choice:
		return "`" + strings.Join(f, "`, `") + "`"
	case shape.Flag:
		return "`true`, `false`"
	case shape.Number:
		return "number"
	case shape.Count:
		return fmt.Sprint("0 to ", f.Most)
	case shape.List:
		return "list: " + describe(f.Item)
	case shape.Map:
		return fmt.Sprintf("by %s: %s", f.Key, describe(f.Value))
	case shape.Either:
		if _, perRegion := f[1].(shape.Map); perRegion {
			return describe(f[0]) + ", or one by region"
		}
		return describe(f[0]) + " or " + describe(f[1])
	}
	panic(fmt.Sprintf("no words for %T", f))
}

func eachSection(f shape.Form, visit func(shape.Section)) {
	switch f := f.(type) {
	case shape.Section:
		visit(f)
		for _, key := range f.Keys {
			eachSection(key.Form, visit)
		}
	case shape.List:
		eachSection(f.Item, visit)
	case shape.Map:
		eachSection(f.Value, visit)
	case shape.Either:
		for _, option := range f {
			eachSection(option, visit)
		}
	}
}
