//go:build e2e

// Package e2e tests the built programs in labs of real processes. What the
// cluster did is judged by the writers' ledger; what it says is checked besides.
package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/failoverd/failoverd/internal/lab"
)

// The programs under test.
var failoverd, drctl string

func TestMain(m *testing.M) {
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M) (int, error) {
	if err := lab.CheckSystem(); err != nil {
		return 0, err
	}
	dir, err := os.MkdirTemp("", "failoverd-bin-")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	failoverd, drctl = filepath.Join(dir, "failoverd"), filepath.Join(dir, "drctl")

	build := exec.Command("go", "build", "-tags", "failpoints", "-o", dir, "../cmd/failoverd", "../cmd/drctl")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("building the programs: %w\n%s", err, output)
	}

	interrupted, finished := make(chan os.Signal, 1), make(chan int, 1)
	signal.Notify(interrupted, os.Interrupt, syscall.SIGTERM)
	go func() { finished <- m.Run() }()
	select {
	case code := <-finished:
		return code, nil
	case received := <-interrupted:
		labs.abandon()
		return 0, fmt.Errorf("stopped by a signal: %s", received)
	}
}

// labs are taken down on Ctrl-C, which skips the tests' own cleanups.
var labs registry

type registry struct {
	mu   sync.Mutex
	dirs []string
}

func (r *registry) create(options lab.Options) (*lab.Lab, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	l, err := lab.Create(options)
	if err == nil {
		r.dirs = append(r.dirs, l.Dir)
	}
	return l, err
}

// abandon keeps the lock, so that no test makes another lab.
func (r *registry) abandon() {
	r.mu.Lock()
	for _, dir := range r.dirs {
		if l, err := lab.Open(dir); err == nil {
			if err := l.Down(); err != nil {
				fmt.Fprintln(os.Stderr, err)
			}
		}
	}
}
