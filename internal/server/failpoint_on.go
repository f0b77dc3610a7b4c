//go:build failpoints

package server

import (
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// failpoint kills the server if a test has left a file of that name. Removing
// the file first makes it fire once, whichever server gets there.
func failpoint(name string) {
	dir := os.Getenv("FAILOVERD_FAILPOINTS")
	if dir == "" || os.Remove(filepath.Join(dir, name)) != nil {
		return
	}
	if pid := os.Getpid(); pid > 1 {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	os.Exit(1)
}

// clockStep is how far a test has moved the wall clock, in the file "clock".
func clockStep() time.Duration {
	text, _ := os.ReadFile(filepath.Join(os.Getenv("FAILOVERD_FAILPOINTS"), "clock"))
	step, _ := time.ParseDuration(string(text))
	return step
}
