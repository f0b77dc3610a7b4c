package restore

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

// child is what a copy of the test's process needs to work on a site.
type child struct {
	Repository string
	Key        []byte
	ID         backup.SystemID
	Dir        string
	// Socket is the live server's.
	Socket string
}

const childVariable = "FAILOVERD_TEST_CHILD"

func (s *site) child(dir string, args ...string) *exec.Cmd {
	text, err := json.Marshal(child{s.repository, s.key.File(), s.id, dir, s.server.SocketDir})
	must.Do(s.t, err)
	cmd := exec.Command(os.Args[0], args...)
	cmd.Env = append(os.Environ(), childVariable+"="+string(text))
	return cmd
}

func asChild(t testing.TB) (s *site, dir string) {
	var c child
	if json.Unmarshal([]byte(os.Getenv(childVariable)), &c) != nil {
		t.Skip("runs only in a process of its own")
	}
	key, err := seal.ParseKey(c.Key)
	must.Do(t, err)
	return &site{t: t, server: &pgtest.Server{SocketDir: c.Socket}, repository: c.Repository, key: key, id: c.ID}, c.Dir
}

func TestChildVerifiesUntilKilled(t *testing.T) {
	s, dir := asChild(t)
	o := VerifyOptions{Options: options(backup.Target{}), ScratchDir: dir, Name: "crashed",
		Checks: []Check{{SQL: "select pg_sleep(120) is null"}}}
	o.Progress = func(phase string, _, _ int64) {
		if phase == Checks {
			must.Do(t, os.WriteFile(filepath.Join(dir, "checking"), nil, 0o600))
		}
	}
	_, err := Verify(t.Context(), s.source(), o)
	t.Fatal(err)
}

func sweepAfterCrash(t *testing.T, s *site, at backup.Target) {
	o := testOptions(t, at)
	o.Keep = true
	kept, err := Verify(t.Context(), s.source(), o)
	must.Do(t, err)
	_, err = Verify(t.Context(), s.source(), o)
	must.Fail(t, err, "was kept")
	foreign := filepath.Join(o.ScratchDir, scratchPrefix+"notes", "file")
	must.Do(t, os.MkdirAll(foreign, 0o700))

	process := s.child(o.ScratchDir, "-test.run=^TestChildVerifiesUntilKilled$")
	must.Do(t, process.Start())
	defer func() { _, _ = process.Process.Kill(), process.Wait() }()
	must.Eventually(t, "the checks", func() bool { _, err := os.Stat(filepath.Join(o.ScratchDir, "checking")); return err == nil })
	must.Do(t, Sweep(o.ScratchDir))
	data := filepath.Join(o.ScratchDir, scratchPrefix+"crashed", scratchData)
	pid, running := postmasterOf(data)
	if !running {
		t.Fatal("a running test was swept")
	}
	_, _ = process.Process.Kill(), process.Wait()
	if runtime.GOOS == "linux" {
		must.Eventually(t, "PostgreSQL to end with its parent", func() bool { return !runsIn(pid, data) })
		// One that did not end is the sweep's to end.
		pgtest.Run(t, "pg_ctl", "start", "-D", data, "-l", filepath.Join(data, "log"))
		pid, _ = postmasterOf(data)
	}
	must.Do(t, Sweep(o.ScratchDir))
	if requireAbsent(t, filepath.Dir(data)); runsIn(pid, data) {
		t.Error("PostgreSQL still runs")
	}
	for _, path := range []string{foreign, filepath.Join(kept.Kept, MarkerFile)} {
		_, err := os.Stat(path)
		must.Do(t, err)
	}
}

func TestSweepRemovesOnlyAbandonedTests(t *testing.T) {
	t.Parallel()
	scratchDir, outside := t.TempDir(), t.TempDir()
	touch := func(parts ...string) string {
		path := filepath.Join(parts...)
		must.Do(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)))
		return path
	}
	running, err := newScratch(scratchDir, "running")
	must.Do(t, err)
	defer running.lock.Close()
	spared := []string{
		touch(outside, scratchTag), touch(outside, scratchData, "PG_VERSION"),
		touch(running.dir, scratchData, "PG_VERSION"),
		touch(scratchDir, scratchPrefix+"kept", scratchData, "PG_VERSION"),
		touch(scratchDir, scratchPrefix+"file"),
		touch(scratchDir, "renamed", scratchTag),
	}
	abandoned := filepath.Dir(touch(scratchDir, scratchPrefix+"abandoned", scratchTag))
	// A process that is not a postmaster has the number that the file gives.
	must.Do(t, os.WriteFile(touch(abandoned, scratchData, "postmaster.pid"), fmt.Appendln(nil, os.Getpid()), 0o600))
	must.Do(t, os.Symlink(outside, filepath.Join(abandoned, scratchData, "link")))
	must.Do(t, os.Symlink(outside, filepath.Join(scratchDir, scratchPrefix+"link")))

	must.Do(t, errors.Join(Sweep(scratchDir), Sweep(filepath.Join(scratchDir, "absent"))))
	requireAbsent(t, abandoned)
	for _, path := range spared {
		_, err := os.Stat(path)
		must.Do(t, err)
	}
	for _, name := range []string{"", "../up"} {
		_, err := newScratch(scratchDir, name)
		must.Fail(t, err, "a name without a slash")
	}
}
