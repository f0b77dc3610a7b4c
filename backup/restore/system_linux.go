package restore

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
)

// quitWithParent asks for an immediate shutdown, which also ends the
// postmaster's children and frees its shared memory.
func quitWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGQUIT }

// ownDirectory is a short path to dir for a program that runs in it.
func ownDirectory(string) (string, error) { return "/proc/self/cwd", nil }

// shortName is a path to an open directory that fits in a socket's address.
func shortName(dir *os.File) (string, error) { return fmt.Sprintf("/proc/self/fd/%d", dir.Fd()), nil }

var memAvailable = regexp.MustCompile(`MemAvailable:\s*(\d+) kB`)

// availableMemory is what the machine has to spare, within this process's cgroup.
func availableMemory() int64 {
	available := int64(1 << 30)
	info, _ := os.ReadFile("/proc/meminfo")
	if match := memAvailable.FindSubmatch(info); match != nil {
		available, _ = strconv.ParseInt(string(match[1]), 10, 64)
		available <<= 10
	}
	groups, _ := os.ReadFile("/proc/self/cgroup")
	_, group, _ := strings.Cut(string(groups), "0::")
	for _, file := range []string{strings.TrimSpace(group) + "/memory.max", "/memory.max", "/memory/memory.limit_in_bytes"} {
		text, _ := os.ReadFile("/sys/fs/cgroup" + file)
		if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
			available = min(available, limit)
		}
	}
	return available
}

// runsIn reports whether a live process is a postmaster on dir.
func runsIn(pid int, dir string) bool {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	program, args, _ := strings.Cut(string(line), "\x00")
	cwd, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid))
	return strings.HasSuffix(program, "postgres") && (cwd == dir || strings.Contains(args, "-D\x00"+dir+"\x00"))
}
