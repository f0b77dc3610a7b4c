//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/lab"
)

func TestExistingPgBackRestStanzaIsScheduledAndVerified(t *testing.T) {
	long(t)
	file := func(l *lab.Lab) string { return filepath.Join(l.ScratchDir(), "pgbackrest.conf") }
	t.Parallel()
	c := create(t, lab.Options{Edit: func(l *lab.Lab, topology string) string {
		archiving := fmt.Sprintf(`parameters: {archive_mode: on, archive_command: "pgbackrest --config=%s --stanza=orders archive-push %%p", `, file(l))
		return strings.Replace(topology, "parameters: {", archiving, 1) +
			fmt.Sprintf("    backup: {engine: pgbackrest, stanza: orders, config_file: %q, archive_timeout: 10s}\n", file(l))
	}})
	must(t, os.WriteFile(file(c.Lab), fmt.Appendf(nil, `[global]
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
	must(t, c.Boot(t.Context()))
	c.awaitWarning("archive_command fails")
	c.sql(lab.DB1, fmt.Sprintf("copy (select where false) to program 'pgbackrest --config=%s --stanza=orders stanza-create'", file(c.Lab)))
	c.endSegment(lab.DB1, createSeats)

	c.drctl("backup", "run", "orders").expect(exitDone, "pgbackrest has")
	// pgBackRest knows the end of a backup only to the second.
	c.sql(lab.DB1, "select pg_sleep(1)")
	c.verify(exitDone, "--to-time", c.now(lab.DB1))
	c.drctl("backup", "list", "orders").expect(exitDone, "restorable from")
	equal(t, "seats in a copy", c.queryRestored("select count(*) from seats"), "1000")

	b, _ := c.dashboard("backups")
	b.see("#window", "pgbackrest restorable Any moment from")
	b.see("#tests", "from pgbackrest", "back to")
	b.fits("pgbackrest")
	b.paste("backup run orders").expect(exitDone)
}
