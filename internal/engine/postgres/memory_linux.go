package postgres

import (
	"math"
	"syscall"
)

// hostMemory is the size of the memory and the swap space, beyond which no shared memory can be had.
func hostMemory() uint64 {
	var info syscall.Sysinfo_t
	if syscall.Sysinfo(&info) != nil {
		return math.MaxUint64
	}
	return (info.Totalram + info.Totalswap) * uint64(info.Unit)
}
