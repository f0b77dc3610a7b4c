//go:build e2e

package e2e

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/proc"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// ownTempDir returns the environment for a drctl whose lab must be gone, files
// and processes, by the end of the test.
func ownTempDir(t *testing.T) []string {
	t.Helper()
	dir, err := os.MkdirTemp("", "failoverd-")
	must.Do(t, err, os.Chmod(dir, 0o755))
	t.Cleanup(func() {
		table, err := proc.Snapshot()
		must.Do(t, err)
		for _, p := range table.Where(func(p proc.Process) bool {
			return strings.HasPrefix(p.Program(), dir+"/") || strings.HasPrefix(p.Dir(), dir+"/")
		}) {
			t.Errorf("process %d is left: %v", p.PID, p.Args())
		}
		entries, err := os.ReadDir(dir)
		must.Do(t, err)
		for _, entry := range entries {
			t.Errorf("%s is left", entry.Name())
			if l, err := lab.Open(filepath.Join(dir, entry.Name())); err == nil {
				t.Log("\n" + l.LogTails(30))
				must.Do(t, l.Down())
			}
		}
		must.Do(t, os.RemoveAll(dir))
	})
	return []string{"TMPDIR=" + dir}
}

func TestDemoShowsAFailoverAndCleansUp(t *testing.T) {
	t.Parallel()
	r, err := execute(t, ownTempDir(t), drctl, "lab", "demo", "--lease", shortLease.String())
	must.Do(t, err)
	r.expect(exitDone, "sao-paulo is gone", "epoch 3 is revoked", "the writer commits again, on db2",
		"outage", "lost commits   0 of", "db1's last commit came before db2's first", "switchovers    no error", "it committed again after")
}

func TestDemoCleansUpOnCtrlC(t *testing.T) {
	t.Parallel()
	demo := exec.Command(drctl, "lab", "demo")
	demo.Env = append(os.Environ(), ownTempDir(t)...)
	output, err := demo.StdoutPipe()
	must.Do(t, err, demo.Start())

	// The worst moment: the home region's processes are frozen.
	interrupted := false
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if strings.Contains(lines.Text(), "sao-paulo is gone") {
			interrupted = demo.Process.Signal(os.Interrupt) == nil
		}
	}
	if err := demo.Wait(); !interrupted || err == nil {
		t.Errorf("the demo ended with %v; interrupted: %v", err, interrupted)
	}
}

func TestLabOutlivesUpAndTakesFaultsUntilDown(t *testing.T) {
	t.Parallel()
	env := ownTempDir(t)
	run := func(args ...string) result {
		r, err := execute(t, env, drctl, args...)
		must.Do(t, err)
		return r
	}
	var up struct {
		DrctlDir string `json:"drctl_dir"`
	}
	must.Do(t, json.Unmarshal([]byte(run("lab", "up", "--lease", shortLease.String(), "--json").expect(exitDone).stdout), &up))
	env = append(env, "DRCTL_DIR="+up.DrctlDir)

	run("status").expect(exitDone, "protected")
	run("lab", "up").expect(exitFailed, "already exists")
	run("lab", "fault", "kill", "atlantis").expect(exitUsage, "atlantis", "sao-paulo")
	run("lab", "fault", "partition", "sao-paulo").expect(exitFailed, "--namespaces")
	run("lab", "fault", "kill", "fortaleza").expect(exitDone)
	run("wait", "orders", "--for", "degraded", "--timeout", patience.String()).expect(exitDone)
	run("lab", "fault", "restart", "fortaleza").expect(exitDone)
	run("wait", "orders", "--for", "protected", "--timeout", patience.String()).expect(exitDone)
	run("lab", "down").expect(exitDone)
	run("lab", "down").expect(exitFailed, "there is no lab")
}
