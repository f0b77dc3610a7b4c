//go:build linux

package guard

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
)

const (
	// quitLead and killLead are how long before the deadline the guard sends
	// SIGQUIT and SIGKILL, so that it has finished when the kernel timer fires.
	quitLead = 50 * time.Millisecond
	killLead = 20 * time.Millisecond
	// quitGrace is how long a process has to obey SIGQUIT when no deadline presses.
	quitGrace    = time.Second
	pollInterval = 2 * time.Millisecond
)

// supervisor is the guard's hold on one run of PostgreSQL.
type supervisor struct {
	postmaster int
	timer      killTimer
	// rearmed and stops carry news to supervise, and never make a sender wait.
	rearmed chan struct{}
	stops   map[StopMode]chan struct{}

	mu       sync.Mutex
	grant    Grant
	stopping bool
}

// launch arms the timer and only then starts the postmaster. The calling
// thread must live as long as the process.
func launch(spec Spec) (*supervisor, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("become a subreaper: %w", err)
	}
	input, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer func() { _ = input.Close() }()
	output, err := os.OpenFile(cmp.Or(spec.LogFile, os.DevNull), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = output.Close() }()

	if err := spec.Grant.checkLive(monotonic.Now()); err != nil {
		return nil, err
	}
	timer, err := newKillTimer()
	if err != nil {
		return nil, err
	}
	if err := timer.set(spec.Grant.Deadline); err != nil {
		return nil, err
	}
	pid, err := syscall.ForkExec(spec.Program, append([]string{spec.Program}, spec.Args...), &syscall.ProcAttr{
		Dir:   spec.DataDir,
		Env:   spec.Env,
		Files: []uintptr{input.Fd(), output.Fd(), output.Fd()},
		Sys:   &syscall.SysProcAttr{Setpgid: true, Pdeathsig: unix.SIGQUIT},
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("run %s in %s: %w", spec.Program, spec.DataDir, err), timer.set(fencing.Forever))
	}
	return &supervisor{
		postmaster: pid,
		timer:      timer,
		rearmed:    make(chan struct{}, 1),
		stops:      map[StopMode]chan struct{}{Fast: make(chan struct{}, 1), Immediate: make(chan struct{}, 1)},
		grant:      spec.Grant,
	}, nil
}

func (s *supervisor) status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Status{Grant: s.grant, GuardPID: os.Getpid(), PostmasterPID: s.postmaster, Stopping: s.stopping}
}

func (s *supervisor) arm(offered Grant) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping {
		return errStopping
	}
	grant, err := s.grant.Amend(offered, monotonic.Now())
	if err != nil {
		return err
	}
	if err := s.timer.set(grant.Deadline); err != nil {
		return err
	}
	s.grant = grant
	nudge(s.rearmed)
	return nil
}

// stop begins a shutdown and does not wait for it.
func (s *supervisor) stop(mode StopMode) error {
	wanted, known := s.stops[mode]
	if !known {
		return fmt.Errorf("it does not know the stop mode %q", mode)
	}
	s.beginStopping()
	nudge(wanted)
	return nil
}

// beginStopping fixes the deadline for good and returns it.
func (s *supervisor) beginStopping() fencing.Instant {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopping = true
	return s.grant.Deadline
}

// timeToQuit returns how long PostgreSQL may still run. Finding that no time is
// left and refusing further renewals are one step, so that the guard never
// acts on a deadline that it has just agreed to move.
func (s *supervisor) timeToQuit() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	left := s.grant.Deadline.Sub(monotonic.Now()) - quitLead
	s.stopping = s.stopping || left <= 0
	return left
}

// supervise returns when every process has gone, and only then disarms the timer.
func (s *supervisor) supervise(terminate <-chan os.Signal) error {
	postmasterGone, allGone := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(allGone)
		reap(s.postmaster, postmasterGone)
	}()
	s.awaitEnd(terminate, postmasterGone)
	endDescendants(s.beginStopping(), allGone)
	return s.timer.set(fencing.Forever)
}

// awaitEnd returns when whatever is left of PostgreSQL must go at once.
func (s *supervisor) awaitEnd(terminate <-chan os.Signal, postmasterGone <-chan struct{}) {
	for left := s.timeToQuit(); left > 0; left = s.timeToQuit() {
		select {
		case <-time.After(left):
		case <-s.rearmed:
		case <-terminate:
			s.beginStopping()
			nudge(s.stops[Fast])
		case <-s.stops[Fast]:
			signalAll([]int{s.postmaster}, unix.SIGINT, unix.SIGCONT)
		case <-s.stops[Immediate]:
			return
		case <-postmasterGone:
			return
		}
	}
}

// endDescendants signals the backends too, since a frozen or dead postmaster
// would not pass the signal on.
func endDescendants(deadline fencing.Instant, allGone <-chan struct{}) {
	signalAll(descendants(os.Getpid()), unix.SIGQUIT, unix.SIGCONT)
	for wait := min(quitGrace, deadline.Sub(monotonic.Now())-killLead); ; wait = pollInterval {
		select {
		case <-allGone:
			return
		case <-time.After(wait):
			signalAll(descendants(os.Getpid()), unix.SIGKILL)
		}
	}
}

// reap waits for children until there is none. Orphans pass to a subreaper, so
// having no child proves that no descendant is left.
func reap(postmaster int, postmasterGone chan<- struct{}) {
	for {
		pid, err := unix.Wait4(-1, nil, unix.WALL, nil)
		if errors.Is(err, unix.ECHILD) {
			return
		}
		if pid == postmaster {
			close(postmasterGone)
			postmaster = 0
		}
	}
}

func nudge(news chan<- struct{}) {
	select {
	case news <- struct{}{}:
	default:
	}
}
