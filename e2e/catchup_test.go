//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// missCommits has the primary archive 500 rows that its standbys lack, and then loses it.
func (c cluster) missCommits(standbys ...lab.Member) {
	c.t.Helper()
	c.awaitBackups(1)
	c.killHosts(standbys...)
	c.sql(lab.DB1, "create table missed (n int)")
	for range 5 {
		c.awaitArchived("main", "*/"+c.endSegment(lab.DB1, "insert into missed select generate_series(1, 100)"))
	}
	c.killHosts(lab.DB1)
	must.Do(c.t, c.Start(standbys...))
}

// failOverToTheArchive loses the primary, starts the standby that was away, and promotes it.
func (c cluster) failOverToTheArchive() {
	c.t.Helper()
	c.killHosts(lab.DB1)
	must.Do(c.t, c.Start(lab.DB2))
	c.awaitBlocked(lab.Service, "rpo", true)
	c.drctl("failover", "orders", "--accept-data-loss", "--yes").expect(exitDone)
}

func TestAFailoverTakesFromTheArchiveWhatTheStandbyLacks(t *testing.T) {
	c := start(t, lab.Options{Backups: true})
	c.missCommits(lab.DB2)
	c.awaitBlocked(lab.Service, "rpo", true)
	c.drctl("failover", "orders", "--accept-data-loss", "--dry-run").expect(exitDone, "the archive", "ahead of db2")
	c.drctl("failover", "orders", "--accept-data-loss", "--yes").expect(exitDone)
	equal(t, "rows", c.sql(lab.DB2, "select count(*) from missed"), "500")
}

func TestAStandbyWithoutTheKeyHasAnotherNodeReadTheArchive(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Backups: true, SecondStandby: true, Durability: model.Async, Mode: model.Manual})
	c.missCommits(lab.DB2, lab.DB3)
	c.awaitSQL(lab.DB3, "select count(*) from missed", "500")
	c.drctl("failover", "orders", "--to", "db3", "--yes").expect(exitDone)
}

func TestARepositoryThatHangsDoesNotHoldAFailoverUp(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Backups: true, Durability: model.Async})
	c.awaitBackups(1)
	w := c.writeEverywhere()
	segment := c.endSegment(lab.DB1, "select")
	// Whoever opens the segment that is being written waits for ever.
	next := c.sql(lab.DB1, "select pg_walfile_name(pg_current_wal_insert_lsn() + 1)")
	for _, repository := range lab.Repositories {
		c.awaitArchived(repository, "*/"+segment)
		folders, err := filepath.Glob(filepath.Join(c.RepositoryDir(repository), "*", "*", "wal", next[:16]))
		must.Do(t, err, syscall.Mkfifo(filepath.Join(folders[0], next), 0o666), os.Chmod(filepath.Join(folders[0], next), 0o666))
	}
	w.requireFailover(lab.DB1, lab.DB2, c.killHosts(lab.DB1))
}
