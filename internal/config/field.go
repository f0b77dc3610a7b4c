package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/config/shape"
	"github.com/failoverd/failoverd/internal/platform/yamltree"
)

// field is a place in the file, which may have been left out. Reading one
// never stops the parse: a wrong value is reported and reads as the zero value,
// which later checks pass over so that one mistake gives one error.
type field struct {
	report *yamltree.Report
	// path is where the field is, such as "services.orders.home".
	path string
	// line is that of the field's key or, if it was left out, of its parent's.
	line int
	node *yamltree.Node
	// key is what the shape of the file says of the field: its form, its range and its default.
	key shape.Key
}

func (f field) present() bool { return f.node != nil }

// errorf reports a sentence whose subject is the field.
func (f field) errorf(format string, args ...any) {
	f.report.Add(f.line, "%s %s", cmp.Or(f.path, "the file"), fmt.Sprintf(format, args...))
}

// expected reports that the field's value is not what it should be.
func (f field) expected(format string, args ...any) {
	f.errorf("is %s; expected %s", f.node.Describe(), fmt.Sprintf(format, args...))
}

var plainKey = shape.NewPattern(`^[\w.-]{1,80}$`)

func (f field) child(name string, line int, n *yamltree.Node, want shape.Key) field {
	if !plainKey().MatchString(name) {
		name = yamltree.Quote(name)
	}
	return field{f.report, strings.TrimPrefix(f.path+"."+name, "."), line, n, want}
}

// text returns the field's scalar or its default, and false if it has none.
func (f field) text(expected string) (string, bool) {
	if !f.present() {
		return f.key.Absent.Literal, f.key.Absent.Literal != ""
	}
	if f.node.Kind != yamltree.Scalar {
		f.expected("%s", expected)
		return "", false
	}
	return f.node.Text, true
}

// is reports whether the field is of a kind, and complains if it holds another.
// A key with nothing after it counts as an empty list or mapping.
func (f field) is(k yamltree.Kind, expected string) bool {
	if f.present() && f.node.Kind != k && f.node.Kind != yamltree.Null {
		f.expected("%s", expected)
	}
	return f.present() && f.node.Kind == k
}

// empty reports whether the field is there but holds nothing.
func (f field) empty() bool {
	return f.present() && f.node.Kind != yamltree.Scalar && len(f.node.Items)+len(f.node.Entries) == 0
}

func (f field) list() []field {
	if !f.is(yamltree.List, "a list") {
		return nil
	}
	items, want := make([]field, len(f.node.Items)), shape.As[shape.List](f.key.Form)
	for i, item := range f.node.Items {
		items[i] = field{f.report, fmt.Sprintf("%s[%d]", f.path, i), item.Line, item, shape.Key{Form: want.Item}}
	}
	return items
}

// pair is an entry of a mapping whose keys the user chooses.
type pair struct{ key, value field }

func (f field) pairs() []pair {
	if !f.is(yamltree.Mapping, "a mapping of names to values") {
		return nil
	}
	pairs, want := make([]pair, len(f.node.Entries)), shape.As[shape.Map](f.key.Form)
	for i, e := range f.node.Entries {
		name := field{f.report, "a key of " + f.path, e.Line, &yamltree.Node{Kind: yamltree.Scalar, Line: e.Line, Text: e.Key},
			shape.Key{Form: want.Key}}
		pairs[i] = pair{name, f.child(e.Key, e.Line, e.Value, shape.Key{Form: want.Value})}
	}
	return pairs
}

// object is a mapping whose keys are fixed.
type object struct {
	field
	// excused are keys not to report as missing, since an error about them is out already.
	excused []string
}

// object reports every key that the field's shape lacks.
func (f field) object() object { return f.objectOf(f.section().Names()...) }

func (f field) section() shape.Section { return shape.As[shape.Section](f.key.Form) }

// as chooses among the sections that a field may be.
func (f field) as(s shape.Section) field {
	f.key.Form = s
	return f
}

// objectOf reports every key of the field but the given ones.
func (f field) objectOf(keys ...string) object {
	o := object{field: f}
	if !f.is(yamltree.Mapping, "a mapping with the keys "+shape.Choices(keys)) {
		if !f.empty() {
			o.excused = keys
		}
		return o
	}
	for _, e := range f.node.Entries {
		if slices.Contains(keys, e.Key) || f.path == "" && strings.HasPrefix(e.Key, "x-") {
			continue
		}
		at := f
		at.line = e.Line
		at.errorf("has the unknown key %s%s; expected %s", yamltree.Quote(e.Key), shape.Suggestion(e.Key, keys), shape.Choices(keys))
		if meant, ok := shape.Nearest(e.Key, keys); ok {
			o.excused = append(o.excused, meant)
		}
	}
	return o
}

// optional returns one of a mapping's fields, and complains of nothing.
func (f field) optional(name string) field {
	want, _ := f.section().Find(name)
	if f.present() {
		for _, e := range f.node.Entries {
			if e.Key == name {
				return f.child(name, e.Line, e.Value, want)
			}
		}
	}
	return f.child(name, f.line, nil, want)
}

func (o object) excuses(key string) bool { return slices.Contains(o.excused, key) }

func (o object) required(key string) field {
	f := o.optional(key)
	if !f.present() && !o.excuses(key) {
		o.errorf("lacks the required key %q", key)
	}
	return f
}

// either returns two fields of which there should be exactly one.
func (o object) either(a, b string) (field, field) {
	first, second := o.optional(a), o.optional(b)
	switch {
	case first.present() && second.present():
		o.errorf("has both %q and %q; expected one of them", a, b)
	case !first.present() && !second.present() && !o.excuses(a) && !o.excuses(b):
		o.errorf("has neither %q nor %q; expected one of them", a, b)
	}
	return first, second
}

// refuse reports each of the keys that is set, as of no use to what the object is.
func (o object) refuse(user string, keys ...string) {
	for _, key := range keys {
		if extra := o.optional(key); extra.present() {
			extra.errorf("is set, but %s does not use it", user)
		}
	}
}

// refuseUnused reports each key that the shape gives only to other variants.
func (o object) refuseUnused(user, variant string) {
	o.refuse(user, o.section().UnusedBy(variant)...)
}

// each reads a list.
func each[T any](f field, value func(field) T) (values []T) {
	for _, item := range f.list() {
		values = append(values, value(item))
	}
	return values
}

// among reads the name of one of the file's things of some kind.
func among[T ~string](f field, kind string, names []T) T {
	if !f.present() {
		return ""
	} else if len(names) == 0 {
		f.expected("one of the file's %s, but it has none", kind)
		return ""
	}
	return oneOf(f, names...)
}
