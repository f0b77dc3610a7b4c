package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/agent/node"
	"github.com/failoverd/failoverd/internal/agent/reconcile"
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
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reconcile.CallTimeout)
	defer cancel()
	return caretakerOf(dir).End(ctx, syscall.SIGKILL)
}

// listen takes the node's address. A process that is ending gives up its locks before its sockets, so that may take a moment.
func (p *process) listen(ctx context.Context) (*transport.Mux, error) {
	const patience = 2 * time.Second
	for began := time.Now(); ; {
		mux, err := transport.Listen(p.dir.Address, p.dir.Credentials, p.log)
		if !errors.Is(err, syscall.EADDRINUSE) || time.Since(began) >= patience || !watch.Sleep(ctx, 5*time.Millisecond, nil) {
			return mux, err
		}
	}
}

// RunCaretaker keeps the place of the agent that started it, from when that has gone until PostgreSQL
// can do without. The end of ctx says that PostgreSQL is about to be stopped, which leaves only a moment to move the service.
func RunCaretaker(ctx context.Context, dir nodedir.Dir, log *slog.Logger) error {
	if err := checkRole(dir); err != nil {
		return err
	} else if err := awaitSuccession(dir); err != nil {
		return err
	}
	for began := time.Now(); ; {
		p := newProcess(dir, log)
		p.caretaker = &node.Caretaker{Began: began, Hurry: ctx.Done()}
		if !p.loadAdmitted() || !p.needsCaretaker(ctx) {
			return nil
		}
		// A lease may have come back as the loops were ending, and would then be nobody's to renew.
		if err := p.run(context.WithoutCancel(ctx)); err != nil || !p.caretaker.Untimed {
			return err
		}
	}
}

func (p *process) needsCaretaker(ctx context.Context) bool {
	return node.NeedsCaretaker(ctx, p.name, p.assignments.Get(), p.guard)
}

// keepCaretaker has a caretaker waiting during a pause, so that an agent that is killed leaves one too.
// At other times its death is a failure like any other.
func (p *process) keepCaretaker(ctx context.Context) {
	for said := false; ctx.Err() == nil; {
		a, assigned := p.assignments.Watch()
		err := p.setCaretaker(ctx, a.Paused && a.Holder == p.name && !a.Ownership.Released)
		if err != nil && !said {
			p.log.Error("there is no caretaker, so PostgreSQL ends with its lease if the agent is killed", "error", err)
		}
		said = err != nil
		watch.Sleep(ctx, time.Second, assigned)
	}
	// It starts while the lease is still being renewed. A failure is tried again as the agent exits.
	_ = p.setCaretaker(ctx, p.needsCaretaker(ctx))
}

// leaveCaretaker is an agent's last act, even if it could not start: by then it has killed the caretaker before it.
func (p *process) leaveCaretaker(ctx context.Context) {
	if !p.loadAdmitted() || !p.needsCaretaker(ctx) {
		return
	}
	if err := p.setCaretaker(ctx, true); err != nil {
		p.log.Error("there is no caretaker, so PostgreSQL ends with its lease unless the agent is back by then", "error", err)
		return
	}
	p.log.Info("a caretaker keeps the lease until the agent is back or the service has moved", "log", caretakerLog(p.dir))
}

// loadAdmitted reads the node's state, and reports whether it is all there.
func (p *process) loadAdmitted() bool {
	_, admitted, _ := lease.LoadMember(p.dir.StateDir())
	assigned, err := p.assignments.Load()
	return admitted && assigned && err == nil
}

func (p *process) setCaretaker(ctx context.Context, wanted bool) error {
	if !wanted {
		return killCaretaker(ctx, p.dir)
	} else if caretakerOf(p.dir).Held() {
		return nil
	}
	return p.startCaretaker()
}

func caretakerLog(dir nodedir.Dir) string { return filepath.Join(dir.StateDir(), "caretaker.log") }

// startCaretaker returns once the caretaker holds its lock, where the next agent finds it.
func (p *process) startCaretaker() error {
	// Not the agent's own output: whoever reads that from a pipe would wait for the caretaker to end.
	log, err := os.OpenFile(caretakerLog(p.dir), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		p.log.Warn("the caretaker will have no log", "error", err)
	}
	defer log.Close()
	// This is the program that runs, even if a package has replaced or removed its file.
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{os.Args[0], "caretaker", "--dir", p.dir.Path},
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
	defer time.AfterFunc(reconcile.CallTimeout, func() { _ = cmd.Process.Kill() }).Stop()
	_, err = output.Read(make([]byte, 1))
	// This goroutine belongs to the caretaker process, and ends with it.
	go func() { _ = cmd.Wait() }()
	if err != nil {
		return fmt.Errorf("it did not start; see %s", caretakerLog(p.dir))
	}
	return nil
}

// awaitSuccession is the caretaker's side of [process.startCaretaker]. It returns once the agent has gone, and its sockets with it.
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
