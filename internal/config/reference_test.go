package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/testkit/generated"
)

func TestGeneratedSchemaIsCurrent(t *testing.T) {
	schema, err := Schema()
	if err != nil {
		t.Fatal(err)
	}
	generated.File(t, "../../docs/failoverd.schema.json", string(schema))
}

func TestGeneratedKeyTablesAreCurrent(t *testing.T) {
	done := map[string]bool{}
	eachSection(fileShape, func(s section) {
		if s.title != "" && !done[s.title] {
			done[s.title] = true
			generated.Part(t, "../../docs/configuration.md", s.anchor(), table(s))
		}
	})
}

// subsets are the sections that the manual describes by another one, whose keys they share.
var subsets = map[string]section{"A class": serviceShape, "An undo": stepShape, "A check": stepShape}

func table(s section) string {
	var shared []string
	if whole, isSubset := subsets[s.title]; isSubset {
		s.keys = slices.DeleteFunc(slices.Clone(s.keys), func(k key) bool {
			_, has := whole.key(k.name)
			if has = has && k.name != s.by; has {
				shared = append(shared, k.name)
			}
			return has
		})
		return rowsOf(s) + fmt.Sprintf("\nIt also takes these keys of %s: `%s`.\n", link(whole), strings.Join(shared, "`, `"))
	}
	return rowsOf(s)
}

func rowsOf(s section) string {
	return "| Key | Value | Default | Meaning |\n|---|---|---|---|\n" + strings.Join(rows("", s), "")
}

func rows(prefix string, s section) (lines []string) {
	for _, key := range s.keys {
		absent := cmp.Or(key.absent.words, "none")
		switch others := slices.DeleteFunc(slices.Clone(s.either), func(name string) bool { return name == key.name }); {
		case key.absent.required:
			absent = "required"
		case key.absent.literal != "":
			absent = "`" + key.absent.literal + "`"
		case len(others) < len(s.either) && key.absent.words == "":
			absent = "this or `" + strings.Join(others, "` or `") + "`"
		}
		inner, path := untitled(key.value, prefix+key.name)
		if _, plain := key.value.(section); plain && inner != nil && key.absent == none && absent == "none" {
			absent = ""
		}
		lines = append(lines, fmt.Sprintf("| `%s` | %s | %s | %s |\n", prefix+key.name, describe(key.value), absent, key.meaning()))
		if inner != nil {
			lines = append(lines, rows(path+".", *inner)...)
		}
	}
	return lines
}

// untitled finds the section within a form that has no table of its own, and the path to it.
func untitled(f form, path string) (*section, string) {
	switch f := f.(type) {
	case section:
		if f.title == "" {
			return &f, path
		}
	case listForm:
		return untitled(f.item, path+"[]")
	case mapForm:
		return untitled(f.value, path+".NAME")
	}
	return nil, ""
}

func link(s section) string {
	title := s.title
	if title != strings.ToUpper(title) {
		title = strings.ToLower(title)
	}
	return fmt.Sprintf("[%s](#%s)", title, s.anchor())
}

func describe(f form) string {
	switch f := f.(type) {
	case section:
		if f.title == "" {
			return "keys"
		}
		return link(f)
	case fmt.Stringer:
		return f.String()
	case choiceForm:
		return "`" + strings.Join(f, "`, `") + "`"
	case flagForm:
		return "`true`, `false`"
	case numberForm:
		return "number"
	case countForm:
		return fmt.Sprint("0 to ", f.most)
	case listForm:
		return "list: " + describe(f.item)
	case mapForm:
		return fmt.Sprintf("by %s: %s", f.key, describe(f.value))
	case eitherForm:
		if _, perRegion := f[1].(mapForm); perRegion {
			return describe(f[0]) + ", or one by region"
		}
		return describe(f[0]) + " or " + describe(f[1])
	}
	panic(fmt.Sprintf("no words for %T", f))
}

func eachSection(f form, visit func(section)) {
	switch f := f.(type) {
	case section:
		visit(f)
		for _, key := range f.keys {
			eachSection(key.value, visit)
		}
	case listForm:
		eachSection(f.item, visit)
	case mapForm:
		eachSection(f.value, visit)
	case eitherForm:
		for _, option := range f {
			eachSection(option, visit)
		}
	}
}
