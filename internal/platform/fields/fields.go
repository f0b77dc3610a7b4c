// Package fields visits every string within a value, so that a rule about strings misses no field that is added later.
package fields

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Text is one string, and where it is.
type Text struct {
	Value string
	// Key is the JSON key of the field that holds it, also if that is through a list or a map.
	Key string
	// Entry is its key in that map.
	Entry string
	// Path leads to it from the top, as in "services.orders.capacity[0].run".
	Path string
	// Typed is set if it has a type of its own, as names, addresses and enumerations do.
	Typed bool
}

// Rewrite replaces each string that is not empty with what change returns. It writes nothing where that is the same.
func Rewrite[T any](value *T, change func(Text) string) {
	rewrite(reflect.ValueOf(value), Text{}, change)
}

// Visit calls look with each string that is not empty, in a fixed order.
func Visit[T any](value T, look func(Text)) {
	Rewrite(&value, func(text Text) string { look(text); return text.Value })
}

func rewrite(v reflect.Value, at Text, change func(Text) string) (changed bool) {
	below := func(step string) Text {
		next := at
		next.Path = strings.TrimPrefix(at.Path+step, ".")
		return next
	}
	switch v.Kind() {
	case reflect.String:
		if at.Value, at.Typed = v.String(), v.Type() != reflect.TypeFor[string](); at.Value != "" {
			if next := change(at); next != at.Value {
				v.SetString(next)
				return true
			}
		}
	case reflect.Pointer:
		return !v.IsNil() && rewrite(v.Elem(), at, change)
	case reflect.Struct:
		for field, value := range v.Fields() {
			next := at
			if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" || !field.Anonymous {
				key = cmp.Or(key, field.Name)
				next = below("." + key)
				next.Key, next.Entry = key, ""
			}
			changed = field.IsExported() && rewrite(value, next, change) || changed
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			changed = rewrite(v.Index(i), below(fmt.Sprintf("[%d]", i)), change) || changed
		}
	case reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		for _, key := range keys {
			entry, next := reflect.New(v.Type().Elem()).Elem(), below(fmt.Sprint(".", key))
			entry.Set(v.MapIndex(key))
			if next.Entry = fmt.Sprint(key); rewrite(entry, next, change) {
				v.SetMapIndex(key, entry)
				changed = true
			}
		}
	default:
	}
	return changed
}
