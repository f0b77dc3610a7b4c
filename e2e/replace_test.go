//go:build e2e

package e2e

import (
	"path/filepath"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func TestProductionIsRewoundTwice(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Backups: true})
	c.awaitBackups(1)
	c.sql(lab.DB1, createSeats)
	first := c.now(lab.DB1)
	c.sql(lab.DB1, "delete from seats where n > 7")
	dropped := c.now(lab.DB1)
	c.sql(lab.DB1, "delete from seats")
	c.drctl("restore", "orders", "--replace", "--to-time", "3 days ago", "--yes").expect(exitFailed, "cannot be reached")
	c.drctl("restore", "orders", "--replace", "--to-time", first, "--yes", "--dir", c.NodeDir("operator"),
		"--key", filepath.Join(c.NodeDir("admin"), "backup.key")).expect(exitFailed, "operator role may not")

	rewind := func(moment, seats string) {
		t.Helper()
		c.drctl("restore", "orders", "--replace", "--to-time", moment, "--yes").expect(exitDone, "backup")
		equal(t, "seats after the rewind", c.sql(lab.DB1, "select count(*) from seats"), seats)
	}
	// The standby is away, and comes back with the history that was abandoned.
	c.killHosts(lab.DB2)
	rewind(first, "1000")
	must.Do(t, c.Freeze(lab.DB1.Part(lab.Postgres)), c.Start(lab.DB2))
	c.drctl("failover", "orders", "--to", "db2", "--accept-data-loss", "--yes").expect(exitRefused, "db2")
	must.Do(t, c.Thaw(lab.DB1.Part(lab.Postgres)))
	c.awaitState(model.Protected)

	c.sql(lab.DB1, "delete from seats where n > 500")
	second := c.now(lab.DB1)
	c.sql(lab.DB1, "drop table seats")
	rewind(second, "500")
	c.awaitState(model.Protected)
	for _, node := range c.Of(lab.Agent) {
		kept, err := filepath.Glob(c.DataDir(node) + ".kept-*/PG_VERSION")
		must.Do(t, err)
		equal(t, "old directories of "+string(node.Name), len(kept), 2)
	}
	equal(t, "seats in a restore of the present", c.queryRestored("select count(*) from seats"), "500")
	equal(t, "seats in a restore across both rewinds", c.queryRestored("select count(*) from seats", "--to-time", first), "1000")
	equal(t, "seats at a moment that the first rewind dropped", c.queryRestored("select count(*) from seats", "--to-time", dropped), "7")

	c.writeEverywhere().requireFailover(lab.DB1, lab.DB2, c.killRegion(lab.Home))
	equal(t, "seats on the standby that took over", c.sql(lab.DB2, "select count(*) from seats"), "500")

	// The failover's cooldown is no obstacle, and nor is a target of another kind.
	c.sql(lab.DB2, "select pg_create_restore_point('before the end')")
	c.sql(lab.DB2, "drop table seats")
	c.drctl("restore", "orders", "--replace", "--to-name", "before the end", "--dry-run").expect(exitDone, "restore point")
}
