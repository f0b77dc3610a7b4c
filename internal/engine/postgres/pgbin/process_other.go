//go:build !linux

package pgbin

import "os/exec"

func endWithParent(*exec.Cmd) {}
