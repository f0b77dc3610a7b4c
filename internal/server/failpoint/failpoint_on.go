//go:build failpoints

package failpoint

import (
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Reach kills the server if a test has left a file of that name. Removing
// the file first makes it fire once, whichever server gets there.
func Reach(name string) {
	dir := os.Getenv("FAILOVERD_FAILPOINTS")
	if dir == "" || os.Remove(filepath.Join(dir, name)) != nil {
		return
	}
	if pid := os.Getpid(); pid > 1 {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	os.Exit(1)
}

// ClockStep is how far a test has moved the wall clock, in the file "clock".
func ClockStep() time.Duration {
	text, _ := os.ReadFile(filepath.Join(os.Getenv("FAILOVERD_FAILPOINTS"), "clock"))
	step, _ := time.ParseDuration(string(text))
	return step
}
