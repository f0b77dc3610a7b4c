package network

import (
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// enter calls do on a thread that is in the network namespace at path.
func enter(path string, do func() error) error {
	target, err := os.Open(path)
	if err != nil {
		return err
	}
	defer target.Close()

	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		returned, err := visit(target, do)
		// A thread that is stuck in the namespace stays locked, and so ends here.
		if returned {
			runtime.UnlockOSThread()
		}
		done <- err
	}()
	return <-done
}

func visit(target *os.File, do func() error) (returned bool, err error) {
	home, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return true, err
	}
	defer home.Close()
	if err := unix.Setns(int(target.Fd()), unix.CLONE_NEWNET); err != nil {
		return true, fmt.Errorf("entering %s: %w", target.Name(), err)
	}
	err = do()
	return unix.Setns(int(home.Fd()), unix.CLONE_NEWNET) == nil, err
}
