//go:build e2e

package e2e

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// longestGap is the longest time between two commits since a moment.
func (w *traffic) longestGap(since time.Time) (gap time.Duration) {
	for _, commit := range w.commits().Since(since) {
		gap, since = max(gap, commit.Answered.Sub(since)), commit.Answered
	}
	return gap.Round(time.Millisecond)
}

func TestDebianInstallationIsAdoptedMovedAndReleased(t *testing.T) {
	t.Parallel()
	c := create(t, lab.Options{SecondStandby: true, Edit: onlyOwnersHBA})
	i, own := installation{c, true}, []lab.Member{lab.DB1, lab.DB2}
	i.makePrimary()
	i.makeStandby(lab.DB2)
	w := c.write(i.verifyingWriter(lab.DB1), i.verifyingWriter(lab.DB2), i.verifyingWriter(lab.DB3))
	look := func() string {
		return i.footprint(lab.DB1) + i.footprint(lab.DB2) + i.psql(lab.DB1, postmasterStart) + i.psql(lab.DB2, postmasterStart)
	}
	before := look()
	i.join()

	i.put(i.config(lab.DB2, "start.conf"), "auto")
	c.drctl("adopt", "orders", "--yes").expect(exitRefused, "db2: systemd starts it at boot")
	i.put(i.config(lab.DB2, "start.conf"), "manual")
	c.drctl("adopt", "orders", "--dry-run").expect(exitDone, "the commits of orders will wait for db2", "measured now",
		"once, by a fast shutdown", "wal_log_hints = 'on' (was 'off')", "failoverd_replicator",
		"failoverd.heartbeat", "drop "+ownersSlot, "take primary_conninfo, primary_slot_name out of", "copy db1 into the empty")
	equal(t, "the installation after a dry run", look(), before)

	began := time.Now()
	c.drctl("adopt", "orders", "--yes").expect(exitDone, "adopted orders")
	c.awaitStreaming(lab.DB2, lab.DB3)
	w.awaitCommit(lab.DB1, time.Now())
	t.Logf("the adoption stopped writes for %s", w.longestGap(began))
	w.awaitCopies(lab.DB1, lab.DB2, lab.DB3)
	equal(t, "runs", len(c.runs()), 0)
	for _, node := range own {
		i.requireOwnersWays(node)
		i.requireVerifiable(node)
		log := c.read(filepath.Join(c.NodeDir(node.Name), "state", "postgres.log"))
		equal(t, "starts of "+string(node.Name), strings.Count(log, "starting PostgreSQL"), 1)
		equal(t, "it stopped cleanly", strings.Contains(log, "database system was shut down"), true)
		equal(t, "its tablespace", i.psql(node, "select pg_tablespace_location(oid) from pg_tablespace where spcname = 'space'"), i.path(node, "space"))
	}
	i.awaitAnswer(lab.DB1, "select count(*) from pg_replication_slots where slot_name = '"+ownersSlot+"'", "0")
	archives := func(node lab.Member) {
		t.Helper()
		segment := i.psql(node, "select pg_walfile_name(pg_switch_wal() - 1)")
		c.await("archive_command to run", func(context.Context) error { _, err := os.Stat(i.path(node, segment)); return err })
	}
	archives(lab.DB1)

	began = time.Now()
	c.drctl("switchover", "orders", "--to", "db2", "--yes").expect(exitDone)
	w.requireNoLoss(lab.DB1, lab.DB2, began)
	c.awaitStreaming(lab.DB1, lab.DB3)
	archives(lab.DB2)

	// The clone, which never had a configuration of its own, takes over.
	c.killHosts(lab.DB2)
	fault := time.Now()
	w.awaitCommit(lab.DB3, fault)
	i.requireVerifiable(lab.DB3)
	c.emptyDataDir(lab.DB2)
	must.Do(t, c.Start(lab.DB2))
	c.awaitStreaming(lab.DB1, lab.DB2)
	equal(t, "the table in the tablespace", i.psql(lab.DB2, "table spaced"), "42")
	wal, err := os.Readlink(filepath.Join(c.DataDir(lab.DB2), "pg_wal"))
	must.Do(t, err, lab.Unless(strings.HasPrefix(wal, i.path(lab.DB2, "wal")), "the clone's WAL is in "+wal))

	began = time.Now()
	c.drctl("release", "orders", "--yes").expect(exitDone, "released orders", "follow db3")
	w.awaitCommit(lab.DB3, time.Now())
	t.Logf("the release stopped writes for %s", w.longestGap(began))
	for _, m := range slices.Concat(c.Of(lab.Server), c.Of(lab.Agent)) {
		must.Do(t, c.Terminate(m))
		equal(t, "a guard runs", m.Kind == lab.Agent && c.Running(m.Part(lab.Guard)), false)
	}
	c.run(lab.DB3, "pg_ctl", "restart", "-D", c.DataDir(lab.DB3), "-l", filepath.Join(c.ScratchDir(), "db3.log"))
	for _, node := range own {
		i.control(node, "restart")
		i.requireOwnersWays(node)
		equal(t, "the certificate", i.psql(node, "show ssl_cert_file"), i.path(node, "own.pem"))
	}
	w.awaitCommit(lab.DB3, time.Now())
	for _, node := range c.Of(lab.Agent) {
		c.awaitRows(node, w.commits().On(lab.DB3.Name))
	}
	since := w.commits().Since(fault)
	equal(t, "commits on a standby", len(since)-len(since.On(lab.DB3.Name)), 0)
}

func TestReleaseLeavesAnInstallationAsItWasFound(t *testing.T) {
	long(t)
	t.Parallel()
	c := create(t, lab.Options{Durability: model.Async, Edit: onlyOwnersHBA})
	i := installation{cluster: c}
	i.makePrimary()
	i.initdb(lab.DB2)
	i.join()
	c.drctl("adopt", "orders", "--yes").expect(exitRefused, "the system identifiers differ")
	c.drctl("release", "orders", "--yes").expect(exitFailed, "runs no database")
	i.control(lab.DB2, "stop")
	// With no agent to find it empty.
	must.Do(t, c.Terminate(lab.DB2))
	c.emptyDataDir(lab.DB2)
	i.makeStandby(lab.DB2)
	c.drctl("adopt", "orders", "--yes").expect(exitRefused, "the agent of db2 does not answer")
	must.Do(t, c.Start(lab.DB2))
	i.psql(lab.DB1, "alter system set synchronous_standby_names = '*'")
	i.psql(lab.DB1, "select pg_reload_conf()")
	c.await("the agent of db2 to answer", func(context.Context) error {
		r := c.drctl("adopt", "orders", "--dry-run")
		return lab.Unless(!strings.Contains(r.stderr, "does not answer"), r.stderr)
	})
	c.drctl("adopt", "orders", "--yes").expect(exitRefused, "set durability to sync")
	c.applyEdited("      durability: async\n", "")

	w := c.write(c.PinnedWriter(lab.DB1), c.PinnedWriter(lab.DB2))
	// Only a start on the real data shows that its two slots do not fit.
	i.psql(lab.DB1, "select pg_create_physical_replication_slot('second')")
	before := i.footprint(lab.DB1) + i.footprint(lab.DB2)
	c.applyEdited("parameters: {", "parameters: {max_replication_slots: 1, ")
	undone := c.drctl("adopt", "orders", "--yes").expect(exitFailed, "the adoption is undone", "too many replication slots")
	w.awaitCommit(lab.DB1, time.Now())
	c.follow(undone, "mend that, then").expect(exitDone, "released orders")
	equal(t, "the installation after an adoption that failed", i.footprint(lab.DB1)+i.footprint(lab.DB2), before)

	c.applyEdited("max_replication_slots: 1, ", "")
	c.follow(undone, "; and:").expect(exitDone, "adopted orders")
	c.awaitLossless(lab.DB2)
	i.requireOwnersWays(lab.DB1)
	c.drctl("adopt", "orders", "--yes").expect(exitFailed, "already runs")

	must.Do(t, c.Terminate(lab.DB2))
	c.drctl("release", "orders", "--yes").expect(exitRefused, "the agent of db2 does not answer")
	must.Do(t, c.Start(lab.DB2))
	c.await("a release to be possible", func(context.Context) error {
		r := c.drctl("release", "orders", "--dry-run")
		return lab.Unless(r.code == exitDone, r.stderr)
	})
	c.drctl("release", "orders", "--yes").expect(exitDone, "as before the adoption")
	c.drctl("failover", "orders", "--yes", "--accept-data-loss").expect(exitRefused)
	i.control(lab.DB1, "restart")
	i.control(lab.DB2, "restart")
	w.awaitCommit(lab.DB1, time.Now())
	w.awaitCopies(lab.DB1, lab.DB2)
	equal(t, "the installation after the release", i.footprint(lab.DB1)+i.footprint(lab.DB2), before)

	// While it is theirs, the owners move it as they please.
	i.control(lab.DB1, "stop")
	i.run(lab.DB2, "pg_ctl", "promote", "-D", c.DataDir(lab.DB2))
	i.control(lab.DB1, "start")
	c.drctl("adopt", "orders", "--yes").expect(exitRefused, "each of db1, db2 is a primary")
	i.control(lab.DB1, "stop")
	c.emptyDataDir(lab.DB1)
	c.drctl("adopt", "orders", "--yes").expect(exitDone, "with db2 as its primary")
	c.awaitLossless(lab.DB1)
	equal(t, "the epoch", c.awaitState(model.Protected).Epoch, 3)
	c.awaitDig(lab.DatabaseName, lab.DB2, lab.S1)

	hba := i.config(lab.DB2, "pg_hba.conf")
	i.put(hba, "local all postgres trust", c.read(hba))
	c.await("the owner's new line to hold", func(ctx context.Context) error {
		_, err := c.SQL(ctx, lab.DB2, "select")
		return err
	})

	c.alterSystem(lab.DB2, "set shared_preload_libraries = absent")
	c.drctl("release", "orders", "--yes").expect(exitRefused, "db2: its configuration would not start")
	c.alterSystem(lab.DB2, "reset shared_preload_libraries")
	// Only a real start finds this one.
	c.alterSystem(lab.DB2, "set unix_socket_group = 'no such group'")
	c.drctl("release", "orders", "--yes").expect(exitFailed, "PostgreSQL did not start on db2", "Unix-domain sockets")
}
