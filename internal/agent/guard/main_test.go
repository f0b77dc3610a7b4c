//go:build linux

package guard

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// TestMain lets the test binary stand in for the guard and for an agent.
func TestMain(m *testing.M) {
	var err error
	switch {
	case len(os.Args) == 3 && os.Args[1] == "guard":
		err = Main(os.Args[2])
	case len(os.Args) == 3 && os.Args[1] == "agent":
		err = NewClient(os.Args[2]).Start(context.Background(), script(os.Args[2], obedient, standby))
	case os.Geteuid() == 0:
		err = rerunAsNobody()
	default:
		os.Exit(m.Run())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// rerunAsNobody runs the tests from a copy that nobody can reach, because
// PostgreSQL refuses to run as root.
func rerunAsNobody() error {
	const nobody = 65534
	dir, err := os.MkdirTemp("", "guard-test")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	binary, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		return err
	}
	path := filepath.Join(dir, "guard.test")
	if err := errors.Join(os.WriteFile(path, binary, 0o700), os.Chown(path, nobody, nobody), os.Chown(dir, nobody, nobody)); err != nil {
		return err
	}
	cmd := exec.Command(path)
	for _, arg := range os.Args[1:] {
		// These name files in the go command's private directory.
		if !strings.HasPrefix(arg, "-test.testlogfile") && !strings.HasPrefix(arg, "-test.gocoverdir") && !strings.HasPrefix(arg, "-test.coverprofile") {
			cmd.Args = append(cmd.Args, arg)
		}
	}
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), "TMPDIR="+dir, "GOTMPDIR="+dir, "HOME="+dir, "GOCOVERDIR="+dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	return cmd.Run()
}

// Stand-ins for the postmaster. Each makes the file "ready" once it is set up.
const (
	obedient = `trap 'echo fast; exit' INT; trap 'echo immediate; exit' QUIT; : >ready; while :; do sleep 0.01; done`
	// stubborn yields only to SIGKILL, like its child in another session.
	stubborn = `trap '' INT QUIT; setsid sh -c ': >ready; exec sleep 300' & wait`
)

var standby = Grant{Deadline: fencing.Forever}

func leased(d time.Duration) Grant {
	return Grant{Epoch: 1, Terms: 1, Deadline: monotonic.Now().Add(d)}
}

func script(dir, text string, grant Grant) Spec {
	return Spec{
		Program: "/bin/sh", Args: []string{"-c", text}, DataDir: dir, Grant: grant,
		LogFile: filepath.Join(dir, "log"), Latch: filepath.Join(dir, "standby.signal"),
	}
}

// fixture is a guard whose directory is also the data directory.
type fixture struct {
	*Client
	t   *testing.T
	ctx context.Context
}

func newFixture(t *testing.T) fixture {
	t.Helper()
	// Longer than a socket address.
	dir := filepath.Join(t.TempDir(), strings.Repeat("d", 120))
	must.Do(t, os.Mkdir(dir, 0o700))
	must.Do(t, os.WriteFile(filepath.Join(dir, "PG_VERSION"), nil, 0o600))
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	f := fixture{NewClient(dir), t, ctx}
	t.Cleanup(func() {
		defer cancel()
		if pid, held, _ := lockOf(dir).holder(); held {
			signalAll([]int{pid}, unix.SIGCONT)
		}
		must.Do(t, f.Stop(ctx, Immediate))
	})
	return f
}

// run starts a stand-in and returns the guard's status and its descendants.
func (f fixture) run(text string, grant Grant) (Status, []int) {
	f.t.Helper()
	must.Do(f.t, f.Start(f.ctx, script(f.dir, text, grant)))
	must.Eventually(f.t, "the script is ready", func() bool { return f.has("ready") })
	status := f.status()
	return status, descendants(status.GuardPID)
}

func (f fixture) status() Status {
	f.t.Helper()
	status, err := f.Status(f.ctx)
	must.Do(f.t, err)
	return status
}

func (f fixture) has(name string) bool {
	_, err := os.Stat(filepath.Join(f.dir, name))
	return err == nil
}

func (f fixture) log() string {
	content, _ := os.ReadFile(filepath.Join(f.dir, "log"))
	return string(content)
}

// stateOf is the letter that ps shows for a process, or nothing if there is none.
func stateOf(pid int) string {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return ""
	}
	stat, _ := process.Stat()
	return stat.State
}

func gone(pids ...int) bool {
	for _, pid := range pids {
		if state := stateOf(pid); state != "" && state != "Z" && state != "X" {
			return false
		}
	}
	return true
}

func freeze(t *testing.T, pid int) {
	t.Helper()
	must.Do(t, signalProcess(pid, unix.SIGSTOP))
	must.Eventually(t, "the process is frozen", func() bool { return stateOf(pid) == "T" })
}
