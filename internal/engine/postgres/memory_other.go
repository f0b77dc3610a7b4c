//go:build !linux

package postgres

import "math"

func hostMemory() uint64 { return math.MaxUint64 }
