package network

import (
	"errors"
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

// openTunnel attaches to a TUN device of the thread's network namespace.
func openTunnel(name string) (*os.File, error) {
	request, err := unix.NewIfreq(name)
	if err != nil {
		return nil, err
	}
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("a round trip needs /dev/net/tun: %w", err)
	}
	if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
		return nil, errors.Join(fmt.Errorf("attaching to the device %s: %w", name, err), unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), name), nil
}
