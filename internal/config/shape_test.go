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

	"github.com/failoverd/failoverd/internal/core/model"
)

// specimen is a file with every key. The tests change one thing in it at a time, and ask the parser.
type specimen struct {
	root *node
	// places are its mappings with fixed keys.
	places []place
}

type place struct {
	path    string
	node    *node
	section section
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
	s.root, _ = readTree(new(report), string(text))
	s.visit("", s.root, fileShape)
	return s
}

func (s *specimen) visit(path string, n *node, f form) {
	switch f := f.(type) {
	case section:
		s.places = append(s.places, place{path, n, f})
		for _, e := range n.entries {
			key, _ := f.key(e.key)
			s.visit(path+"."+e.key, e.value, key.value)
		}
	case listForm:
		for i, item := range n.items {
			s.visit(fmt.Sprintf("%s[%d]", path, i), item, f.item)
		}
	case mapForm:
		for _, e := range n.entries {
			s.visit(path+"."+e.key, e.value, f.value)
		}
	case eitherForm:
		for _, option := range f {
			if option, ok := option.(section); ok && (place{path, n, option}).fits() {
				s.visit(path, n, option)
				return
			}
		}
	}
}

func (p place) fits() bool {
	return !slices.ContainsFunc(p.node.entries, func(e entry) bool { return !slices.Contains(p.section.names(), e.key) }) &&
		!slices.ContainsFunc(p.section.keys, func(k key) bool { return k.absent.required && k.appliesTo(p.variant()) && p.get(k.name) == nil })
}

func (p place) get(name string) *node { return field{node: p.node}.optional(name).node }

func (p place) variant() string {
	if by := p.get(p.section.by); by != nil {
		return by.text
	}
	by, _ := p.section.key(p.section.by)
	return by.absent.literal
}

// with parses the specimen with one key set to a value, or with nil left out.
func (s *specimen) with(p place, name string, value *node) (model.Topology, string) {
	saved := p.node.entries
	defer func(k kind) { p.node.entries, p.node.kind = saved, k }(p.node.kind)
	p.node.kind, p.node.entries = mapping, slices.DeleteFunc(slices.Clone(saved), func(e entry) bool { return e.key == name })
	if value != nil {
		p.node.entries = append(p.node.entries, entry{name, 1, value})
	}
	topology, err := decodeTree(new(report), s.root)
	if err != nil {
		return topology, err.Error()
	}
	return topology, ""
}

func literal(text string) *node { return &node{kind: scalar, text: text} }

func TestShapeTheParserAcceptsEveryKeyOfTheSchema(t *testing.T) {
	s := loadSpecimen(t)
	eachSection(fileShape, func(want section) {
		for _, key := range want.keys {
			for _, variant := range append([]string{""}, key.only...) {
				if !slices.ContainsFunc(s.places, func(p place) bool {
					return &p.section.keys[0] == &want.keys[0] && p.get(key.name) != nil && (variant == "" || p.variant() == variant)
				}) {
					t.Errorf("testdata/every-key.yaml lacks %s %s, of the section with the keys %v", variant, key.name, want.names())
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
		for _, name := range append(strings.Split(strings.Replace(offered[1], " or ", ", ", 1), ", "), p.section.names()...) {
			if key, known := p.section.key(name); known && key.appliesTo(p.variant()) {
				continue
			}
			if _, problems := s.with(p, name, literal("1")); !strings.Contains(problems, name+" is set, but") && !strings.Contains(problems, "unknown key") {
				t.Errorf("the parser takes %s.%s, and the schema does not: %s", p.path, name, problems)
			}
		}
	}
}

func TestShapeRequiredKeysAndDefaultsAreTheParsers(t *testing.T) {
	s := loadSpecimen(t)
	for _, p := range s.places {
		for _, key := range p.section.keys {
			if p.get(key.name) == nil && key.name != p.section.by || !key.appliesTo(p.variant()) {
				continue
			}
			without, problems := s.with(p, key.name, nil)
			lacks := strings.Contains(problems, fmt.Sprintf("lacks the required key %q", key.name))
			// Without its driver, a managed database is read as one with agents.
			if key.absent.required && problems == "" || lacks && !key.absent.required && !strings.Contains(key.absent.words, "required") {
				t.Errorf("%s.%s is required: %t; but without it the parser says: %s", p.path, key.name, key.absent.required, problems)
			}
			if key.absent.literal == "" || problems != "" {
				continue
			}
			if written, problems := s.with(p, key.name, literal(key.absent.literal)); !reflect.DeepEqual(written, without) {
				t.Errorf("%s.%s: the parser's default is not %s: %s", p.path, key.name, key.absent.literal, problems)
			}
		}
	}
}

func TestShapeFormsAndRangesAreTheParsers(t *testing.T) {
	s := loadSpecimen(t)
	for _, p := range s.places {
		for _, key := range p.section.keys {
			if p.get(key.name) == nil {
				continue
			}
			wrong, want := misfit(key.value)
			// The driver of a database chooses between two sections, each of which knows only its own.
			if key.name == "driver" && strings.HasSuffix(p.path, ".database") || wrong == nil {
				continue
			}
			if _, problems := s.with(p, key.name, wrong); !regexp.MustCompile(`(?m)\b` + key.name + `(\[0\])? is .*; expected ` + want).MatchString(problems) {
				t.Errorf("%s.%s should expect %s; the parser says: %s", p.path, key.name, want, problems)
			}
		}
	}
}

// misfit returns a value that is not of a form, and a pattern for what the parser should then ask for.
func misfit(f form) (*node, string) {
	switch f := f.(type) {
	case choiceForm:
		return literal("?!?!?!"), choices(f) + "$"
	case flagForm:
		return literal("?"), "true or false"
	case numberForm:
		return literal("?"), "a number"
	case countForm:
		return literal("-1"), fmt.Sprintf("a whole number from 0 to %d$", f.most)
	case durationForm:
		return literal("9999d"), "a duration from " + f.String() + "$"
	case percentForm:
		return literal("101%"), "a percentage from " + f.String()
	case textForm:
		if f.pattern != nil {
			return literal("?"), ""
		}
		return &node{kind: list}, ""
	case listForm:
		if options, ok := f.item.(choiceForm); ok {
			wrong, want := misfit(options)
			return &node{kind: list, items: []*node{wrong}}, want
		}
		return literal("?"), "a list"
	case mapForm, section:
		return literal("?"), "a mapping"
	}
	return nil, ""
}
