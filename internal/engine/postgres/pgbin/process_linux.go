package pgbin

import (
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
