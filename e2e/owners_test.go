//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// session runs statements in a superuser's psql, which goes on until they or the test end. The function returned waits for that.
func (c cluster) session(node lab.Member, name string, statements ...string) (wait func()) {
	args := []string{"--no-psqlrc", "--host", filepath.Join(c.NodeDir(node.Name), "run"), "--port", strconv.Itoa(lab.PostgresPort),
		"--dbname", "user=postgres dbname=postgres application_name=" + name}
	for _, statement := range statements {
		args = append(args, "--command", statement)
	}
	var running sync.WaitGroup
	running.Go(func() { _, _ = c.RunPostgresTool(c.t.Context(), node, "psql", args...) })
	c.t.Cleanup(running.Wait)
	return running.Wait
}

func (c cluster) awaitSQL(node lab.Member, query, want string) {
	c.t.Helper()
	c.await(fmt.Sprintf("%s to answer %q to: %s", node.Name, want, query), func(ctx context.Context) error {
		got, err := c.SQL(ctx, node, query)
		if err != nil {
			return err
		}
		return lab.Unless(got == want, "it answers "+strconv.Quote(got))
	})
}

// alterSystem changes a setting as a DBA would, on one node.
func (c cluster) alterSystem(node lab.Member, change string) {
	c.t.Helper()
	c.sql(node, "alter system "+change)
	c.sql(node, "select pg_reload_conf()")
}

func (c cluster) appendTo(node lab.Member, file, text string) {
	c.t.Helper()
	file = filepath.Join(c.DataDir(node), file)
	old, err := os.ReadFile(file)
	must.Do(c.t, err, os.WriteFile(file, append(old, text...), 0o600))
}

// outlast keeps writing for longer than it takes to give a primary up, and fails the test if a write fails or a run begins.
func (w *traffic) outlast(budget time.Duration) {
	w.t.Helper()
	began := time.Now()
	w.awaitCommit(lab.DB1, began.Add(max(budget, w.Lease.Std())+2*time.Second))
	equal(w.t, "writes that failed", len(w.book.Entries().On(lab.DB1.Name).Since(began).Failed()), 0)
	equal(w.t, "runs", len(w.runs()), 0)
}

func TestWhatADBADoesToAHealthyPrimaryMovesNothingAndLeavesItProtected(t *testing.T) {
	const budget = 4 * time.Second
	c := start(t, lab.Options{RestartBudget: budget})
	w := c.writeEverywhere()
	c.awaitLossless(lab.DB2)

	t.Run("a locked heartbeat table", func(t *testing.T) {
		c := c.in(t)
		c.session(lab.DB1, "pg_dump", "begin", "lock failoverd.heartbeat in access share mode", "select pg_sleep(100)")
		c.awaitSQL(lab.DB1, "select count(*) from pg_stat_activity where wait_event = 'PgSleep'", "1")
		c.session(lab.DB1, "nightly", "vacuum full failoverd.heartbeat")
		c.awaitWarning("holds it (pg_dump")
		c.awaitWarning("waits for it (nightly, VACUUM FULL)")
		w.outlast(budget)
		c.awaitState(model.Protected)
		c.sql(lab.DB1, "select pg_terminate_backend(pid) from pg_stat_activity where application_name = 'pg_dump'")
	})

	t.Run("overrides of what failoverd owns", func(t *testing.T) {
		c := c.in(t)
		for _, value := range []string{"''", "'nobody'"} {
			c.alterSystem(lab.DB1, "set synchronous_standby_names = "+value)
			c.awaitSQL(lab.DB1, "select count(*) from pg_file_settings where name = 'synchronous_standby_names'", "1")
			c.awaitSQL(lab.DB1, "show synchronous_standby_names", `"db2"`)
			w.awaitCommit(lab.DB1, time.Now())
		}
		c.awaitEvent("somebody overrides synchronous_standby_names on db1")
		c.appendTo(lab.DB2, "postgresql.conf", "primary_conninfo = ''\n")
		c.appendTo(lab.DB1, "failoverd.conf", "synchronous_commit = off\n")
		c.awaitEvent("somebody overrides primary_conninfo on db2")
		c.awaitEvent("somebody overrides synchronous_commit on db1")
		c.awaitSQL(lab.DB1, "select count(*) from pg_file_settings where name = 'synchronous_commit' and setting = 'off'", "0")
		c.awaitLossless(lab.DB2)
	})

	t.Run("a freeze", func(t *testing.T) {
		c := c.in(t)
		c.alterSystem(lab.DB1, "set default_transaction_read_only = on")
		c.awaitWarning("db1: default_transaction_read_only is on, by ALTER SYSTEM")
		until := time.Now().Add(budget + 2*time.Second).UTC().Format(time.RFC3339)
		c.awaitSQL(lab.DB2, "select at > '"+until+"' from failoverd.heartbeat", "t")
		equal(t, "runs", len(c.runs()), 0)
		c.alterSystem(lab.DB1, "reset default_transaction_read_only")
	})

	t.Run("hardening", func(t *testing.T) {
		c := c.in(t)
		c.sql(lab.DB1, `do $$ begin execute (select string_agg(format('grant connect on database postgres to %I', rolname), ';')
				from pg_roles where rolcanlogin and rolname !~ '^failoverd'); end $$;
			revoke all on database postgres from public, failoverd_probe, failoverd_replicator;
			alter role failoverd_probe nologin; alter role failoverd_replicator set statement_timeout = 1;
			create publication everything for all tables;
			create function refuse() returns event_trigger language plpgsql as $$ begin raise 'no DDL'; end $$;
			create event trigger refuse on ddl_command_start execute function refuse()`)
		c.sql(lab.DB1, "alter event trigger refuse enable always")
		must.Do(t, c.Kill(lab.DB1.Part(lab.Postgres)))
		w.awaitCommit(lab.DB1, time.Now())
		c.killHosts(lab.DB2)
		c.awaitWarning("the probes of db2 fail from s1, s2, s3: ")
		c.awaitWarning("connection refused")
		c.awaitSQL(lab.DB1, "select count(pg_drop_replication_slot(slot_name)) from pg_replication_slots where slot_name = 'failoverd_db2' and not active", "1")
		must.Do(t, c.Start(lab.DB2))
		c.awaitStreaming(lab.DB2)
		c.awaitLossless(lab.DB2)
		equal(t, "runs", len(c.runs()), 0)
	})

	verdict := w.requireFailover(lab.DB1, lab.DB2, c.killHosts(lab.DB1))
	equal(t, "commits lost", len(verdict.Lost), 0)
}

func TestALockOnACatalogOrOnTheAgentsLoginIsNoFailure(t *testing.T) {
	long(t)
	const budget = 4 * time.Second
	c := start(t, lab.Options{RestartBudget: budget})
	c.session(lab.DB1, "nightly", "begin", "lock pg_class in access exclusive mode",
		"select pg_terminate_backend(pid) from pg_stat_activity where application_name = 'failoverd'", "select pg_sleep(12)")()
	c.awaitState(model.Protected)

	c.sql(lab.DB1, "alter role postgres nologin; select pg_terminate_backend(pid) from pg_stat_activity where application_name = 'failoverd'")
	c.write(c.PinnedWriter(lab.DB1)).outlast(budget)
	c.awaitState(model.Protected)
}

func TestProbesThatAreTurnedDownAreReportedAndStillSeeALoss(t *testing.T) {
	long(t)
	c := start(t, lab.Options{})
	w := c.writeEverywhere()
	c.awaitLossless(lab.DB2)
	// The agent cannot put the role back while this is open.
	c.session(lab.DB1, "audit", "alter role failoverd_probe nologin", "begin", "alter role failoverd_probe nologin", "select pg_sleep(100)")
	c.awaitWarning(`role "failoverd_probe" is not permitted to log in`)
	w.requireFailover(lab.DB1, lab.DB2, c.killRegion(lab.Home))
}

func TestCommitsGoOnIfTheStandbyDiesWhileTheAgentIsLockedOut(t *testing.T) {
	long(t)
	c := start(t, lab.Options{})
	c.awaitLossless(lab.DB2)
	must.Do(t, c.Freeze(lab.Parts(lab.DB2)...))
	c.session(lab.DB1, "nightly", "lock pg_database in access exclusive mode; create table made ()")
	c.awaitEvent("db2 does not confirm commits")
	c.awaitSQL(lab.DB1, "select count(*) from made", "0")
	equal(t, "runs", len(c.runs()), 0)
}

func TestCommitsThatHangAreNoticed(t *testing.T) {
	long(t)
	c := start(t, lab.Options{})
	c.awaitLossless(lab.DB2)
	c.sql(lab.DB2, "select pg_wal_replay_pause()")
	c.session(lab.DB1, "app", "set synchronous_commit = remote_apply", "create table hangs ()")
	c.awaitService(lab.Service, "known to hang", func(s summary.ServiceStatus) bool {
		return s.State == model.Degraded && s.Reason == "commits hang on db1, since db2 does not confirm them"
	})
	c.sql(lab.DB2, "select pg_wal_replay_resume()")
	c.awaitState(model.Protected)
}
