// Package must ends a test at a step that it cannot go on without.
package must

import (
	"errors"
	"testing"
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
