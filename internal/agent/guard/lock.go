//go:build linux

package guard

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Lock is the path of a POSIX record lock, which marks a process that outlives its parent.
// A child cannot inherit it, and others can ask who holds it without taking it.
type Lock string

// Take writes a note into the file, and holds the lock until the process exits.
// The process must not use the other methods, since closing the file would let the lock go.
func (l Lock) Take(note string) (taken bool, err error) {
	// Not an os.File, which the garbage collector would close.
	fd, err := unix.Open(string(l), unix.O_RDWR|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return false, fmt.Errorf("open %s: %w", l, err)
	}
	err = unix.FcntlFlock(uintptr(fd), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("lock %s: %w", l, err)
	}
	if _, err = unix.Write(fd, []byte(note)); err == nil {
		err = unix.Ftruncate(fd, int64(len(note)))
	}
	if err != nil {
		return false, fmt.Errorf("write %s: %w", l, err)
	}
	return true, nil
}

// holder reports whether a process holds the lock. Its pid is 0 if it is in another PID namespace.
func (l Lock) holder() (pid int, held bool, err error) {
	file, err := os.Open(string(l))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, false, nil
	}
	if err != nil {
		return 0, false, err
	}
	defer func() { _ = file.Close() }()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if err := unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock); err != nil {
		return 0, false, fmt.Errorf("query the lock on %s: %w", file.Name(), err)
	}
	return int(lock.Pid), lock.Type != unix.F_UNLCK, nil
}

// Held is also true if the lock cannot be read, since that does not show that it is free.
func (l Lock) Held() bool {
	_, held, err := l.holder()
	return held || err != nil
}

// End sends a signal to the process that holds the lock, if one does, and returns when the lock is free.
func (l Lock) End(ctx context.Context, signal unix.Signal) error {
	pid, held, err := l.holder()
	if err != nil || !held {
		return err
	}
	if err := signalProcess(pid, signal); err != nil {
		return fmt.Errorf("end the process that holds %s: %w", l, err)
	}
	return l.awaitFree(ctx)
}

func (l Lock) awaitFree(ctx context.Context) error {
	for l.Held() {
		if err := pause(ctx, pollInterval); err != nil {
			return fmt.Errorf("the process that holds %s has not exited: %w", l, err)
		}
	}
	return nil
}

// lockOf returns a guard's lock. Its note is the data directory, for a client that has to clean up after a killed guard.
func lockOf(dir string) Lock { return Lock(filepath.Join(dir, "guard.lock")) }

func takeLock(dir, dataDir string) error {
	taken, err := lockOf(dir).Take(dataDir)
	if err == nil && !taken {
		return fmt.Errorf("a guard already runs in %s", dir)
	}
	return err
}

// lockedDataDir returns the data directory of dir's latest guard, if known.
func lockedDataDir(dir string) (string, error) {
	content, err := os.ReadFile(string(lockOf(dir)))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(content), err
}
