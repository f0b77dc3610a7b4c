package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// attributes make a process of an account, or this user's if it is nil,
// in a session of its own so that Ctrl-C reaches only the process that cleans up.
func (l *Lab) attributes(as *account) *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Setsid: true}
	if !l.Detach {
		attributes.Pdeathsig = syscall.SIGKILL
	}
	if as != nil {
		attributes.Credential = &syscall.Credential{Uid: as.UID, Gid: as.GID}
	}
	return attributes
}

func checkOwner(dir string) error {
	var info unix.Stat_t
	if err := unix.Stat(dir, &info); err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	if int(info.Uid) != os.Geteuid() {
		return fmt.Errorf("%s belongs to user %d; only the user who started a lab can act on it", dir, info.Uid)
	}
	return nil
}

// releaseSharedMemory removes the System V segment that a killed postmaster
// leaves behind, which its lock file names.
func releaseSharedMemory(dataDir string) {
	const pidLine, segmentLine = 0, 6
	content, _ := os.ReadFile(filepath.Join(dataDir, "postmaster.pid"))
	lines := strings.Split(string(content), "\n")
	if len(lines) <= segmentLine {
		return
	}
	var pid, key, id int
	if _, err := fmt.Sscan(lines[pidLine]+" "+lines[segmentLine], &pid, &key, &id); err != nil {
		return
	}
	var segment unix.SysvShmDesc
	if _, err := unix.SysvShmCtl(id, unix.IPC_STAT, &segment); err != nil {
		return
	}
	// The backend of initdb writes its pid negated.
	if int(segment.Cpid) == max(pid, -pid) && segment.Nattch == 0 {
		_, _ = unix.SysvShmCtl(id, unix.IPC_RMID, nil)
	}
}

func mountDisk(dir string, size int64) error {
	return unix.Mount("failoverd-lab", dir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, fmt.Sprintf("size=%d,mode=0755", size))
}

func unmountDisk(dir string) error { return unix.Unmount(dir, unix.UMOUNT_NOFOLLOW) }

// isDisk reports whether a tmpfs of just this size is mounted on the directory itself.
func isDisk(dir string, size int64) bool {
	var own, parent unix.Stat_t
	var system unix.Statfs_t
	return unix.Lstat(dir, &own) == nil && unix.Stat(filepath.Dir(dir), &parent) == nil && unix.Statfs(dir, &system) == nil &&
		own.Dev != parent.Dev && system.Type == unix.TMPFS_MAGIC && system.Blocks*uint64(system.Bsize) == uint64(size)
}
