package restore

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"
)

// quitWithParent asks for an immediate shutdown, which also ends the
// postmaster's children and frees its shared memory.
func quitWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGQUIT }

// ownDirectory is a short path to dir for a program that runs in it.
func ownDirectory(string) (string, error) { return "/proc/self/cwd", nil }

// shortName is a path to an open directory that fits in a socket's address.
func shortName(dir *os.File) (string, error) { return fmt.Sprintf("/proc/self/fd/%d", dir.Fd()), nil }

// availableMemory is what the machine has to spare, within this process's cgroup.
func availableMemory() int64 {
	available := int64(1 << 30)
	if system, err := procfs.NewDefaultFS(); err == nil {
		if info, err := system.Meminfo(); err == nil && info.MemAvailableBytes != nil {
			available = int64(*info.MemAvailableBytes)
		}
	}
	limits := []string{"/memory.max", "/memory/memory.limit_in_bytes"}
	if self, err := procfs.Self(); err == nil {
		groups, _ := self.Cgroups()
		for _, group := range groups {
			if group.HierarchyID == 0 {
				limits = append(limits, group.Path+"/memory.max")
			}
		}
	}
	for _, file := range limits {
		text, _ := os.ReadFile("/sys/fs/cgroup" + file)
		if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
			available = min(available, limit)
		}
	}
	return available
}

// runsIn reports whether a live process is a postmaster on dir.
func runsIn(pid int, dir string) bool {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	args, _ := process.CmdLine()
	cwd, _ := process.Cwd()
	at := slices.Index(args, dir)
	return len(args) > 0 && strings.HasSuffix(args[0], "postgres") && (cwd == dir || (at > 0 && args[at-1] == "-D"))
}
