//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

const awkwardChecks = `      verify:
        checks:
          - {name: venues, database: ` + awkwardDatabase + `, sql: "select count(*) = 1 from venues where name = U&'ESTA\\00e7\\00e3O'"}
`

func TestAwkwardDatabaseLivesThroughEverything(t *testing.T) {
	t.Parallel()
	t.Run("usual version", func(t *testing.T) { liveThroughEverything(t, "") })
	t.Run("PostgreSQL 18", func(t *testing.T) {
		long(t)
		liveThroughEverything(t, pgtest.Programs18(t))
	})
}

func liveThroughEverything(t *testing.T, programs string) {
	t.Parallel()
	a := newAwkward(t, lab.Options{Postgres: programs, Backups: true, Drills: true, Edit: appending(awkwardChecks)})
	w := a.write(a.PinnedWriter(lab.DB1), a.PinnedWriter(lab.DB2))
	began := time.Now()
	done := func(step string, nodes ...lab.Member) {
		t.Helper()
		for _, node := range nodes {
			a.requireOwnersWays(node)
		}
		t.Logf("%s: %s", step, time.Since(began).Round(100*time.Millisecond))
		began = time.Now()
	}
	done("as found", lab.DB1, lab.DB2)

	a.adopt()
	w.awaitCommit(lab.DB1, time.Now())
	a.awaitLossless(lab.DB2)
	equal(t, "the owner's slots", a.sql(lab.DB1, `select string_agg(slot_name || ' ' || wal_status, ', ' order by slot_name)
		from pg_replication_slots where slot_name in ('feed', 'shipper')`), "feed reserved, shipper reserved")
	equal(t, "the feed has the sales", a.sql(lab.DB1, `select count(*) > 0
		from pg_logical_slot_peek_binary_changes('feed', null, null, 'proto_version', '1', 'publication_names', 'sales')`), "t")
	a.awaitBackups(1)
	done("adoption", lab.DB1, lab.DB2)

	// The last commit waits for nobody and reaches no standby, so there is something to rewind.
	a.sql(lab.DB1, "select write_own_record()")
	must.Do(t, a.backend(lab.DB1, "select pid from pg_stat_replication where application_name = 'db2'").Signal(syscall.SIGSTOP))
	a.psql(lab.DB1, latinDatabase, "set synchronous_commit = local", "insert into \"pre\xe7os\" values ('ma\xe7\xe3')")
	w.requireNoLoss(lab.DB1, lab.DB2, a.killHosts(lab.DB1))
	done("failover", lab.DB2)

	must.Do(t, a.Start(lab.DB1))
	a.awaitStreaming(lab.DB1)
	equal(t, "directories kept after a rewind", a.keptDirs(lab.DB1), 0)
	a.drctl("lost", "orders", "--rows").expect(exitDone, `"ações"`, `preços`, `"maçã"`)
	done("rewind", lab.DB1)

	a.killHosts(lab.DB1)
	a.emptyDataDir(lab.DB1)
	must.Do(t, a.Start(lab.DB1))
	a.awaitRows(lab.DB1, w.commits())
	a.awaitStreaming(lab.DB1)
	done("clone", lab.DB1)

	a.drctl("drill", "run", "rehearsal", "--yes").expect(exitDone)
	done("rehearsal")

	w.stop()
	w = a.writeEverywhere()
	moved := time.Now()
	a.drctl("switchover", "orders", "--to", "db1", "--yes").expect(exitDone)
	w.requireNoLoss(lab.DB2, lab.DB1, moved)
	a.awaitStreaming(lab.DB2)
	done("switchover", lab.DB1, lab.DB2)

	// The first restore replays everything from the backup after the adoption.
	a.requireRestored(w)
	a.drctl("backup", "run", "orders").expect(exitDone)
	a.sql(lab.DB1, "select write_own_record()")
	equal(t, "the restore test", a.verify(exitDone, "--to-time", a.sql(lab.DB1, "select to_json(now()) #>> '{}'")).Status, model.JobSucceeded)
	done("backup, restore and restore test")

	a.drctl("release", "orders", "--yes").expect(exitDone, "released orders")
	for _, m := range append(a.Of(lab.Server), a.Of(lab.Agent)...) {
		must.Do(t, a.Terminate(m))
	}
	for _, node := range a.Of(lab.Agent) {
		a.control(node, "restart")
	}
	w.awaitCommit(lab.DB1, time.Now())
	w.awaitCopies(lab.DB1, lab.DB2)
	done("release", lab.DB1, lab.DB2)
	equal(t, "what is left of failoverd's", a.psql(lab.DB1, awkwardDatabase, `select datname from pg_database where datname ~ 'failoverd'
		union all select rolname from pg_roles where rolname ~ 'failoverd'`), "")
	equal(t, "the refund that was prepared all along", a.psql(lab.DB1, awkwardDatabase, "commit prepared 'refund 1'", "table refunds"), "1")
}

// requireOwnersWays checks what the owner's clients and tools meet on a node.
func (a awkward) requireOwnersWays(node lab.Member) {
	a.t.Helper()
	a.requireOwnersTLS(node)
	on := " on " + string(node.Name)
	equal(a.t, "the prices"+on, a.psql(node, latinDatabase, "table \"pre\xe7os\""), "p\xe3o")
	equal(a.t, "the settings"+on, a.psql(node, awkwardDatabase, `select current_setting('timezone'), current_setting('data_directory_mode'),
		current_setting('pg_stat_statements.max'), current_setting('wal_level')`), "America/Fortaleza|0750|200|logical")
	equal(a.t, "files that a backup by the owner's group cannot read"+on, a.run(node, "find", a.DataDir(node),
		"-ignore_readdir_race", "!", "-perm", "-g=r", "!", "-name", "*.key", "!", "-name", "*.tmp*"), "")
	for _, link := range []string{"pg_wal", "pg_tblspc/*"} {
		paths, _ := filepath.Glob(a.inData(node, link))
		target, err := filepath.EvalSymlinks(strings.Join(paths, ""))
		must.Do(a.t, err, lab.Unless(strings.HasPrefix(target, a.path(node)), link+on+" leads to "+target))
	}
}

// requireRestored restores the latest moment, and uses the copy by the commands that drctl prints.
func (a awkward) requireRestored(w *traffic) {
	a.t.Helper()
	commits := w.commits()
	var restored struct {
		Start   string `json:"start_command"`
		Connect string `json:"connect_command"`
		Stop    string `json:"stop_command"`
	}
	dir := filepath.Join(a.ScratchDir(), "cópia 1")
	r := a.drctl("restore", "orders", "--into", dir, "--json", "--bin-dir", a.Postgres).expect(exitDone)
	must.Do(a.t, json.Unmarshal([]byte(r.stdout), &restored))
	paste := func(line string) string {
		a.t.Helper()
		r, err := execute(a.t, []string{"PGCLIENTENCODING=UTF8"}, "sh", "-c", "cd / && "+line)
		must.Do(a.t, err)
		return strings.TrimSpace(r.expect(exitDone).stdout)
	}
	paste(restored.Start)
	defer paste(restored.Stop)
	query := fmt.Sprintf("select name, gid, (select count(*) from ledger where id = %d) from venues, pg_prepared_xacts",
		commits[len(commits)-1].ID)
	equal(a.t, "the copy", paste(restored.Connect+" -XAt -c '"+query+"'"), "Estação|refund 1|1")
}
