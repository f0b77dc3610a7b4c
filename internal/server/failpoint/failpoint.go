//go:build !failpoints

// Package failpoint lets a test kill a server or move its clock. It does nothing without the build tag failpoints.
package failpoint

import "time"

// Reach marks a point at which a test may strike.
func Reach(string) {}

// ClockStep is how far a test has moved the wall clock.
func ClockStep() time.Duration { return 0 }
