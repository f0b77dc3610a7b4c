//go:build linux

package guard

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// signalProcess signals one process, which may have gone already. It refuses
// init and the numbers that kill(2) reads as a group or as everyone.
func signalProcess(pid int, signal unix.Signal) error {
	if pid <= 1 {
		return fmt.Errorf("refusing to signal pid %d", pid)
	}
	if err := unix.Kill(pid, signal); err != nil && !errors.Is(err, unix.ESRCH) {
		return fmt.Errorf("send %s to pid %d: %w", unix.SignalName(signal), pid, err)
	}
	return nil
}

// signalAll sends each signal to every process. Its callers go by whether the
// processes end, so one that cannot be signalled does not hold up the others.
func signalAll(pids []int, signals ...unix.Signal) {
	for _, signal := range signals {
		for _, pid := range pids {
			_ = signalProcess(pid, signal)
		}
	}
}

// title is what ps shows of a process, or nothing once it has ended.
func title(process procfs.Proc) string {
	args, _ := process.CmdLine()
	return strings.Join(args, " ")
}

// descendants lists the processes below root, parents first. Backends call
// setsid, so no process group or session holds them all. The list can miss a
// process that is just being forked or adopted.
func descendants(root int) []int {
	children := listedChildren
	if _, err := os.Stat(fmt.Sprintf("/proc/%d/task/%[1]d/children", root)); err != nil {
		children = scannedChildren()
	}
	found := []int{root}
	seen := map[int]bool{root: true}
	for i := 0; i < len(found); i++ {
		for _, child := range children(found[i]) {
			if !seen[child] {
				seen[child] = true
				found = append(found, child)
			}
		}
	}
	return found[1:]
}

// listedChildren asks the kernel. A read fails only for what has just exited.
func listedChildren(pid int) []int {
	var children []int
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, thread := range threads {
		list, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/children", pid, thread.Name()))
		for field := range strings.FieldsSeq(string(list)) {
			if child, err := strconv.Atoi(field); err == nil {
				children = append(children, child)
			}
		}
	}
	return children
}

// scannedChildren is the slower way, for kernels without CONFIG_PROC_CHILDREN.
func scannedChildren() func(pid int) []int {
	children := map[int][]int{}
	all, _ := procfs.AllProcs()
	for _, each := range all {
		if stat, err := each.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], each.PID)
		}
	}
	return func(pid int) []int { return children[pid] }
}
