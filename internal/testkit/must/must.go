// Package must ends a test at a step that it cannot go on without.
package must

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

// Do ends the test if there is any error.
func Do(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// Get returns the result of a call. It panics at an error, since a call's results cannot be passed beside a test.
func Get[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Fail ends the test unless there is an error that says all the parts.
func Fail(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(err.Error(), part) }) {
		t.Fatalf("got the error %v, want one with %q", err, parts)
	}
}

// FailAs is [Fail] for an error that must also be of a kind, if one is given.
func FailAs(t testing.TB, err, kind error, parts ...string) {
	t.Helper()
	if kind != nil && !errors.Is(err, kind) {
		t.Fatalf("got the error %v, want one of the kind %v", err, kind)
	}
	Fail(t, err, parts...)
}

// Equal ends the test unless two values are deeply equal.
func Equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %v\nwant %v", what, got, want)
	}
}

// Eventually waits for a condition, and ends the test if that takes a minute.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}
