// These tests parse a file thousands of times on one goroutine, so make unit runs them without the race detector.
//go:build !race

package config

import (
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/config/shape"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/yamltree"
)

// specimen is a file with every key. The tests change one thing in it at a time, and ask the parser.
type specimen struct {
	root *yamltree.Node
	// places are its mappings with fixed keys.
	places []place
}

type place struct {
	path    string
	node    *yamltree.Node
	section shape.Section
}

func loadSpecimen(t *testing.T) *specimen {
	text, err := os.ReadFile("testdata/every-key.yaml")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Parse("every-key.yaml", text); err != nil {
		t.Fatal(err)
	}
	s := new(specimen)
	_, s.root = yamltree.Read(new(yamltree.Report), text)
	s.visit("", s.root, shape.File)
	return s
}

func (s *specimen) visit(path string, n *yamltree.Node, f shape.Form) {
	switch f := f.(type) {
	case shape.Section:
		s.places = append(s.places, place{path, n, f})
		for _, e := range n.Entries {
			key, _ := f.Find(e.Key)
			s.visit(path+"."+e.Key, e.Value, key.Form)
		}
	case shape.List:
		for i, item := range n.Items {
			s.visit(fmt.Sprintf("%s[%d]", path, i), item, f.Item)
		}
	case shape.Map:
		for _, e := range n.Entries {
			s.visit(path+"."+e.Key, e.Value, f.Value)
		}
	case shape.Either:
		for _, option := range f {
			if option, ok := option.(shape.Section); ok && (place{path, n, option}).fits() {
				s.visit(path, n, option)
				return
			}
		}
	}
}

func (p place) fits() bool {
	return !slices.ContainsFunc(p.node.Entries, func(e yamltree.Entry) bool { return !slices.Contains(p.section.Names(), e.Key) }) &&
		!slices.ContainsFunc(p.section.Keys, func(k shape.Key) bool {
			return k.Absent.Required && k.AppliesTo(p.variant()) && p.get(k.Name) == nil
		})
}

func (p place) get(name string) *yamltree.Node { return field{node: p.node}.optional(name).node }

func (p place) variant() string {
	if by := p.get(p.section.By); by != nil {
		return by.Text
	}
	by, _ := p.section.Find(p.section.By)
	return by.Absent.Literal
}

// with parses the specimen with one key set to a value, or with nil left out.
func (s *specimen) with(p place, name string, value *yamltree.Node) (model.Topology, string) {
	saved := p.node.Entries
	defer func(k yamltree.Kind) { p.node.Entries, p.node.Kind = saved, k }(p.node.Kind)
	p.node.Kind, p.node.Entries = yamltree.Mapping,
		slices.DeleteFunc(slices.Clone(saved), func(e yamltree.Entry) bool { return e.Key == name })
	if value != nil {
		p.node.Entries = append(p.node.Entries, yamltree.Entry{Key: name, Line: 1, Value: value})
	}
	topology, err := decodeTree(new(yamltree.Report), s.root)
	if err != nil {
		return topology, err.Error()
	}
	return topology, ""
}

func literal(text string) *yamltree.Node { return &yamltree.Node{Kind: yamltree.Scalar, Text: text} }

func TestShapeTheParserAcceptsEveryKeyOfTheSchema(t *testing.T) {
	s := loadSpecimen(t)
	eachSection(shape.File, func(want shape.Section) {
		for _, key := range want.Keys {
			for _, variant := range append([]string{""}, key.Only...) {
				if !slices.ContainsFunc(s.places, func(p place) bool {
					return &p.section.Keys[0] == &want.Keys[0] && p.get(key.Name) != nil && (variant == "" || p.variant() == variant)
				}) {
					t.Errorf("testdata/every-key.yaml lacks %s %s, of the section with the keys %v", variant, key.Name, want.Names())
				}
			}
		}
	})
}

var offeredKeys = regexp.MustCompile(`unknown key "no-such-key"; expected (.*)`)

func TestShapeTheParserAcceptsNoKeyThatTheSchemaLacks(t *testing.T) {
	s := loadSpecimen(t)
	for _, p := range s.places {
		_, problems := s.with(p, "no-such-key", literal("1"))
		offered := offeredKeys.FindStringSubmatch(problems)
		if offered == nil {
			t.Fatalf("%s takes an unknown key: %s", p.path, problems)
		}
		for _, name := range append(strings.Split(strings.Replace(offered[1], " or ", ", ", 1), ", "), p.section.Names()...) {
			if key, known := p.section.Find(name); known && key.AppliesTo(p.variant()) {
				continue
			}
			if _, problems := s.with(p, name, literal("1")); !strings.Contains(problems, name+" is set, but") &&
				!strings.Contains(problems, "unknown key") {
				t.Errorf("the parser takes %s.%s, and the schema does not: %s", p.path, name, problems)
			}
		}
	}
}

func TestShapeRequiredKeysAndDefaultsAreTheParsers(t *testing.T) {
	s := loadSpecimen(t)
	for _, p := range s.places {
		for _, key := range p.section.Keys {
			if p.get(key.Name) == nil && key.Name != p.section.By || !key.AppliesTo(p.variant()) {
				continue
			}
			without, problems := s.with(p, key.Name, nil)
			lacks := strings.Contains(problems, fmt.Sprintf("lacks the required key %q", key.Name))
			// Without its driver, a managed database is read as one with agents.
			if key.Absent.Required && problems == "" || lacks && !key.Absent.Required && !strings.Contains(key.Absent.Words, "required") {
				t.Errorf("%s.%s is required: %t; but without it the parser says: %s", p.path, key.Name, key.Absent.Required, problems)
			}
			if key.Absent.Literal == "" || problems != "" {
				continue
			}
			if written, problems := s.with(p, key.Name, literal(key.Absent.Literal)); !reflect.DeepEqual(written, without) {
				t.Errorf("%s.%s: the parser's default is not %s: %s", p.path, key.Name, key.Absent.Literal, problems)
			}
		}
	}
}

func TestShapeFormsAndRangesAreTheParsers(t *testing.T) {
	s := loadSpecimen(t)
	for _, p := range s.places {
		for _, key := range p.section.Keys {
			if p.get(key.Name) == nil {
				continue
			}
			wrong, want := misfit(key.Form)
			// The driver of a database chooses between two sections, each of which knows only its own.
			if key.Name == "driver" && strings.HasSuffix(p.path, ".database") || wrong == nil {
				continue
			}
			if _, problems := s.with(p, key.Name, wrong); !regexp.MustCompile(`(?m)\b` + key.Name + `(\[0\])? is .*; expected ` +
				want).MatchString(problems) {
				t.Errorf("%s.%s should expect %s; the parser says: %s", p.path, key.Name, want, problems)
			}
		}
	}
}

// misfit returns a value that is not of a form, and a pattern for what the parser should then ask for.
func misfit(f shape.Form) (*yamltree.Node, string) {
	switch f := f.(type) {
	case shape.Choice:
		return literal("?!?!?!"), shape.Choices(f) + "$"
	case shape.Flag:
		return literal("?"), "true or false"
	case shape.Number:
		return literal("?"), "a number"
	case shape.Count:
		return literal("-1"), fmt.Sprintf("a whole number from 0 to %d$", f.Most)
	case shape.Duration:
		return literal("9999d"), "a duration from " + f.String() + "$"
	case shape.Percent:
		return literal("101%"), "a percentage from " + f.String()
	case shape.Text:
		if f.Pattern != nil {
			return literal("?"), ""
		}
		return &yamltree.Node{Kind: yamltree.List}, ""
	case shape.List:
		if options, ok := f.Item.(shape.Choice); ok {
			wrong, want := misfit(options)
			return &yamltree.Node{Kind: yamltree.List, Items: []*yamltree.Node{wrong}}, want
		}
		return literal("?"), "a list"
	case shape.Map, shape.Section:
		return literal("?"), "a mapping"
	}
	return nil, ""
}
