//go:build !linux

package postgres

import (
	"math"
	"os/exec"
)

func endWithParent(*exec.Cmd) {}

func hostMemory() uint64 { return math.MaxUint64 }
