package fuzztest

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"
)

// Spoil returns a copy of a value, made through JSON, with up to three of its parts
// changed. A string becomes one of the words, so the caller knows every one that can appear.
func Spoil[T any](d *Dice, value T, words []string) T {
	spoilt := reflect.New(reflect.TypeOf(value))
	data, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(data, spoilt.Interface())
	}
	if err != nil {
		panic(fmt.Sprintf("a %T does not survive JSON: %v", value, err))
	}
	for range d.Roll(4) {
		spoiler{d, words}.change(spoilt.Elem())
	}
	return spoilt.Elem().Interface().(T)
}

type spoiler struct {
	*Dice
	words []string
}

// The first and the last of these lie outside the years that JSON can hold, once they are in UTC.
var moments = []time.Time{
	time.Date(0, 1, 1, 0, 0, 0, 0, time.FixedZone("", 3600)),
	{},
	time.Date(2020, 1, 1, 2, 0, 0, 0, time.UTC),
	time.Date(2500, 1, 1, 0, 0, 0, 1, time.UTC),
	time.Date(9999, 12, 31, 23, 59, 59, 0, time.FixedZone("", -3600)),
}

func (s spoiler) change(v reflect.Value) {
	switch {
	case !v.CanSet():
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(Pick(s.Dice, moments...)))
	case v.CanInt():
		v.SetInt(Pick(s.Dice, 0, 1, -1, v.Int()+1, v.Int()-1, 1<<20, 1<<30, math.MaxInt64, math.MinInt64))
	case v.CanUint():
		v.SetUint(Pick(s.Dice, 0, 1, 2, v.Uint()+1, v.Uint()-1, v.Uint()*2, math.MaxUint32, math.MaxUint64))
	case v.CanFloat():
		v.SetFloat(Pick(s.Dice, 0, -1, 100, math.MaxFloat64))
	case v.Kind() == reflect.Bool:
		v.SetBool(!v.Bool())
	case v.Kind() == reflect.String:
		v.SetString(Pick(s.Dice, s.words...))
	case v.Kind() == reflect.Struct:
		if v.NumField() > 0 {
			s.change(v.Field(s.Roll(v.NumField())))
		}
	case s.Roll(6) == 0:
		// This also ends a descent through a type that holds itself.
		v.SetZero()
	case v.Kind() == reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		s.change(v.Elem())
	case v.Kind() == reflect.Slice:
		at := s.Roll(v.Len() + 1)
		if at == v.Len() {
			v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
		}
		s.change(v.Index(at))
	case v.Kind() == reflect.Map:
		s.changeEntry(v)
	}
}

func (s spoiler) changeEntry(m reflect.Value) {
	if m.IsNil() {
		m.Set(reflect.MakeMap(m.Type()))
	}
	keys := m.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	fresh, entry := reflect.New(m.Type().Key()).Elem(), reflect.New(m.Type().Elem()).Elem()
	s.change(fresh)
	key := Pick(s.Dice, append(keys, fresh)...)
	if old := m.MapIndex(key); old.IsValid() && s.Roll(4) == 0 {
		m.SetMapIndex(key, reflect.Value{})
		return
	} else if old.IsValid() {
		entry.Set(old)
	}
	s.change(entry)
	m.SetMapIndex(key, entry)
}
