package postgres

import (
	"math"
	"os/exec"
	"syscall"
)

// endWithParent keeps a program and its children from outliving the agent, and
// so from writing to a directory that the next agent is working on.
func endWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error {
		if cmd.Process.Pid <= 1 {
			return syscall.EINVAL
		}
		return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	}
}

// hostMemory is the size of the memory and the swap space, beyond which no shared memory can be had.
func hostMemory() uint64 {
	var info syscall.Sysinfo_t
	if syscall.Sysinfo(&info) != nil {
		return math.MaxUint64
	}
	return (info.Totalram + info.Totalswap) * uint64(info.Unit)
}
