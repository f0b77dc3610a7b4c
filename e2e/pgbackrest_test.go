//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// startWithPgBackRest starts a lab whose stanza has a backup of the table seats.
func startWithPgBackRest(t *testing.T) cluster {
	file := func(l *lab.Lab) string { return filepath.Join(l.ScratchDir(), "pgbackrest.conf") }
	c := create(t, lab.Options{Edit: func(l *lab.Lab, topology string) string {
		archiving := fmt.Sprintf(`parameters: {archive_mode: on, archive_command: "pgbackrest --config=%s --stanza=orders --pg1-path=$PWD archive-push %%p", `,
			file(l))
		return strings.Replace(topology, "parameters: {", archiving, 1) +
			fmt.Sprintf("    backup: {engine: pgbackrest, stanza: orders, config_file: %q, archive_timeout: 10s}\n", file(l))
	}})
	must.Do(t, os.WriteFile(file(c.Lab), fmt.Appendf(nil, `[global]
repo1-path=%s
repo1-bundle=y
repo1-retention-full=2
compress-type=zst
start-fast=y
log-level-file=off
lock-path=%s/locks
[orders]
pg1-path=%s
pg1-port=%d
pg1-user=postgres
pg1-socket-path=%s/run
`, c.RepositoryDir("main"), c.ScratchDir(), c.DataDir(lab.DB1), lab.PostgresPort, c.NodeDir(lab.DB1.Name)), 0o644))
	must.Do(t, c.Boot(t.Context()))
	c.awaitWarning("archive_command fails")
	c.sql(lab.DB1, fmt.Sprintf("copy (select where false) to program 'pgbackrest --config=%s --stanza=orders stanza-create'", file(c.Lab)))
	c.endSegment(lab.DB1, createSeats)

	c.drctl("backup", "run", "orders").expect(exitDone, "pgbackrest has")
	// pgBackRest knows the end of a backup only to the second.
	c.sql(lab.DB1, "select pg_sleep(1)")
	return c
}

func TestPgBackRestServesAFailoverARestoreInPlaceAndARebuild(t *testing.T) {
	long(t)
	t.Parallel()
	c := startWithPgBackRest(t)
	before := c.now(lab.DB1)
	c.killHosts(lab.DB2)
	for _, left := range []string{"900", "800", "700"} {
		c.sql(lab.DB1, "delete from seats where n > "+left)
		must.Do(t, c.client.FlushWAL(t.Context(), lab.Service))
	}
	c.failOverToTheArchive()
	equal(t, "seats after the failover", c.sql(lab.DB2, "select count(*) from seats"), "700")
	must.Do(t, c.Start(lab.DB1))
	c.awaitState(model.Protected)

	c.drctl("restore", "orders", "--replace", "--yes", "--to-time", before).expect(exitDone)
	c.awaitState(model.Protected)
	equal(t, "seats after the restore", c.sql(lab.DB2, "select count(*) from seats"), "1000")
	c.sql(lab.DB2, "delete from seats where n > 500")
	equal(t, "seats in a copy", c.queryRestored("select count(*) from seats"), "500")

	topology := c.read(c.TopologyFile())
	desk := c.loseEverything()
	file := filepath.Join(desk, "failoverd.yaml")
	must.Do(t, os.WriteFile(file, []byte(topology), 0o644))
	key := filepath.Join(desk, "backup.key")
	for _, command := range [][]string{{"backup", "list"}, {"topology", "--key", key}, {"restore", "orders", "--into", file + ".copy", "--key", key}} {
		c.drctl(append(command, "--from", c.RepositoryDir("main"))...).expect(exitFailed, "is a repository of pgBackRest's")
	}
	c.drctl("init", "-f", file, "--out", filepath.Join(desk, "nodes")).expect(exitDone)
	c = c.startFrom(desk)
	must.Do(t, c.Apply(t.Context()))
	c.awaitReason("has backups of it; to bring it back")
	c.drctl("restore", "orders", "--replace", "--yes").expect(exitDone)
	c.awaitState(model.Protected)
	equal(t, "seats after the rebuild", c.sql(lab.DB1, "select count(*) from seats"), "500")
	c.awaitBackups(1)
}

func TestExistingPgBackRestStanzaIsScheduledAndVerified(t *testing.T) {
	long(t)
	t.Parallel()
	c := startWithPgBackRest(t)
	c.verify(exitDone, "--to-time", c.now(lab.DB1))
	c.drctl("backup", "list", "orders").expect(exitDone, "restorable from")
	equal(t, "seats in a copy", c.queryRestored("select count(*) from seats"), "1000")

	b, _ := c.dashboard("backups")
	b.see("#window", "pgbackrest restorable Any moment from")
	b.see("#tests", "from pgbackrest", "back to")
	b.fits("pgbackrest")
	b.paste("backup run orders").expect(exitDone)
}
