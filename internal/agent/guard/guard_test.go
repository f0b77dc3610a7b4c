//go:build linux

package guard

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func TestStopEndsEverythingAndRestoresTheLatch(t *testing.T) {
	for _, mode := range []StopMode{Fast, Immediate} {
		f := newFixture(t)
		status, processes := f.run(obedient, standby)
		must.Do(t, f.Stop(f.ctx, mode))
		if !gone(processes...) || f.Running() || !f.has("standby.signal") || !strings.Contains(f.log(), string(mode)) {
			t.Errorf("%s: running %t, latch %t, log %q", mode, f.Running(), f.has("standby.signal"), f.log())
		}
		must.Eventually(t, "the guard is reaped", func() bool {
			return stateOf(status.GuardPID) == ""
		})
		if err := f.Arm(f.ctx, standby); !errors.Is(err, ErrNotRunning) {
			t.Errorf("arming a stopped guard: %v", err)
		}
	}
}

func TestSIGTERMIsAFastShutdown(t *testing.T) {
	f := newFixture(t)
	status, _ := f.run(obedient, standby)
	must.Do(t, signalProcess(status.GuardPID, unix.SIGTERM))
	must.Do(t, lockOf(f.dir).awaitFree(f.ctx))
	if !strings.Contains(f.log(), "fast") {
		t.Errorf("log: %q", f.log())
	}
}

func TestImmediateOvertakesAFastStopThatHangs(t *testing.T) {
	f := newFixture(t)
	_, processes := f.run(stubborn, leased(time.Hour))
	fast := make(chan error, 1)
	go func() { fast <- f.Stop(f.ctx, Fast) }()
	must.Eventually(t, "the guard is stopping", func() bool { return f.status().Stopping })
	must.Fail(t, f.Arm(f.ctx, leased(time.Hour)), "PostgreSQL is stopping")
	must.Do(t, f.Stop(f.ctx, Immediate))
	must.Do(t, <-fast)
	if len(processes) != 2 || !gone(processes...) {
		t.Errorf("of %v, some are left", processes)
	}
}

func TestDeadlineCutsAFastStopShort(t *testing.T) {
	f := newFixture(t)
	_, processes := f.run(stubborn, standby)
	grant := leased(time.Second)
	must.Do(t, f.Arm(f.ctx, grant))
	must.Do(t, f.Stop(f.ctx, Fast))
	if early := grant.Deadline.Sub(monotonic.Now()); early > quitLead {
		t.Errorf("stopped %s early", early)
	}
	must.Eventually(t, "every process is gone", func() bool { return gone(processes...) })
}

func TestRenewalAndNewTermsMoveBothTimers(t *testing.T) {
	for name, next := range map[string]Grant{"renewal": leased(time.Hour), "no lease": {1, 2, fencing.Forever}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			first := leased(2 * time.Second)
			f.run(obedient, first)
			must.Do(t, f.Arm(f.ctx, next))
			must.Eventually(t, "the first deadline is past", func() bool { return monotonic.Now() > first.Deadline.Add(200*time.Millisecond) })
			if status := f.status(); status.Grant != next || status.Stopping {
				t.Errorf("status: %+v", status)
			}
		})
	}
}

func TestKilledPostmasterTakesItsDescendantsAlong(t *testing.T) {
	f := newFixture(t)
	told := make(chan struct{})
	f.Exited = func() { close(told) }
	status, processes := f.run(stubborn, standby)
	if scanned := scannedChildren()(status.PostmasterPID); !slices.Equal(scanned, processes[1:]) {
		t.Errorf("a scan finds the children %v, want %v", scanned, processes[1:])
	}
	must.Do(t, signalProcess(status.PostmasterPID, unix.SIGKILL))
	must.Do(t, lockOf(f.dir).awaitFree(f.ctx))
	select {
	case <-told:
	case <-f.ctx.Done():
		t.Error("the client was not told")
	}
	if !gone(processes...) || !f.has("standby.signal") {
		t.Errorf("gone %t, latch %t", gone(processes...), f.has("standby.signal"))
	}
}

func TestEmptiedDataDirectoryGetsNoLatch(t *testing.T) {
	f := newFixture(t)
	f.run(obedient, standby)
	must.Do(t, os.Remove(filepath.Join(f.dir, "PG_VERSION")))
	must.Do(t, f.Stop(f.ctx, Fast))
	if f.has("standby.signal") {
		t.Error("the latch was made")
	}
}

func TestRefusedStartLeavesNothingRunning(t *testing.T) {
	f := newFixture(t)
	must.Fail(t, f.Start(f.ctx, script(f.dir, obedient, leased(-time.Second))), "the lease on epoch 1 ended")
	missing := script(f.dir, obedient, leased(time.Hour))
	missing.Program = filepath.Join(f.dir, "absent")
	must.Fail(t, f.Start(f.ctx, missing), "run "+missing.Program)
	if f.Running() || f.has("ready") || !f.has("standby.signal") {
		t.Errorf("running %t, started %t, latch %t", f.Running(), f.has("ready"), f.has("standby.signal"))
	}
}

func TestSecondGuardIsRefused(t *testing.T) {
	f := newFixture(t)
	first, _ := f.run(obedient, standby)
	must.Fail(t, f.Start(f.ctx, script(f.dir, obedient, standby)), "a guard already runs in "+f.dir)
	if f.status() != first || f.has("standby.signal") {
		t.Error("the first guard was disturbed")
	}
}

func TestGuardOutlivesItsAgent(t *testing.T) {
	f := newFixture(t)
	if output, err := exec.Command("/proc/self/exe", "agent", f.dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	must.Do(t, f.Arm(f.ctx, leased(time.Hour)))
	status := f.status()
	if session, _ := unix.Getsid(status.GuardPID); session != status.GuardPID || gone(status.PostmasterPID) {
		t.Errorf("status %+v in session %d", status, session)
	}
}

func TestFrozenGuardHangsNoCallAndCanBeKilled(t *testing.T) {
	f := newFixture(t)
	status, _ := f.run(obedient, standby)
	freeze(t, status.GuardPID)
	for name, call := range map[string]func(context.Context) error{
		"arm":  func(ctx context.Context) error { return f.Arm(ctx, standby) },
		"stop": func(ctx context.Context) error { return f.Stop(ctx, Fast) },
	} {
		ctx, cancel := context.WithTimeout(f.ctx, 50*time.Millisecond)
		if err := call(ctx); !errors.Is(err, context.DeadlineExceeded) || !f.Running() {
			t.Errorf("%s: got %v, running %t", name, err, f.Running())
		}
		cancel()
	}
	must.Do(t, f.Kill(f.ctx))
	if f.Running() {
		t.Error("still running")
	}
	must.Eventually(t, "the postmaster quits", func() bool { return gone(status.PostmasterPID) })
}

func TestUnknownRequestsAreRefused(t *testing.T) {
	f := newFixture(t)
	before, _ := f.run(obedient, standby)
	answer, err := f.exchange(f.ctx, request{Version: protocolVersion + 1, Operation: opStop, Mode: Fast})
	must.Do(t, err)
	must.Fail(t, answer.err(), "it speaks version 1 of the protocol, not 2")
	must.Fail(t, f.Stop(f.ctx, "smart"), `stop mode "smart"`)
	if f.status() != before {
		t.Errorf("status: %+v", f.status())
	}
}

func TestInitAndGroupsAreNeverSignalled(t *testing.T) {
	for _, pid := range []int{1, 0, -1} {
		// Signal 0 delivers nothing, should the check ever be lost.
		must.Fail(t, signalProcess(pid, 0), "refusing to signal")
	}
}
