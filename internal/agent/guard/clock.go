//go:build linux

package guard

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/failoverd/failoverd/fencing"
)

// killTimer is a POSIX timer that sends its process SIGKILL, which needs no
// help from the process and ends a stopped one too.
type killTimer struct{ id int32 }

// sigevent is the kernel's struct of that name, padded to at least its 64 bytes.
type sigevent struct {
	_      uintptr
	signal int32
	notify int32
	_      [52]byte
}

const sigevSignal = 0

func newKillTimer() (killTimer, error) {
	var timer killTimer
	event := sigevent{signal: int32(unix.SIGKILL), notify: sigevSignal}
	_, _, errno := unix.Syscall(unix.SYS_TIMER_CREATE, unix.CLOCK_BOOTTIME,
		uintptr(unsafe.Pointer(&event)), uintptr(unsafe.Pointer(&timer.id)))
	if errno != 0 {
		return timer, fmt.Errorf("create the kernel timer: %w", errno)
	}
	return timer, nil
}

// set makes the timer fire at deadline, or never for [fencing.Forever].
func (t killTimer) set(deadline fencing.Instant) error {
	var when unix.ItimerSpec
	if deadline != fencing.Forever {
		// Zero would disarm the timer.
		when.Value = unix.NsecToTimespec(max(int64(deadline), 1))
	}
	_, _, errno := unix.Syscall6(unix.SYS_TIMER_SETTIME, uintptr(t.id), unix.TIMER_ABSTIME,
		uintptr(unsafe.Pointer(&when)), 0, 0, 0)
	if errno != 0 {
		return fmt.Errorf("set the kernel timer: %w", errno)
	}
	return nil
}
