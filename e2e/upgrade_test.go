//go:build e2e

package e2e

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

func TestMinorAndMajorUpgrades(t *testing.T) {
	long(t)
	newer := pgtest.Programs18(t)
	older, err := pgbin.FindBinDir("/usr/lib/postgresql/15/bin")
	if err != nil {
		pgtest.Missing(t, err)
	}
	oldDir := func(l *lab.Lab, node lab.Member) string { return l.DataDir(node) + "-15" }
	c := start(t, lab.Options{Postgres: older, Backups: true, Edit: func(l *lab.Lab, topology string) string {
		return strings.NewReplacer(l.DataDir(lab.DB1), oldDir(l, lab.DB1), l.DataDir(lab.DB2), oldDir(l, lab.DB2)).Replace(topology)
	}})
	nodes := c.Of(lab.Agent)
	t.Cleanup(func() {
		// The lab does not know these directories.
		for _, node := range nodes {
			_ = c.Kill(node.Part(lab.Agent))
			_, _ = c.shell(node, "pg_ctl", "stop", "-m", "immediate", "-D", oldDir(c.Lab, node))
		}
	})
	w := c.writeEverywhere()
	c.awaitBackups(1)

	// A minor version is another build of the same programs.
	minor := filepath.Join(c.ScratchDir(), "minor")
	c.run(lab.DB1, "cp", "-r", older, minor)
	c.applyEdited(older, minor)
	c.drctl("restart", "orders", "--yes").expect(exitDone, "restarted db2, db1")
	for _, node := range nodes {
		equal(t, "the program of "+string(node.Name), c.sql(node, "select split_part(pg_read_file('/proc/self/maps'), e'\\n', 1) like '%"+minor+"/postgres'"), "t")
	}
	w.awaitCommit(lab.DB1, time.Now())
	c.awaitState(model.Protected)
	c.awaitSuccess(1)

	const identifier = "select system_identifier from pg_control_system()"
	oldSystem := c.sql(lab.DB1, identifier)
	c.sql(lab.DB1, "create table era as select 'before' as name")
	c.drctl("release", "orders", "--yes").expect(exitDone)
	w.awaitCommit(lab.DB1, time.Now())
	w.awaitCopies(nodes...)
	for _, node := range nodes {
		c.run(node, "pg_ctl", "stop", "-D", oldDir(c.Lab, node))
	}

	data := c.DataDir(lab.DB1)
	c.run(lab.DB1, newer+"/initdb", "-D", data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C.UTF-8", "--no-sync")
	c.run(lab.DB1, "env", "--chdir="+c.ScratchDir(), newer+"/pg_upgrade", "-b", minor, "-d", oldDir(c.Lab, lab.DB1), "-D", data, "-U", "postgres", "--link", "--no-sync")
	for _, name := range []string{"postgresql.conf", "pg_hba.conf", "pg_ident.conf"} {
		c.run(lab.DB1, "cp", filepath.Join(oldDir(c.Lab, lab.DB1), name), data)
	}
	c.run(lab.DB1, newer+"/pg_ctl", "start", "-D", data, "-l", filepath.Join(c.ScratchDir(), "18.log"))
	c.applyEdited(oldDir(c.Lab, lab.DB1), data, oldDir(c.Lab, lab.DB2), c.DataDir(lab.DB2))
	c.drctl("adopt", "orders", "--yes").expect(exitRefused, "is of PostgreSQL 18, and the programs in "+minor+" are not")
	c.applyEdited(minor, newer)
	c.drctl("adopt", "orders", "--yes").expect(exitDone, "copy db1 into the empty", "--system-id "+oldSystem)
	equal(t, "the epoch", c.awaitState(model.Protected).Epoch, 2)
	w.awaitCommit(lab.DB1, time.Now())
	w.awaitCopies(nodes...)
	equal(t, "the standby's version", c.sql(lab.DB2, "select current_setting('server_version_num')::int / 10000"), "18")
	c.sql(lab.DB1, "update era set name = 'after'")

	c.awaitBackups(2)
	list := c.drctl("backup", "list", "orders", "--json").expect(exitDone, c.sql(lab.DB1, identifier))
	equal(t, "the list has the older database", strings.Contains(list.stdout, oldSystem), false)
	equal(t, "the older database", c.queryRestored("table era", "--system-id", oldSystem), "before")
	c.Postgres = newer
	equal(t, "the newer database", c.queryRestored("table era"), "after")

	began := time.Now()
	c.drctl("switchover", "orders", "--yes").expect(exitDone)
	w.requireNoLoss(lab.DB1, lab.DB2, began)
}
