//go:build linux

package guard

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// The lock is a POSIX record lock: PostgreSQL cannot inherit it, and a client
// can ask who holds it without taking it. The file's content is the data
// directory, for a client that has to clean up after a killed guard.
const lockName = "guard.lock"

// takeLock locks dir until the process exits.
func takeLock(dir, dataDir string) error {
	path := filepath.Join(dir, lockName)
	// Not an os.File, which the garbage collector would close.
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return fmt.Errorf("open %s: %w", path, err)
	}
	err = unix.FcntlFlock(uintptr(fd), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return fmt.Errorf("a guard already runs in %s", dir)
	}
	if err != nil {
		return fmt.Errorf("lock %s: %w", path, err)
	}
	if _, err = unix.Write(fd, []byte(dataDir)); err == nil {
		err = unix.Ftruncate(fd, int64(len(dataDir)))
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}

// lockHolder reports whether a guard holds dir's lock. Its pid is 0 if it is
// in another PID namespace.
func lockHolder(dir string) (pid int, held bool, err error) {
	file, err := os.Open(filepath.Join(dir, lockName))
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

// lockedDataDir returns the data directory of dir's latest guard, if known.
func lockedDataDir(dir string) (string, error) {
	content, err := os.ReadFile(filepath.Join(dir, lockName))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(content), err
}
