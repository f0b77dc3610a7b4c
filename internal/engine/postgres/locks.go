package postgres

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/failoverd/failoverd/internal/engine/postgres/pgconf"
)

// Postmaster returns the process that runs in the data directory, or zero.
func Postmaster(dataDir string) int {
	text, _ := os.ReadFile(filepath.Join(dataDir, "postmaster.pid"))
	first, _, _ := strings.Cut(string(text), "\n")
	// A server in single-user mode writes its number as a negative one.
	pid, _ := strconv.Atoi(strings.TrimPrefix(first, "-"))
	// The number may be left from before a reboot.
	works, err1 := os.Stat(fmt.Sprintf("/proc/%d/cwd", pid))
	dir, err2 := os.Stat(dataDir)
	program, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
	if pid <= 1 || err1 != nil || err2 != nil || !os.SameFile(works, dir) || !strings.HasPrefix(string(program), "post") {
		return 0
	}
	return pid
}

// DropStaleLocks removes the lock files that a power cut has left, in the data directory and in a list of socket directories.
// PostgreSQL refuses to start if one is empty, or names a number that another process has since taken.
// Without its lock file it still finds the shared memory of a server's orphans, and refuses over that.
func (i Instance) DropStaleLocks(socketDirs string, port uint16) error {
	if Postmaster(i.DataDir) != 0 {
		return nil
	}
	stale := []string{i.Path("postmaster.pid")}
	for dir := range strings.SplitSeq(socketDirs, ",") {
		socket := filepath.Join(pgconf.Beside(i.AutoFile(), strings.Trim(dir, `" `)), fmt.Sprintf(".s.PGSQL.%d", port))
		// Another server may share the directory and the port.
		if conn, err := net.DialTimeout("unix", socket, time.Second); err == nil {
			_ = conn.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, fs.ErrNotExist) {
			stale = append(stale, socket+".lock")
		}
	}
	for _, file := range stale {
		if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// MakePrivate takes from others the access to the data directory with which PostgreSQL refuses to start.
func (i Instance) MakePrivate() error {
	const forbidden = 0o027
	info, err := os.Stat(i.DataDir)
	if err != nil || info.Mode()&forbidden == 0 {
		return err
	}
	return os.Chmod(i.DataDir, info.Mode()&^forbidden)
}
