//go:build linux

package guard

import (
	"fmt"
	"hash/fnv"
	"regexp"

	"github.com/prometheus/procfs"
)

// worker matches the titles of the processes that a start or a stop waits for. A cluster_name may come in between.
var worker = regexp.MustCompile(`^postgres: (.*: )?(startup|checkpointer)\b`)

// Work returns a number that changes while a postmaster gets on with a start or a stop, and stays the same while it hangs.
// Replay and checkpoints read and write. The fsync of a data directory does neither, but opens one file after another.
func Work(postmaster int) uint64 {
	sum := fnv.New64a()
	for _, pid := range descendants(postmaster) {
		process, err := procfs.NewProc(pid)
		if err != nil || !worker.MatchString(title(process)) {
			continue
		}
		// A read fails only for what has just ended or been closed, which is a change too.
		transferred, _ := process.IO()
		files, _ := process.FileDescriptorTargets()
		fmt.Fprintln(sum, pid, title(process), transferred, files)
	}
	return sum.Sum64()
}

// RecoveryCommand returns the process of a command that a postmaster's recovery is waiting for, or zero.
func RecoveryCommand(postmaster int) int {
	if postmaster <= 1 {
		return 0
	}
	for _, pid := range descendants(postmaster) {
		process, err := procfs.NewProc(pid)
		if err != nil {
			continue
		}
		if match := worker.FindStringSubmatch(title(process)); match == nil || match[2] != "startup" {
			continue
		}
		if commands := descendants(pid); len(commands) > 0 {
			return commands[0]
		}
	}
	return 0
}
