//go:build linux

// Package monotonic is the clock that leases are measured on.
package monotonic

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/failoverd/failoverd/fencing"
)

// Now reads CLOCK_BOOTTIME, which all processes of a host share and which
// keeps counting while the host is suspended.
func Now() fencing.Instant {
	var now unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_BOOTTIME, &now); err != nil {
		panic(fmt.Sprintf("no lease can be kept without CLOCK_BOOTTIME: %v", err))
	}
	return fencing.Instant(now.Nano())
}
