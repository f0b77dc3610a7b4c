package doctor

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/platform/disk"
)

func (e *exam) checkHost(ctx context.Context) {
	e.checkOwner()
	if e.dir.Proxy != nil {
		e.checkProxyListeners(ctx, e.checkOwnCertificate())
		return
	}
	e.checkDisk(e.dir.Path)
	e.checkListeners(ctx)
	if e.dir.Identity.Role == model.RoleServer {
		// Repositories are for the agents alone.
		topology := e.topology
		topology.Repositories, topology.Drills = nil, withoutNodeFaults(topology)
		e.checkNeeds(topology)
	} else if e.topology.Cluster != "" {
		e.checkPostgres(ctx)
		e.checkBackups(ctx)
		e.checkFaultHooks()
	}
}

func ownerOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

func userName(uid int) string {
	if found, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		return found.Username
	}
	return strconv.Itoa(uid)
}

// daemonUser is who the daemon runs as: the owner of its directory.
func (e *exam) daemonUser() int {
	if info, err := os.Stat(e.dir.Path); err == nil {
		return ownerOf(info)
	}
	return os.Geteuid()
}

func (e *exam) checkOwner() {
	path, owner, self := e.dir.Path, e.daemonUser(), os.Geteuid()
	switch {
	case owner == 0 && e.dir.Identity.Role == model.RoleAgent:
		e.fail("user", "chown -R postgres: "+path+", and run the agent and this check as that user",
			"the directory is root's, and PostgreSQL does not run as root")
	case owner == 0:
		e.warn("user", "give the directory to a user of its own with chown -R, and run the daemon as that user",
			"the directory is root's, and a %s needs no such rights", e.dir.Identity.Role)
	case self != owner:
		e.warn("user", fmt.Sprintf("run this again with: sudo -u %s", userName(owner)),
			"the directory is %s's, but this runs as %s, who may be allowed other things", userName(owner), userName(self))
	default:
		e.ok("user", "%s owns the directory", userName(owner))
	}
	before := len(e.findings)
	for _, dir := range []string{path, e.dir.HooksDir()} {
		if info, err := os.Stat(dir); err == nil && info.Mode()&0o022 != 0 {
			e.fail("directory", "chmod go-w "+dir, "other users can write to %s, and so have the daemon run what they like", dir)
		}
	}
	if err := unix.Access(path, unix.W_OK); err != nil {
		e.fail("directory", "put it where its owner can write", "%s cannot hold state and renewed certificates: %v", path, err)
	}
	// A first start with sudo leaves root's files behind.
	for _, pattern := range []string{"*.key", "run", "state", "state/*", "state/raft/*"} {
		names, _ := fs.Glob(os.DirFS(path), pattern) // The patterns are well formed.
		for _, name := range names {
			if info, err := os.Stat(filepath.Join(path, name)); err == nil && owner != 0 && ownerOf(info) != owner {
				e.fail("directory", fmt.Sprintf("chown -R %s: %s", userName(owner), path), "%s is %s's, not %s's",
					name, userName(ownerOf(info)), userName(owner))
				return
			}
		}
	}
	if len(e.findings) == before {
		e.ok("directory", "%s is whole, and its key is private", path)
	}
}

const (
	leastFree, littleFree = 64 << 20, 1 << 30
	// Every step of a failover waits for a few of these.
	slowSync, uselessSync = 100 * time.Millisecond, time.Second
)

func (e *exam) checkDisk(dir string) {
	const check = "disk"
	var system unix.Statfs_t
	if unix.Statfs(dir, &system) == nil && system.Type == unix.TMPFS_MAGIC {
		e.warn(check, "put it on a disk", "%s is in memory, and a reboot would empty it", dir)
	}
	free, err := disk.FreeSpace(dir)
	if err != nil {
		e.fail(check, "mend the mount", "%v", err)
		return
	}
	text, level, fix := fmt.Sprintf("%s has %d MiB free", dir, free>>20), summary.LevelOK, ""
	took, err := syncTime(dir)
	if err == nil {
		text += fmt.Sprintf(", and an fsync takes %s", took.Round(10*time.Microsecond))
	} else {
		text += fmt.Sprintf("; an fsync could not be timed (%v)", err)
	}
	if free < littleFree || took > slowSync {
		level, fix = summary.LevelWarning, fmt.Sprintf("use a disk with at least %d MiB free and an fsync under %s",
			littleFree>>20, slowSync)
	}
	if free < leastFree || took > uselessSync {
		level = summary.LevelFailure
	}
	e.add(level, check, fix, "%s", text)
}

// syncTime is the median of a few, on a file that never has a name: an agent may be looking whether the directory is empty.
func syncTime(dir string) (time.Duration, error) {
	fd, err := unix.Open(dir, unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return 0, err
	}
	file := os.NewFile(uintptr(fd), dir)
	defer file.Close()
	times := make([]time.Duration, 5)
	for i := range times {
		began := time.Now()
		if _, err := file.Write(make([]byte, 8<<10)); err != nil {
			return 0, err
		} else if err := file.Sync(); err != nil {
			return 0, err
		}
		times[i] = time.Since(began)
	}
	slices.Sort(times)
	return times[len(times)/2], nil
}
