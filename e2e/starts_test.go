//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func TestAConfigurationThatCannotStartIsRefusedOrLeft(t *testing.T) {
	c := start(t, lab.Options{})
	w := c.writeEverywhere()
	for parameter, complaint := range map[string]string{
		"shared_preload_libraries: pg_stat_statments": `could not access file "pg_stat_statments"`,
		"work_men: 4MB":      `unrecognized configuration parameter "work_men"`,
		"work_mem: 4 pounds": `invalid value for parameter "work_mem"`,
	} {
		c.drctl("apply", "--yes", "-f", c.editedTopology("max_connections: 50", "max_connections: 50, "+parameter)).
			expect(exitUsage, "PostgreSQL on db1, db2 rejects", complaint)
	}

	c.alterSystem(lab.DB1, "set shared_preload_libraries = pg_stat_statments")
	c.appendTo(lab.DB2, "postgresql.conf", "work_men = 4MB\n")
	c.awaitWarning("db1: its configuration would not start")
	c.awaitWarning("db2: its configuration would not start")
	c.drctl("restart", "orders", "--yes").expect(exitRefused, "the configuration of db2 would not start", "work_men")
	must.Do(t, c.Kill(lab.DB2.Part(lab.Postgres)))
	c.awaitWarning("so it runs on the last that did, which differs in work_men")
	c.awaitStreaming(lab.DB2)
	equal(t, "writes that failed", len(w.book.Entries().On(lab.DB1.Name).Failed()), 0)

	// A power cut leaves lock files too. This one names a process of PostgreSQL's user.
	other, err := c.Processes(lab.DB2.Part(lab.Agent))
	must.Do(t, err)
	c.drctl("pause", "orders", "--yes").expect(exitDone)
	cut := c.killHosts(lab.DB1)
	must.Do(t, os.WriteFile(filepath.Join(c.DataDir(lab.DB1), "postmaster.pid"), fmt.Appendf(nil, "%d\n%s\n", other[0].PID, c.DataDir(lab.DB1)), 0o600),
		os.Truncate(filepath.Join(c.NodeDir(lab.DB1.Name), "run", fmt.Sprintf(".s.PGSQL.%d.lock", lab.PostgresPort)), 0),
		os.Chmod(c.DataDir(lab.DB1), 0o777), c.Start(lab.DB1))
	w.awaitCommit(lab.DB1, cut.Add(time.Second))
	equal(t, "the other process runs", c.Running(lab.DB2.Part(lab.Agent)), true)
	c.awaitWarning("differs in shared_preload_libraries")
	c.awaitWarning("postgresql.auto.conf.rejected-")
	c.drctl("release", "orders", "--dry-run").expect(exitRefused, "its configuration would not start")
	c.drctl("resume", "orders", "--yes").expect(exitDone)

	file := filepath.Join(c.DataDir(lab.DB2), "postgresql.conf")
	text, err := os.ReadFile(file)
	must.Do(t, err, os.WriteFile(file, []byte(strings.ReplaceAll(string(text), "work_men", "work_mem")), 0o600))
	// No trial shows this mistake. The run ends at the first node, and can be tried again.
	c.alterSystem(lab.DB2, "set huge_pages = on")
	c.alterSystem(lab.DB2, "set huge_page_size = '1GB'")
	c.await("a restart to begin", func(context.Context) error {
		return lab.Unless(c.drctl("restart", "orders", "--yes").code != exitRefused, "it is refused")
	})
	c.drctl("run", "show", "1").expect(exitDone, "db2: its configuration did not start", "differs in huge_page_size, huge_pages")
	c.drctl("run", "retry", "1", "--yes").expect(exitDone)

	// A standby cannot replay the log of a primary with higher limits than its own.
	c.alterSystem(lab.DB1, "set max_connections = 80")
	for _, node := range c.Of(lab.Agent) {
		rejected := postgres.Instance{DataDir: c.DataDir(node)}.RejectedAutoFiles()
		equal(t, "copies of what ALTER SYSTEM wrote", len(rejected), 1)
		must.Do(t, os.Remove(rejected[0]))
	}
	c.awaitState(model.Protected)
	c.drctl("restart", "orders", "--yes").expect(exitDone)
	equal(t, "the standby's limit", c.sql(lab.DB2, "show max_connections"), "80")
	w.awaitCommit(lab.DB1, time.Now())
	w.awaitCopies(lab.DB1, lab.DB2)
	c.awaitService(lab.Service, "protected, and on its own configuration", func(s summary.ServiceStatus) bool {
		return s.State == model.Protected && len(s.Warnings) == 1 && strings.HasSuffix(s.Warnings[0], "on this node alone: max_connections")
	})

	c.drctl("switchover", "orders", "--yes").expect(exitDone)
	c.awaitSQL(lab.DB1, "select count(*) from pg_replication_slots", "0")
}

func TestAPromotionIsNotHeldUp(t *testing.T) {
	t.Parallel()
	for name, obstruct := range map[string]func(cluster){
		"by a query": func(c cluster) {
			c.alterSystem(lab.DB2, "set max_standby_streaming_delay = -1")
			c.alterSystem(lab.DB2, "set max_standby_archive_delay = -1")
			c.sql(lab.DB1, "create table report ()")
			c.awaitSQL(lab.DB2, "select count(*) from report", "0")
			c.session(lab.DB2, "report", "begin", "table report", "select pg_sleep(100)")
			c.awaitSQL(lab.DB2, "select count(*) from pg_stat_activity where wait_event = 'PgSleep'", "1")
			c.sql(lab.DB1, "drop table report")
			c.awaitSQL(lab.DB2, "select wait_event_type from pg_stat_activity where backend_type = 'startup'", "Lock")
		},
		"by a command that hangs": func(c cluster) { c.alterSystem(lab.DB2, "set restore_command = 'sleep 100'") },
	} {
		t.Run(name, func(t *testing.T) {
			if name != "by a query" {
				long(t)
			}
			c := start(t, lab.Options{})
			w := c.writeEverywhere()
			c.awaitLossless(lab.DB2)
			obstruct(c)
			w.awaitCommit(lab.DB1, time.Now())
			equal(t, "commits lost", len(w.requireFailover(lab.DB1, lab.DB2, c.killRegion(lab.DB1.Region)).Lost), 0)
		})
	}
}

func TestACloneThatFailsBacksOffAndSaysWhy(t *testing.T) {
	long(t)
	c := start(t, lab.Options{})
	unreadable := filepath.Join(c.DataDir(lab.DB1), "notes.txt")
	must.Do(t, os.WriteFile(unreadable, []byte("mine"), 0))
	c.killHosts(lab.DB2)
	c.emptyDataDir(lab.DB2)
	must.Do(t, c.Start(lab.DB2))
	const checkpoint = "select checkpoint_lsn from pg_control_checkpoint()"
	saysWhy := func(s summary.ServiceStatus) bool {
		return strings.Contains(s.Nodes[1].Detail, "notes.txt") && strings.Contains(s.Nodes[1].Detail, "Permission denied")
	}
	c.awaitService(lab.Service, "given the clone's error", saysWhy)
	checkpoints, began := map[string]bool{}, time.Now()
	c.await("the second pause", func(context.Context) error {
		checkpoints[c.sql(lab.DB1, checkpoint)] = true
		service := c.service()
		equal(t, "status gives the error, in "+service.Nodes[1].Detail, saysWhy(service), true)
		return lab.Unless(strings.Contains(service.Nodes[1].Detail, "tries again after 10s"), service.Nodes[1].Detail)
	})
	if len(checkpoints) > 2 {
		t.Errorf("the primary made %d checkpoints in %s", len(checkpoints)-1, time.Since(began))
	}
	must.Do(t, os.Remove(unreadable), c.Terminate(lab.DB2), c.Start(lab.DB2))
	c.awaitStreaming(lab.DB2)
}
