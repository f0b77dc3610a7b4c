package server

import (
	"context"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// deadForVariable tells a server that a drill has killed how long to stay so.
const deadForVariable = "FAILOVERD_DEAD_FOR"

// die replaces the process with a new one, which has none of its memory or its
// connections. To the others that is a crash, but it needs nobody to restart it.
func die(_ context.Context, fault model.Fault, on bool) error {
	if !on {
		return nil
	} else if fault.Kind != model.FaultKillLeader {
		return fmt.Errorf("a server cannot inject the fault %s", fault.Kind)
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	return syscall.Exec(program, os.Args, append(os.Environ(), deadForVariable+"="+fault.Duration.String()))
}

// playDead waits out what [die] began, and is false if ctx ends first.
func playDead(ctx context.Context) bool {
	length, _ := time.ParseDuration(os.Getenv(deadForVariable)) // Zero if it is not set.
	_ = os.Unsetenv(deadForVariable)
	return watch.Sleep(ctx, length, nil)
}
