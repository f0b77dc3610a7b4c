//go:build e2e

package e2e

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

func logical(_ *lab.Lab, topology string) string {
	return strings.Replace(topology, "parameters: {", "parameters: {wal_level: logical, ", 1)
}

func TestLogicalSlotMarkedForFailoverSurvivesMovesAndOthersAreNamedBefore(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Postgres: pgtest.Programs18(t), Edit: logical})
	c.sql(lab.DB1, "create table seats (n int); create publication seats for table seats")
	c.sql(lab.DB1, "select pg_create_logical_replication_slot('moves', 'pgoutput', failover => true), pg_create_logical_replication_slot('stays', 'pgoutput')")
	inserts := func(node lab.Member) string {
		return c.sql(node, `select count(*) from pg_logical_slot_get_binary_changes('moves', null, null, 'proto_version', '1', 'publication_names', 'seats')
			where get_byte(data, 0) = ascii('I')`)
	}
	awaitCopy := func(primary lab.Member) {
		c.await("the standby to have a copy of the slot", func(context.Context) error {
			// A copy becomes usable once the consumer has passed the point at which it was made.
			c.sql(primary, "select pg_log_standby_snapshot()")
			inserts(primary)
			plan := c.drctl("switchover", "orders", "--dry-run")
			return lab.Unless(plan.code == exitDone && !strings.Contains(plan.stdout, "slot moves"), plan.stdout+plan.stderr)
		})
	}
	c.awaitEvent("the logical slot stays would not survive a failover")
	awaitCopy(lab.DB1)

	c.sql(lab.DB1, "insert into seats values (1), (2)")
	c.drctl("switchover", "orders", "--yes").expect(exitDone, "db2 has no copy of the slot stays")
	equal(t, "inserts that the consumer gets after the switchover", inserts(lab.DB2), "2")
	equal(t, "slots that were made again", c.sql(lab.DB2, "select count(*) from pg_replication_slots where slot_name = 'stays'"), "0")
	c.awaitEvent("the slot stays on the standby db1 is not in use")
	awaitCopy(lab.DB2)

	c.sql(lab.DB2, "insert into seats values (3)")
	c.writeEverywhere().requireFailover(lab.DB2, lab.DB1, c.killRegion(lab.Standby))
	if got := inserts(lab.DB1); got == "0" {
		t.Error("the consumer lost an insert in the failover")
	}
}

func TestAdoptedDatabaseKeepsItsLogicalConsumerSafe(t *testing.T) {
	long(t)
	t.Parallel()
	c := create(t, lab.Options{Postgres: pgtest.Programs18(t), Edit: onlyOwnersHBA})
	i := installation{cluster: c}
	i.makePrimary()
	i.psql(lab.DB1, "alter system set wal_level = logical")
	i.control(lab.DB1, "restart")
	i.put(i.path(lab.DB2, "log"))
	i.makeStandby(lab.DB2)
	i.psql(lab.DB1, "alter system set synchronized_standby_slots = "+ownersSlot)
	i.psql(lab.DB1, "select pg_reload_conf(); create table seats (n int); create publication seats for table seats")
	i.psql(lab.DB1, "select pg_create_logical_replication_slot('moves', 'pgoutput', failover => true), pg_create_logical_replication_slot('stays', 'pgoutput')")
	inserts := func(node lab.Member) string {
		return i.psql(node, `select count(*) from pg_logical_slot_get_binary_changes('moves', null, null, 'proto_version', '1', 'publication_names', 'seats')
			where get_byte(data, 0) = ascii('I')`)
	}
	i.join()
	c.drctl("adopt", "orders", "--yes").expect(exitDone)
	c.awaitLossless(lab.DB2)
	equal(t, "the cap on slots", i.psql(lab.DB1, "show max_slot_wal_keep_size"), "-1")
	equal(t, "the slots that consumers wait for", i.psql(lab.DB1, "show synchronized_standby_slots"), "failoverd_db2")
	c.await("readiness to list only the slot that is not for failover", func(context.Context) error {
		i.psql(lab.DB1, "select pg_log_standby_snapshot()")
		inserts(lab.DB1)
		said := c.drctl("readiness", "orders").stdout
		return lab.Unless(strings.Contains(said, "start afresh: stays"), said)
	})

	i.psql(lab.DB1, "insert into seats values (1), (2)")
	w := c.write(c.PinnedWriter(lab.DB1), c.PinnedWriter(lab.DB2))
	w.awaitCommit(lab.DB1, time.Time{})
	w.requireFailover(lab.DB1, lab.DB2, c.killHosts(lab.DB1))
	equal(t, "inserts that the consumer gets after the failover", inserts(lab.DB2), "2")
}
