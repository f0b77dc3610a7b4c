//go:build !linux

package postgres

import (
	"math"
	"os/exec"
)

func endWithParent(*exec.Cmd) {}

func hostMemory() uint64 { return math.MaxUint64 }

// IsMountPoint reports whether a volume is mounted on a directory.
func IsMountPoint(dir string) bool { return BeginsVolume(dir) }
