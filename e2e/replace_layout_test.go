//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

// mountOn puts a new, empty volume on a directory of the lab's, until the test ends or calls unmount.
func (c cluster) mountOn(dir string) (unmount func()) {
	c.t.Helper()
	must.Do(c.t, os.MkdirAll(dir, 0o700), syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=1g,mode=0700"), c.HandOver(dir))
	unmount = func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) }
	c.t.Cleanup(unmount)
	return unmount
}

// moveToVolume makes a directory a mount point, with the content that it had.
func (c cluster) moveToVolume(node lab.Member, dir string) (unmount func()) {
	c.t.Helper()
	must.Do(c.t, os.Rename(dir, dir+".was"))
	unmount = c.mountOn(dir)
	c.run(node, "cp", "-a", dir+".was/.", dir)
	must.Do(c.t, os.RemoveAll(dir+".was"))
	return unmount
}

func (c cluster) requireNoGap() {
	c.t.Helper()
	client, err := c.Client()
	must.Do(c.t, err)
	defer client.Close()
	listings, err := client.Backups(c.t.Context(), lab.Service)
	must.Do(c.t, err)
	for _, listing := range listings {
		equal(c.t, "the gaps in "+string(listing.Repository), fmt.Sprint(listing.Error, listing.Gaps), "[]")
	}
}

func TestAwkwardDatabaseIsReplacedOnItsVolumes(t *testing.T) {
	needNamespaces(t)
	t.Parallel()
	t.Run("usual version", func(t *testing.T) { replaceOnVolumes(t, "") })
	t.Run("PostgreSQL 18", func(t *testing.T) { long(t); replaceOnVolumes(t, pgtest.Programs18(t)) })
}

func replaceOnVolumes(t *testing.T, programs string) {
	a := newAwkward(t, lab.Options{Postgres: programs, Backups: true, Edit: appending(noTests)})
	for _, node := range []lab.Member{lab.DB2, lab.DB1} {
		a.control(node, "stop")
		for _, dir := range []string{a.DataDir(node), a.path(node, "espaço=1"), a.path(node, "write ahead")} {
			a.moveToVolume(node, dir)
		}
		a.control(node, "start")
	}
	a.adopt()
	a.awaitBackups(1)
	a.psql(lab.DB1, awkwardDatabase, "select pg_create_restore_point('whole')", "delete from venues",
		"alter system set work_mem = '7MB'", "alter system set wal_keep_size = 0", "select pg_reload_conf()")
	a.append(a.inData(lab.DB1, "pg_hba.conf"), "# since the backup\n")

	replace := []string{"restore", "orders", "--replace", "--to-name", "whole"}
	a.drctl(append(replace, "--dry-run")...).expect(exitDone, `the restore point "whole"`, "of WAL", "every commit after", "the slot feed")
	a.drctl(append(replace, "--yes")...).expect(exitDone, "backup")
	a.awaitStreaming(lab.DB2)
	a.awaitLossless(lab.DB2)
	for _, node := range a.Of(lab.Agent) {
		equal(t, "venues on "+string(node.Name), a.psql(node, awkwardDatabase, "select count(*) from venues"), "1")
		equal(t, "what it keeps", a.keptDirs(node), 1)
	}
	a.requireOwnersTLS(lab.DB1)
	equal(t, "the primary's own", a.psql(lab.DB1, awkwardDatabase, `select current_setting('work_mem'),
		current_setting('data_directory_mode'), pg_tablespace_location(oid)
		from pg_tablespace where spcname = 'space'`), "7MB|0750|"+a.path(lab.DB1, "espaço=1"))
	log, _ := os.Readlink(a.inData(lab.DB1, "pg_wal"))
	equal(t, "its log", log, a.path(lab.DB1, "write ahead"))
	equal(t, "pg_hba.conf is the live one", strings.Contains(a.read(a.inData(lab.DB1, "pg_hba.conf")), "since the backup"), true)
	a.requireNoGap()
	a.await("the owner's archive_command to have the history file", func(context.Context) error {
		_, err := os.Stat(a.inData(lab.DB1, "pg_wal/archive_status/00000002.history.done"))
		return err
	})

	if testing.Short() {
		return
	}
	// The standby is rewound from a primary that keeps data inside its own.
	a.awaitKept(2)
	a.drctl("remove-kept", "orders", "--node", "db2", "--accept-data-loss", "--yes").expect(exitDone)
	a.drctl("switchover", "orders", "--yes").expect(exitDone)
	a.awaitStreaming(lab.DB1)
	a.awaitLossless(lab.DB1)
	a.sql(lab.DB2, "checkpoint")
	must.Do(t, a.backend(lab.DB2, "select pid from pg_stat_replication where application_name = 'db1'").Signal(syscall.SIGSTOP))
	a.psql(lab.DB2, awkwardDatabase, "set synchronous_commit = local", "insert into refunds values (2)")
	a.killHosts(lab.DB2)
	a.awaitService(lab.Service, "on db1", func(s summary.ServiceStatus) bool { return s.State == model.Degraded && s.Primary.Node == "db1" })
	must.Do(t, a.Start(lab.DB2))
	a.awaitStreaming(lab.DB2)
	copies, _ := filepath.Glob(a.inData(lab.DB2, "failoverd.copies/*/PG_VERSION"))
	equal(t, "kept directories that the rewind has left on db2", len(copies), 0)
}

func TestRestoredCopyIsAdoptedAsItIs(t *testing.T) {
	long(t)
	t.Parallel()
	a := newAwkward(t, lab.Options{Backups: true, Edit: appending(noTests)})
	a.psql(lab.DB1, awkwardDatabase, "alter event trigger no_ddl disable",
		"create subscription prices connection 'host=/nowhere' publication prices with (connect = false)",
		"alter subscription prices enable")
	a.adopt()
	a.awaitBackups(1)
	a.drctl("restore", "orders", "--replace", "--dry-run").expect(exitDone, "the latest moment", "the subscription prices")
	copied := filepath.Join(a.ScratchDir(), "copy")
	a.drctl("restore", "orders", "--into", copied, "--bin-dir", a.Postgres).expect(exitDone, "disabled in the copy: prices")
	a.drctl("release", "orders", "--yes").expect(exitDone)
	for _, node := range a.Of(lab.Agent) {
		a.control(node, "stop")
		must.Do(t, os.RemoveAll(a.DataDir(node)))
	}
	must.Do(t, os.Rename(copied, a.DataDir(lab.DB1)))

	a.drctl("adopt", "orders", "--yes").expect(exitDone, "adopted orders")
	a.awaitStreaming(lab.DB2)
	a.awaitBackups(2)
	a.awaitState(model.Protected)
	equal(t, "the standby's", a.sql(lab.DB2, "select count(*) || ' ' || bool_or(subenabled) from public.venues, pg_subscription"), "1 false")
	equal(t, "the primary's address", a.sql(lab.DB1, "show listen_addresses"), a.IP(lab.DB1).String())
	a.requireNoGap()
}

func TestStandbyIsNotClonedOntoTheRootDisk(t *testing.T) {
	long(t)
	needNamespaces(t)
	c := start(t, lab.Options{})
	c.killHosts(lab.DB2)
	unmount := c.moveToVolume(lab.DB2, c.DataDir(lab.DB2))
	must.Do(t, c.Start(lab.DB2))
	c.await("the volume to be known", func(context.Context) error {
		noted := c.read(filepath.Join(c.NodeDir(lab.DB2.Name), "state", "volumes.json"))
		return lab.Unless(strings.Count(noted, c.DataDir(lab.DB2)) == 2, noted)
	})
	c.killHosts(lab.DB2)
	unmount()
	must.Do(t, c.HandOver(c.DataDir(lab.DB2)), c.Start(lab.DB2))
	c.awaitLog(lab.DB2, "nothing is mounted on "+c.DataDir(lab.DB2))
	c.awaitService(lab.Service, "told of the volume", func(s summary.ServiceStatus) bool {
		return strings.Contains(fmt.Sprint(s.Reason, s.Nodes), "nothing is mounted")
	})
	entries, err := os.ReadDir(c.DataDir(lab.DB2))
	must.Do(t, err)
	equal(t, "entries under the mount point", len(entries), 0)

	c.mountOn(c.DataDir(lab.DB2))
	c.awaitStreaming(lab.DB2)
}

func TestRunningCopyOfOurOwnDatabaseIsAdoptedAndReplaced(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Backups: true, Edit: appending(noTests)})
	c.awaitBackups(1)
	c.sql(lab.DB1, createSeats)
	copied := filepath.Join(c.ScratchDir(), "copy")
	c.drctl("restore", "orders", "--into", copied, "--bin-dir", c.Postgres).expect(exitDone)
	c.drctl("release", "orders", "--yes").expect(exitDone)
	for _, node := range c.Of(lab.Agent) {
		c.run(node, "pg_ctl", "stop", "-D", c.DataDir(node))
		must.Do(t, os.RemoveAll(c.DataDir(node)))
	}
	must.Do(t, os.Rename(copied, c.DataDir(lab.DB1)))
	c.run(lab.DB1, "pg_ctl", "start", "-D", c.DataDir(lab.DB1), "-l", copied+".log")
	c.drctl("adopt", "orders", "--yes").expect(exitDone, "adopted orders")
	c.awaitBackups(2)
	c.awaitLossless(lab.DB2)

	// Neither waits for the cooldown of a failover.
	c.writeEverywhere().requireFailover(lab.DB1, lab.DB2, c.killHosts(lab.DB1))
	must.Do(t, c.Start(lab.DB1))
	c.awaitState(model.Protected)
	lsn := c.sql(lab.DB2, "select pg_current_wal_insert_lsn()")
	c.sql(lab.DB2, "drop table seats")
	c.drctl("restore", "orders", "--replace", "--to-lsn", lsn, "--yes").expect(exitDone)
	c.awaitState(model.Protected)
	c.drctl("restart", "orders", "--yes").expect(exitDone)
	equal(t, "seats on the standby", c.sql(lab.DB1, "select count(*) from seats"), "1000")
	c.requireNoGap()
}
