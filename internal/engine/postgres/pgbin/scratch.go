package pgbin

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

const (
	pollInterval = 3 * time.Millisecond
	// QuitGrace is longer than the postmaster gives its own children.
	QuitGrace = 10 * time.Second
)

// Scratch is a PostgreSQL that this process runs for its own use, and that does not outlive it.
type Scratch struct {
	logFile string
	process *os.Process
	// exited is closed once exit is set.
	exited chan struct{}
	exit   error
}

// Launch starts a postmaster's [Command], with settings that win over its files.
// If the command's context ends, so does the server, at once.
func Launch(cmd *exec.Cmd, settings map[string]string, log *os.File) (*Scratch, error) {
	cmd.Args = append(cmd.Args, SettingArgs(settings)...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGQUIT) }
	s := &Scratch{logFile: log.Name(), exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The kernel signals the child when the thread that started it ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			s.exit = cmd.Wait()
			close(s.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	s.process = cmd.Process
	return s, nil
}

// SettingArgs are the arguments that give a postmaster some settings.
func SettingArgs(settings map[string]string) (args []string) {
	for name, value := range settings {
		args = append(args, "-c", name+"="+value)
	}
	return args
}

// Exited is closed when the server has ended.
func (s *Scratch) Exited() <-chan struct{} { return s.exited }

// AwaitReady returns once recovery is over and connections are accepted, which a function tells by the process id.
func (s *Scratch) AwaitReady(ctx context.Context, accepting func(pid int) bool) error {
	for !accepting(s.process.Pid) {
		select {
		case <-s.exited:
			return s.failure()
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pollInterval):
		}
	}
	return nil
}

// Stop shuts PostgreSQL down cleanly.
func (s *Scratch) Stop(ctx context.Context) error {
	_ = s.process.Signal(syscall.SIGINT)
	select {
	case <-s.exited:
		if s.exit != nil {
			return s.failure()
		}
		return nil
	case <-ctx.Done():
		s.Kill()
		return context.Cause(ctx)
	}
}

// Kill ends PostgreSQL, if it still runs, and waits for that.
func (s *Scratch) Kill() {
	_ = s.process.Signal(syscall.SIGQUIT)
	select {
	case <-s.exited:
	case <-time.After(QuitGrace):
		_ = s.process.Kill()
		<-s.exited
	}
}

func (s *Scratch) failure() error {
	return fmt.Errorf("PostgreSQL stopped (%v): %s", s.exit, Complaints(s.logFile)) //nolint:errorlint // exit may be nil
}
