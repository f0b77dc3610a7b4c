//go:build linux

package guard

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sys/unix"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func postgresProgram(t *testing.T, name string) string {
	t.Helper()
	dir := os.Getenv("FAILOVERD_PG_BIN")
	if installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(installed) > 0 {
		dir = cmp.Or(dir, filepath.Dir(slices.Max(installed)))
	}
	path, err := exec.LookPath(filepath.Join(dir, name))
	if err != nil {
		t.Fatalf("install PostgreSQL or set FAILOVERD_PG_BIN: %v", err)
	}
	return path
}

// initdb makes a cluster that listens only on a socket in its data directory.
func initdb(t *testing.T) Spec {
	t.Helper()
	// Not t.TempDir, whose name is too long for PostgreSQL's socket.
	dir, err := os.MkdirTemp("", "pg")
	must.Do(t, err)
	t.Cleanup(func() {
		must.Do(t, KillStrays(context.Background(), dir))
		must.Do(t, os.RemoveAll(dir))
	})
	output, err := exec.Command(postgresProgram(t, "initdb"), "-D", dir, "-U", "test", "-A", "trust", "--no-sync", "--no-locale").CombinedOutput()
	if err != nil {
		t.Fatalf("initdb: %v: %s", err, output)
	}
	return Spec{
		Program: postgresProgram(t, "postgres"), DataDir: dir, Grant: standby,
		Args:  []string{"-D", dir, "-k", dir, "-p", "5432", "-c", "listen_addresses=", "-c", "fsync=off"},
		Latch: filepath.Join(dir, "standby.signal"),
	}
}

func (f fixture) startPostgres(spec Spec) *pgx.Conn {
	f.t.Helper()
	must.Do(f.t, os.RemoveAll(spec.Latch))
	must.Do(f.t, f.Start(f.ctx, spec))
	var conn *pgx.Conn
	must.Eventually(f.t, "PostgreSQL takes connections", func() bool {
		var err error
		conn, err = pgx.Connect(f.ctx, fmt.Sprintf("host=%s port=5432 user=test dbname=postgres", spec.DataDir))
		return err == nil
	})
	f.t.Cleanup(func() { _ = conn.Close(f.ctx) })
	return conn
}

// commitUntilCutOff returns when the last acknowledged commit was sent, which
// unlike its reply does not depend on when this process is next scheduled.
func commitUntilCutOff(ctx context.Context, conn *pgx.Conn, limit fencing.Instant) (last fencing.Instant) {
	for sent := monotonic.Now(); sent < limit; sent = monotonic.Now() {
		if _, err := conn.Exec(ctx, "insert into ledger default values"); err != nil {
			break
		}
		last = sent
	}
	return last
}

func TestOpenConnectionCommitsNothingAfterTheDeadline(t *testing.T) {
	spec := initdb(t)
	for name, test := range map[string]struct {
		freezeGuard, freezePostmaster, killGuard bool
	}{
		"guard running":               {},
		"guard frozen":                {freezeGuard: true},
		"guard killed":                {killGuard: true},
		"postmaster frozen":           {freezePostmaster: true},
		"guard and postmaster frozen": {freezeGuard: true, freezePostmaster: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			conn := f.startPostgres(spec)
			_, err := conn.Exec(f.ctx, "create table if not exists ledger (id serial)")
			must.Do(t, err)
			status := f.status()
			processes := descendants(status.GuardPID)

			grant := leased(time.Second)
			must.Do(t, f.Arm(f.ctx, grant))
			if test.freezePostmaster {
				freeze(t, status.PostmasterPID)
			}
			if test.freezeGuard {
				freeze(t, status.GuardPID)
			}
			if test.killGuard {
				kill := time.AfterFunc(700*time.Millisecond, func() { signalAll([]int{status.GuardPID}, unix.SIGKILL) })
				defer kill.Stop()
			}
			late := commitUntilCutOff(f.ctx, conn, grant.Deadline.Add(2*time.Second)).Sub(grant.Deadline)
			t.Logf("last commit at the deadline %+.1f ms", late.Seconds()*1000)
			if late >= 100*time.Millisecond || late < -800*time.Millisecond {
				t.Errorf("the last commit came %s after the deadline", late)
			}
			must.Do(t, lockOf(f.dir).awaitFree(f.ctx))
			must.Eventually(t, "every process is gone", func() bool { return gone(processes...) })
			// An orphan may stay a zombie, which PostgreSQL takes for a live owner.
			for _, lock := range []string{"postmaster.pid", ".s.PGSQL.5432.lock"} {
				must.Do(t, os.RemoveAll(filepath.Join(spec.DataDir, lock)))
			}
		})
	}
}

func TestStraysAreFoundAndKilled(t *testing.T) {
	spec := initdb(t)
	f := newFixture(t)
	conn := f.startPostgres(spec)
	postmaster, backend := f.status().PostmasterPID, int(conn.PgConn().PID())
	link := filepath.Join(t.TempDir(), "link")
	must.Do(t, os.Symlink(spec.DataDir, link))

	bystander := exec.Command("sleep", "300")
	bystander.Dir = spec.DataDir
	must.Do(t, bystander.Start())
	defer func() { _, _ = bystander.Process.Kill(), bystander.Wait() }()

	check := func(dir string, want bool) {
		t.Helper()
		strays, err := Strays(dir)
		must.Do(t, err)
		if slices.Contains(strays, postmaster) != want || slices.Contains(strays, backend) != want {
			t.Errorf("strays of %s: %v, with postmaster %d and backend %d", dir, strays, postmaster, backend)
		}
	}
	check(link, true)
	check(f.dir, false)
	freeze(t, postmaster)
	must.Do(t, os.RemoveAll(spec.DataDir))
	check(link, true)

	must.Do(t, KillStrays(f.ctx, link))
	check(link, false)
	must.Eventually(t, "the strays are gone", func() bool { return gone(postmaster, backend) })
	if gone(bystander.Process.Pid) {
		t.Error("a process that is not PostgreSQL was killed")
	}
}
