//go:build linux && failpoints

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/pprof"
	"syscall"

	"github.com/failoverd/failoverd/internal/platform/durable"
)

// On SIGUSR1, a build for tests lists its goroutines in the file "goroutines-PID".
func init() {
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGUSR1)
	go func() {
		for range asked {
			var list bytes.Buffer
			_ = pprof.Lookup("goroutine").WriteTo(&list, 1)
			path := filepath.Join(os.Getenv("FAILOVERD_FAILPOINTS"), fmt.Sprint("goroutines-", os.Getpid()))
			_ = durable.WriteFile(path, list.Bytes(), 0o600)
		}
	}()
}
