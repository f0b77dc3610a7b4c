package lab

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/lab/proc"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// idleLab starts a lab whose members are shells with one sleeping child each.
func idleLab(t *testing.T) *Lab {
	t.Helper()
	program := filepath.Join(t.TempDir(), "idle")
	must.Do(t, writeProgram(program, []byte("#!/bin/sh\nsleep 120 &\nwait\n")))
	l, err := Create(Options{Failoverd: program, Drctl: program, SecondStandby: true, Cooldown: time.Hour, RestartBudget: time.Minute})
	must.Do(t, err)
	t.Cleanup(func() { must.Do(t, l.Down()) })
	must.Do(t, l.Start(l.Members...))
	awaitProcesses(t, l, l.AllParts(), 2*len(l.Members), false)
	return l
}

func awaitProcesses(t *testing.T, l *Lab, parts []Part, want int, stopped bool) (processes proc.Table) {
	t.Helper()
	must.Do(t, Await(t.Context(), 10*time.Second, "processes", func(context.Context) (err error) {
		processes, err = l.Processes(parts...)
		matching := processes.Where(func(p proc.Process) bool { return p.Stopped == stopped })
		return errors.Join(err, Unless(len(processes) == want && len(matching) == want, "they are not as expected"))
	}))
	return processes
}

func TestKilledRegionStaysFrozenOnLoopbackUntilItRestarts(t *testing.T) {
	l := idleLab(t)
	home := Parts(l.In(Home)...)
	_, err := l.KillRegion(Home)
	must.Do(t, err)
	frozen := awaitProcesses(t, l, home, 6, true)
	awaitProcesses(t, l, Parts(l.In(Witness)...), 2, false)

	must.Do(t, l.RestartRegion(Home))
	awaitProcesses(t, l, home, 6, false)
	if left := frozen.Where(proc.Process.Alive); len(left) > 0 {
		t.Errorf("%v outlived the restart", left)
	}
}

func TestDownThroughTheLabFileEndsThatLabOnly(t *testing.T) {
	l, other := idleLab(t), idleLab(t)
	processes := awaitProcesses(t, l, l.AllParts(), 2*len(l.Members), false)
	must.Do(t, l.Freeze(S1.Part(Server)))

	opened, err := Open(l.Dir)
	must.Do(t, err)
	must.Do(t, opened.Down())
	if left := processes.Where(proc.Process.Alive); len(left) > 0 {
		t.Errorf("%v outlived the lab", left)
	}
	if _, err := os.Stat(l.Dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the directory is still there: %v", err)
	}
	awaitProcesses(t, other, other.AllParts(), 2*len(other.Members), false)
}

func TestLabLeavesAnExistingDirectoryAlone(t *testing.T) {
	dir := t.TempDir()
	if _, err := Create(Options{Dir: dir}); err == nil || !strings.Contains(err.Error(), dir+" already exists") {
		t.Errorf("Create = %v, want a refusal", err)
	}
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), "there is no lab in "+dir) {
		t.Errorf("Open = %v, want a refusal", err)
	}
	_, err := os.Stat(dir)
	must.Do(t, err)
}
