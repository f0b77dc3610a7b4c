package lab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
	"github.com/failoverd/failoverd/internal/lab/proc"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

// Part is a member's processes of one kind.
type Part struct {
	Member Member
	Kind   Kind
}

// Part returns the member's processes of one kind.
func (m Member) Part(kind Kind) Part { return Part{m, kind} }

// Parts returns all that runs on the members, each parent before its children.
func Parts(members ...Member) []Part {
	var parts []Part
	for _, m := range members {
		parts = append(parts, m.Part(m.Kind))
		if m.Kind == Agent {
			parts = append(parts, m.Part(Caretaker), m.Part(Guard), m.Part(Postgres))
		}
	}
	return parts
}

// AllParts returns all that runs in the lab.
func (l *Lab) AllParts() []Part { return Parts(l.Members...) }

// Processes returns the live processes of the parts, in their order.
func (l *Lab) Processes(parts ...Part) (proc.Table, error) {
	table, err := proc.Snapshot()
	if err != nil {
		return nil, err
	}
	var found proc.Table
	for _, part := range parts {
		processes, err := l.find(table, part)
		if err != nil {
			return nil, err
		}
		found = append(found, processes...)
	}
	return found, nil
}

// find knows a process that the lab started by its pid and start time. Guards, caretakers,
// a proxy's successors and PostgreSQL outlive their parents, so it knows them by the paths in the
// lab's own directory that they run from.
func (l *Lab) find(table proc.Table, part Part) (proc.Table, error) {
	m := part.Member
	isGuard := func(p proc.Process) bool {
		return p.Program() == l.failoverd() &&
			slices.Equal(p.Args()[1:], []string{"guard", filepath.Join(l.NodeDir(m.Name), "state", "guard")})
	}
	isCaretaker := func(p proc.Process) bool {
		args := p.Args()
		return len(args) > 0 && slices.Equal(args[1:], []string{"caretaker", "--dir", l.NodeDir(m.Name)})
	}
	switch part.Kind {
	case Caretaker:
		return table.Where(isCaretaker), nil
	case Postgres:
		return table.Family(table.Where(func(p proc.Process) bool {
			return p.Dir() == l.DataDir(m) && filepath.Base(p.Program()) == "postgres"
		})), nil
	case Guard:
		return table.Where(isGuard), nil
	case Proxy:
		id, err := l.started(m)
		own := []string{string(Proxy), "--dir", l.NodeDir(m.Name)}
		return table.Where(func(p proc.Process) bool {
			args := p.Args()
			return p.ID == id || len(args) > len(own) && slices.Equal(args[1:1+len(own)], own)
		}), err
	default:
		id, err := l.started(m)
		own := table.Where(func(p proc.Process) bool { return p.ID == id })
		return table.Where(func(p proc.Process) bool { return !isGuard(p) && !isCaretaker(p) }).Family(own), err
	}
}

// started returns the process that the lab last started for a member.
func (l *Lab) started(m Member) (proc.ID, error) {
	id, _, err := durable.Load[proc.ID](l.pidFile(m), labFormat)
	return id, err
}

// Ended reports whether the process that was last started for a member is gone, with no successor.
func (l *Lab) Ended(m Member) bool {
	if id, err := l.started(m); err == nil && id.Alive() {
		return false
	}
	return m.Kind != Proxy || !l.Running(m.Part(Proxy))
}

// Running reports whether a part has a process, frozen or not.
func (l *Lab) Running(part Part) bool {
	processes, _ := l.Processes(part)
	return len(processes) > 0
}

// Start starts each member's own process, unless it is running.
func (l *Lab) Start(members ...Member) error {
	for _, m := range members {
		if l.Running(m.Part(m.Kind)) {
			continue
		}
		if err := l.start(m); err != nil {
			return fmt.Errorf("starting %s: %w", m.Name, err)
		}
	}
	return nil
}

func (l *Lab) start(m Member) error {
	cmd := l.command(context.Background(), l.failoverd(), string(m.Kind), "--dir", l.NodeDir(m.Name))
	if m.Kind != Proxy {
		cmd.Args = append(cmd.Args, l.daemonFlags...)
	}
	if m.Kind == Lone {
		cmd.Args[1] = string(Agent)
	}
	if m.Kind == App {
		cmd = l.command(context.Background(), l.drctl(), "lab", "app", "--listen", l.Address(m, AppPort).String(),
			"--instances", l.instancesFile(m.Region))
		for _, server := range l.dnsServers() {
			cmd.Args = append(cmd.Args, "--dns", server.String())
		}
	}
	return l.launch(m, cmd)
}

// launch starts a member's own process, and notes which it is.
func (l *Lab) launch(m Member, cmd *exec.Cmd) error {
	log, err := os.OpenFile(l.LogFile(m), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := l.At(m.Region, cmd.Start); errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w; if %s is mounted noexec, set TMPDIR to a directory that is not", err, filepath.Dir(l.Dir))
	} else if err != nil {
		return err
	}
	// Until it is reaped, the pid cannot be another process's.
	if process, alive := proc.Find(cmd.Process.Pid); alive {
		if err := durable.Save(l.pidFile(m), labFormat, process.ID); err != nil {
			return errors.Join(err, cmd.Process.Kill(), cmd.Wait())
		}
	}
	l.children.Go(func() { _ = cmd.Wait() })
	return nil
}

// command prepares a program to run as the daemons do.
func (l *Lab) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = l.Dir
	cmd.Env = append(pgbin.Environment(), "HOME="+l.ScratchDir(), "LC_ALL=C", "AWS_EC2_METADATA_DISABLED=true",
		"FAILOVERD_FAILPOINTS="+l.ScratchDir())
	cmd.SysProcAttr = l.attributes(l.Account)
	return cmd
}

// RunDaemon runs failoverd on a member's host with some input, and returns what it printed.
func (l *Lab) RunDaemon(ctx context.Context, m Member, input string, args ...string) (string, error) {
	cmd := l.command(ctx, l.failoverd(), args...)
	cmd.Stdin = strings.NewReader(input)
	return l.run(m, cmd)
}

func (l *Lab) run(m Member, cmd *exec.Cmd) (string, error) {
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	err := l.At(m.Region, cmd.Run)
	return output.String(), err
}

// RunPostgresTool runs one of PostgreSQL's programs on a node's host, as its
// administrator would, and returns what it printed.
func (l *Lab) RunPostgresTool(ctx context.Context, m Member, name string, args ...string) (string, error) {
	output, err := l.run(m, l.command(ctx, filepath.Join(l.Postgres, name), args...))
	text := strings.TrimSpace(output)
	if err != nil {
		return text, fmt.Errorf("%s on %s: %w: %s", name, m.Name, err, text)
	}
	return text, nil
}

// StartProgram runs some other program as a member's own process, so that the
// lab's faults and [Lab.Down] reach it.
func (l *Lab) StartProgram(m Member, program string, args ...string) error {
	return l.launch(m, l.command(context.Background(), program, args...))
}

// RunProgram runs some other program on a member's host, to its end.
func (l *Lab) RunProgram(ctx context.Context, m Member, program string, args ...string) error {
	if output, err := l.run(m, l.command(ctx, program, args...)); err != nil {
		return fmt.Errorf("%s on %s: %w: %s", program, m.Name, err, output)
	}
	return nil
}
