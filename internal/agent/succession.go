package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/peer/lease"
	"github.com/failoverd/failoverd/internal/peer/transport"
	"github.com/failoverd/failoverd/internal/platform/watch"
)

// An agent that is asked to end cannot tell a stop from a restart, and whoever asked may be waiting
// to start the next. So it ends at once, and a primary's leaves a caretaker, which the next agent kills.
// Both listen on the node's address before they do anything else, so only one of them ever acts.

var errAgentRunning = errors.New("an agent is running")

func caretakerOf(dir nodedir.Dir) guard.Lock {
	return guard.Lock(filepath.Join(dir.StateDir(), "caretaker.lock"))
}

// occupy locks the state directory against agents until the file is closed. It has some patience with one that is ending.
func occupy(ctx context.Context, dir nodedir.Dir, patience time.Duration) (*os.File, error) {
	state, err := os.Open(dir.StateDir())
	if err != nil {
		return nil, err
	}
	// A file system with no locks gives another error. The node's address still keeps a second agent out.
	for began := time.Now(); errors.Is(syscall.Flock(int(state.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK); {
		if time.Since(began) >= patience || !watch.Sleep(ctx, 5*time.Millisecond, nil) {
			return nil, errors.Join(fmt.Errorf("%w in %s", errAgentRunning, dir.Path), state.Close())
		}
	}
	return state, nil
}

// killCaretaker needs no more care than a crash does, since every step of an agent may be interrupted.
func killCaretaker(ctx context.Context, dir nodedir.Dir) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	return caretakerOf(dir).End(ctx, syscall.SIGKILL)
}

// listen takes the node's address. A process that is ending gives up its locks before its sockets, so that may take a moment.
func (n *node) listen(ctx context.Context) (*transport.Mux, error) {
	const patience = 2 * time.Second
	for began := time.Now(); ; {
		mux, err := transport.Listen(n.dir.Address, n.dir.Credentials, n.log)
		if !errors.Is(err, syscall.EADDRINUSE) || time.Since(began) >= patience || !watch.Sleep(ctx, 5*time.Millisecond, nil) {
			return mux, err
		}
	}
}

// needsCaretaker reports whether a primary would be stopped, or stay stopped, for want of an agent.
func (n *node) needsCaretaker(ctx context.Context) bool {
	a := n.assignments.Get()
	return a.Holder == n.name && !a.Ownership.Released && (a.Draining != 0 || (n.guard.Running() && !n.untimed(ctx, a)))
}

// untimed reports whether PostgreSQL runs with no timer, under terms that call for none.
func (n *node) untimed(ctx context.Context, a model.Assignment) bool {
	if a.Terms.Leased() {
		return false
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	status, err := n.guard.Status(ctx)
	return err == nil && status.Grant.Deadline == fencing.Forever
}

// keepCaretaker has a caretaker waiting during a pause, so that an agent that is killed leaves one too.
// At other times its death is a failure like any other.
func (n *node) keepCaretaker(ctx context.Context) {
	for said := false; ctx.Err() == nil; {
		a, assigned := n.assignments.Watch()
		err := n.setCaretaker(ctx, a.Paused && a.Holder == n.name && !a.Ownership.Released)
		if err != nil && !said {
			n.log.Error("there is no caretaker, so PostgreSQL ends with its lease if the agent is killed", "error", err)
		}
		said = err != nil
		watch.Sleep(ctx, time.Second, assigned)
	}
	// It starts while the lease is still being renewed. A failure is tried again as the agent exits.
	_ = n.setCaretaker(ctx, n.needsCaretaker(ctx))
}

// leaveCaretaker is an agent's last act, even if it could not start: by then it has killed the caretaker before it.
func (n *node) leaveCaretaker(ctx context.Context) {
	if !n.loadAdmitted() || !n.needsCaretaker(ctx) {
		return
	}
	if err := n.setCaretaker(ctx, true); err != nil {
		n.log.Error("there is no caretaker, so PostgreSQL ends with its lease unless the agent is back by then", "error", err)
		return
	}
	n.log.Info("a caretaker keeps the lease until the agent is back or the service has moved", "log", caretakerLog(n.dir))
}

// loadAdmitted reads the node's state, and reports whether it is all there.
func (n *node) loadAdmitted() bool {
	_, admitted, _ := lease.LoadMember(n.dir.StateDir())
	assigned, err := n.assignments.load()
	return admitted && assigned && err == nil
}

func (n *node) setCaretaker(ctx context.Context, wanted bool) error {
	if !wanted {
		return killCaretaker(ctx, n.dir)
	} else if caretakerOf(n.dir).Held() {
		return nil
	}
	return n.startCaretaker()
}

func caretakerLog(dir nodedir.Dir) string { return filepath.Join(dir.StateDir(), "caretaker.log") }

// startCaretaker returns once the caretaker holds its lock, where the next agent finds it.
func (n *node) startCaretaker() error {
	// Not the agent's own output: whoever reads that from a pipe would wait for the caretaker to end.
	log, err := os.OpenFile(caretakerLog(n.dir), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		n.log.Warn("the caretaker will have no log", "error", err)
	}
	defer log.Close()
	// This is the program that runs, even if a package has replaced or removed its file.
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{os.Args[0], "caretaker", "--dir", n.dir.Path},
		Stderr: log, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	// The command keeps this pipe open for as long as the agent lives.
	_, err = cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	if err := errors.Join(err, outputErr); err != nil {
		return err
	} else if err := cmd.Start(); err != nil {
		return err
	}
	defer time.AfterFunc(callTimeout, func() { _ = cmd.Process.Kill() }).Stop()
	_, err = output.Read(make([]byte, 1))
	// This goroutine belongs to the caretaker process, and ends with it.
	go func() { _ = cmd.Wait() }()
	if err != nil {
		return fmt.Errorf("it did not start; see %s", caretakerLog(n.dir))
	}
	return nil
}

// awaitSuccession is the caretaker's side of [node.startCaretaker]. It returns once the agent has gone, and its sockets with it.
func awaitSuccession(dir nodedir.Dir) error {
	agent := os.Getppid()
	// It was started as /proc/self/exe, and ps would call it exe.
	_ = os.WriteFile("/proc/self/comm", []byte("failoverd"), 0)
	if taken, err := caretakerOf(dir).Take(""); err != nil {
		return err
	} else if !taken {
		return fmt.Errorf("a caretaker is running in %s", dir.Path)
	}
	_, _ = fmt.Println()
	_, err := io.Copy(io.Discard, os.Stdin)
	for began := time.Now(); os.Getppid() == agent && time.Since(began) < time.Second; {
		time.Sleep(time.Millisecond)
	}
	return err
}
