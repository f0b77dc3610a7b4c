package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/failoverd/failoverd/internal/engine/postgres"
)

const (
	pollInterval = 3 * time.Millisecond
	// quitGrace is longer than the postmaster gives its own children.
	quitGrace = 10 * time.Second
)

// postmaster is a running PostgreSQL, which does not outlive this process.
type postmaster struct {
	dir, logPath string
	process      *os.Process
	// exited is closed once exit is set.
	exited chan struct{}
	exit   error
}

// launch starts PostgreSQL on dir. The files become its descriptors from 3 on.
func (j *job) launch(dir string, settings map[string]string, files ...*os.File) (*postmaster, error) {
	args := []string{"-D", dir, "-c", "restart_after_crash=off", "-c", "autovacuum=off"}
	for name, value := range settings {
		args = append(args, "-c", name+"="+value)
	}
	cmd := j.command(context.Background(), dir, "postgres", args...)
	quitWithParent(cmd.SysProcAttr)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = j.log, j.log, files
	p := &postmaster{dir: dir, logPath: j.log.Name(), exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The kernel signals the child when the thread that started it ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.exit = cmd.Wait()
			close(p.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start PostgreSQL in %s: %w", dir, err)
	}
	p.process = cmd.Process
	return p, nil
}

// awaitReady returns once recovery is over and connections are accepted.
func (p *postmaster) awaitReady(ctx context.Context) error {
	for !(postgres.Instance{DataDir: p.dir}).Accepting(p.process.Pid) {
		select {
		case <-p.exited:
			return p.failure()
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pollInterval):
		}
	}
	return nil
}

// stop shuts PostgreSQL down cleanly.
func (p *postmaster) stop(ctx context.Context) error {
	_ = p.process.Signal(syscall.SIGINT)
	select {
	case <-p.exited:
		if p.exit != nil {
			return p.failure()
		}
		return nil
	case <-ctx.Done():
		p.kill()
		return context.Cause(ctx)
	}
}

// kill ends PostgreSQL, if it still runs, and waits for that.
func (p *postmaster) kill() {
	_ = p.process.Signal(syscall.SIGQUIT)
	select {
	case <-p.exited:
	case <-time.After(quitGrace):
		_ = p.process.Kill()
		<-p.exited
	}
}

func (p *postmaster) failure() error {
	return fmt.Errorf("PostgreSQL stopped (%v): %s", p.exit, complaints(p.logPath)) //nolint:errorlint // exit may be nil
}

var complaint = regexp.MustCompile(`(?m)(?:(?:FATAL|PANIC|DETAIL|HINT):  |LOG:  (?:invalid|incorrect|unexpected|record with|.* was terminated)|^postgres: ).*$`)

// complaints returns the last lines of a log that say what went wrong.
func complaints(logPath string) string {
	const tailBytes, lines = 16 << 10, 5
	file, err := os.Open(logPath)
	if err != nil {
		return err.Error()
	}
	defer file.Close()
	// A shorter file is read from its beginning.
	_, _ = file.Seek(-tailBytes, io.SeekEnd)
	tail, _ := io.ReadAll(file)
	found := complaint.FindAllString(string(tail), -1)
	if len(found) == 0 {
		return "its log gives no reason"
	}
	return strings.Join(strings.Fields(strings.Join(found[max(0, len(found)-lines):], "; ")), " ")
}

// command prepares one of PostgreSQL's programs to run in dir as the owner.
func (j *job) command(ctx context.Context, dir, name string, args ...string) *exec.Cmd {
	cmd := postgres.Command(ctx, j.BinDir, name, args...)
	cmd.Dir = dir
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	}
	if j.Owner != nil {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(j.Owner.UID), Gid: uint32(j.Owner.GID)}
	}
	return cmd
}

// findPrograms settles BinDir on the backup's major version.
func (j *job) findPrograms(ctx context.Context) error {
	major := j.summary.Backup.PostgresVersion
	candidates := []string{j.BinDir}
	if j.BinDir == "" {
		candidates = append(candidates, fmt.Sprintf("/usr/lib/postgresql/%d/bin", major), fmt.Sprintf("/usr/pgsql-%d/bin", major),
			fmt.Sprintf("/opt/homebrew/opt/postgresql@%d/bin", major), fmt.Sprintf("/usr/local/opt/postgresql@%d/bin", major))
	}
	var first error
	for _, candidate := range candidates {
		dir, err := programsOf(ctx, candidate, major)
		if err == nil {
			j.BinDir = dir
			return nil
		}
		first = cmp.Or(first, err)
	}
	return fmt.Errorf("backup %s needs PostgreSQL %d (on Debian, the package postgresql-%[2]d): %w", j.summary.Backup.ID, major, first)
}

func programsOf(ctx context.Context, candidate string, major int) (string, error) {
	dir, err := postgres.FindBinDir(candidate)
	if err != nil {
		return "", err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	output, err := postgres.Run(ctx, dir, "pg_controldata", "--version")
	if err != nil {
		return "", err
	}
	var found int
	if _, err := fmt.Sscanf(output, "pg_controldata (PostgreSQL) %d", &found); err != nil || found != major {
		return "", errors.New(dir + " holds " + strings.TrimSpace(strings.TrimPrefix(output, "pg_controldata ")))
	}
	return dir, nil
}
