//go:build linux

package guard

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// Strays lists this user's live PostgreSQL processes that work in dataDir, even
// if it has been deleted. With no guard running, nothing would stop them.
func Strays(dataDir string) ([]int, error) {
	dir, err := resolve(dataDir, maxLinks)
	if err != nil {
		return nil, fmt.Errorf("resolve %s: %w", dataDir, err)
	}
	all, err := procfs.AllProcs()
	if err != nil {
		return nil, fmt.Errorf("list processes: %w", err)
	}
	var strays []int
	for _, each := range all {
		// Before version 16, the program could also be run as "postmaster".
		if name, _ := each.Comm(); (name == "postgres" || name == "postmaster") && ownsAndWorksIn(each, dir) {
			strays = append(strays, each.PID)
		}
	}
	return strays, nil
}

// KillStrays ends the [Strays] of dataDir, by force if they do not quit, and
// returns when none is left.
func KillStrays(ctx context.Context, dataDir string) error {
	forceAt := time.Now().Add(quitGrace)
	for first := true; ; first = false {
		strays, err := Strays(dataDir)
		if err != nil || len(strays) == 0 {
			return err
		}
		if first {
			signalAll(strays, unix.SIGQUIT, unix.SIGCONT)
		} else if time.Now().After(forceAt) {
			signalAll(strays, unix.SIGKILL)
		}
		if err := pause(ctx, 5*pollInterval); err != nil {
			return fmt.Errorf("PostgreSQL processes %v still run in %s: %w", strays, dataDir, err)
		}
	}
}

// ownsAndWorksIn is false for a zombie, which has no working directory.
func ownsAndWorksIn(process procfs.Proc, dir string) bool {
	var info unix.Stat_t
	if err := unix.Stat(fmt.Sprintf("/proc/%d", process.PID), &info); err != nil || int(info.Uid) != os.Geteuid() {
		return false
	}
	cwd, err := process.Cwd()
	return err == nil && (cwd == dir || cwd == dir+" (deleted)")
}

// maxLinks bounds the dangling symbolic links that resolve follows.
const maxLinks = 8

// resolve returns path as the kernel names it, or did before it was deleted.
func resolve(path string, links int) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return resolved, err
	}
	parent, err := resolve(filepath.Dir(path), links)
	if err != nil {
		return "", err
	}
	path = filepath.Join(parent, filepath.Base(path))
	if target, err := os.Readlink(path); err == nil && links > 0 {
		if !filepath.IsAbs(target) {
			target = filepath.Join(parent, target)
		}
		return resolve(target, links-1)
	}
	return path, nil
}

// Suspend stops the [Strays] of dataDir whose title has a phrase, where they are.
func Suspend(dataDir, phrase string) error {
	pids, err := Strays(dataDir)
	signalAll(slices.DeleteFunc(pids, func(pid int) bool {
		process, err := procfs.NewProc(pid)
		return err != nil || !strings.Contains(title(process), phrase)
	}), unix.SIGSTOP)
	return err
}

// Resume lets all the [Strays] of dataDir go on.
func Resume(dataDir string) error {
	pids, err := Strays(dataDir)
	signalAll(pids, unix.SIGCONT)
	return err
}
