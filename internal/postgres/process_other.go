//go:build !linux

package postgres

import "os/exec"

func endWithParent(*exec.Cmd) {}
