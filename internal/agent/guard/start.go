//go:build linux

package guard

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// crashLogName receives the guard's standard error, where it writes only as it
// dies.
const crashLogName = "guard.log"

// Start runs this executable as "guard DIR" and returns once that has armed its
// timer and forked the postmaster. It fails if a guard already runs or the
// grant has expired. The guard outlives ctx and the calling process.
func (c *Client) Start(ctx context.Context, spec Spec) error {
	if err := c.start(ctx, spec); err != nil {
		return fmt.Errorf("start the guard: %w", err)
	}
	return nil
}

func (c *Client) start(ctx context.Context, spec Spec) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	spec, err := spec.detached()
	if err != nil {
		return err
	}
	answers, output, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = answers.Close() }()
	cmd, err := c.spawn(spec, output)
	_ = output.Close()
	if err != nil {
		return err
	}
	// This goroutine belongs to the guard process, and ends with it.
	exited := make(chan error, 1)
	go func() {
		exited <- cmd.Wait()
		if c.Exited != nil {
			c.Exited()
		}
	}()

	defer context.AfterFunc(ctx, func() { _ = answers.SetDeadline(time.Now()) })()
	answer, err := receive[reply](answers)
	if err == nil && answer.err() == nil {
		return nil
	}
	// Let a guard that failed restore the latch and free the lock.
	select {
	case exit := <-exited:
		if err == nil {
			return answer.err()
		}
		return fmt.Errorf("it ended without an answer (%s); see %s",
			describeExit(exit), filepath.Join(c.dir, crashLogName))
	case <-ctx.Done():
		_ = cmd.Process.Kill()
		return ctx.Err()
	}
}

func (c *Client) spawn(spec Spec, output *os.File) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(c.dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	crashLog, err := os.OpenFile(filepath.Join(dir, crashLogName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = crashLog.Close() }()
	var input bytes.Buffer
	if err := send(&input, request{Version: protocolVersion, Operation: opStart, Spec: spec}); err != nil {
		return nil, err
	}
	cmd := &exec.Cmd{
		Path: self,
		Args: []string{self, "guard", dir},
		Dir:  "/",
		// One processor and a small heap: the guard only waits.
		Env:         append(os.Environ(), "GOMAXPROCS=1", "GOGC=25"),
		Stdin:       &input,
		Stdout:      output,
		Stderr:      crashLog,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	return cmd, cmd.Start()
}

// detached returns the spec with nothing left that depends on the caller's
// working directory or environment, which the guard does not share.
func (s Spec) detached() (Spec, error) {
	if s.Env == nil {
		s.Env = os.Environ()
	}
	for _, path := range []*string{&s.Program, &s.DataDir, &s.LogFile, &s.Latch} {
		if *path == "" {
			continue
		}
		absolute, err := filepath.Abs(*path)
		if err != nil {
			return s, err
		}
		*path = absolute
	}
	return s, nil
}

func describeExit(err error) string {
	if err == nil {
		return "exit status 0"
	}
	return err.Error()
}
