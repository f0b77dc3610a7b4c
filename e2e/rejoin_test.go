//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/ledger"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

type lostReport struct {
	api.Lost
	Transactions []api.LostTransaction `json:"transactions"`
}

func (c cluster) lost() (report lostReport) {
	c.t.Helper()
	must.Do(c.t, json.Unmarshal([]byte(c.drctl("lost", "orders", "--json").expect(exitDone).stdout), &report))
	return report
}

// lostIDs are the ledger's writes among the rows that drctl lost exports.
func (c cluster) lostIDs() ledger.Rows {
	c.t.Helper()
	ids := ledger.Rows{}
	for line := range strings.Lines(c.drctl("lost", "orders", "--rows", "--dir", c.NodeDir("operator")).expect(exitDone).stdout) {
		var row api.LostRow
		must.Do(c.t, json.Unmarshal([]byte(line), &row))
		id, err := strconv.ParseInt(*row.Row["id"], 10, 64)
		must.Do(c.t, err)
		ids[ledger.ID(id)] = true
		if row.Operation != api.RowInserted || row.KeyReused == nil || *row.KeyReused {
			c.t.Fatalf("want an insert whose key the primary is known to lack, got %s", line)
		}
	}
	return ids
}

func (c cluster) keptDirs(node lab.Member) int {
	return len(postgres.Instance{DataDir: c.DataDir(node)}.KeptDirs())
}

// crashAt has a node's agent end at each step of a rejoin in turn. It calls
// begin first, and afterwards kills the parts too and starts the agent again.
func (c cluster) crashAt(node lab.Member, begin func(), parts []lab.Part, steps ...string) {
	c.t.Helper()
	for _, step := range steps {
		must.Do(c.t, os.WriteFile(filepath.Join(c.ScratchDir(), "rejoin-"+step), nil, 0o644))
	}
	begin()
	for _, step := range steps {
		c.await("the agent to crash at "+step, func(context.Context) error {
			_, err := os.Stat(filepath.Join(c.ScratchDir(), "rejoin-"+step))
			return lab.Unless(err != nil && !c.Running(node.Part(lab.Agent)), "it has not")
		})
		must.Do(c.t, c.Kill(parts...), c.Start(node))
	}
}

func TestOldPrimaryRejoinsThroughCrashesAndTellsWhatWasLost(t *testing.T) {
	needNamespaces(t)
	c := start(t, lab.Options{Durability: model.Async})
	c.drctl("lost", "orders").expect(exitDone, "No node of orders has reported")
	c.drctl("lost", "nothing").expect(exitUsage, `no service "nothing"`)
	c.sql(lab.DB1, "alter system set work_mem = '5MB'")
	c.sql(lab.DB2, "alter system set work_mem = '6MB'")
	w := c.writeEverywhere()
	fault := time.Now()
	must.Do(t, c.Partition(lab.Home))
	verdict := w.requireFailover(lab.DB1, lab.DB2, fault)
	must.Do(t, lab.Unless(len(verdict.Lost) > 0, "nothing was lost, so there is nothing to tell"))
	c.drctl("lost", "orders").expect(exitDone, "Nothing is known yet of what committed only on db1: it is not back yet")
	c.drctl("lost", "orders", "--rows").expect(exitFailed, "not all is known")

	c.crashAt(lab.DB1, func() { must.Do(t, c.Heal(lab.Home)) }, nil, "wal-saved", "rows-read", "rows-saved", "saved", "mending", "rewound")
	c.awaitStreaming(lab.DB1)
	c.awaitRows(lab.DB1, w.commits().On(lab.DB2.Name))
	w.stop()
	equal(t, "directories kept after a rewind", c.keptDirs(lab.DB1), 0)
	equal(t, "db1's own settings", c.sql(lab.DB1, "select current_setting('work_mem'), current_setting('cluster_name')"), "5MB|db1")

	// A write whose answer never came may have committed too.
	report, ids := c.lost(), c.lostIDs()
	survivors, err := c.Rows(t.Context(), lab.DB2)
	must.Do(t, err)
	equal(t, "lost commits that were not exported", len(verdict.Lost.Missing(ids)), 0)
	unanswered := slices.DeleteFunc(w.book.Entries().On(lab.DB1.Name).Failed(), func(e ledger.Entry) bool { return !ids[e.ID] || survivors[e.ID] })
	want := len(verdict.Lost) + len(unanswered)
	t.Logf("the ledger lost %d commits, and %d that were not acknowledged; drctl lost counts %d", len(verdict.Lost), len(unanswered), report.Count)
	equal(t, "the count, the list and the rows", [3]int{report.Count, len(report.Transactions), len(ids)}, [3]int{want, want, want})
	equal(t, "complete", report.Complete, true)
	t.Log(c.drctl("lost", "orders", "--limit", "3", "--dir", c.NodeDir("viewer")).expect(exitDone, fmt.Sprintf("tickets.ledger in postgres: %d inserted", want)).stdout)
	c.drctl("lost", "orders", "--rows", "--dir", c.NodeDir("viewer")).expect(exitFailed, "viewer role may not")
	c.awaitEvent(fmt.Sprintf("committed only on db1: %d", want))

	// This time the host dies as the rewind ends, and at every step of keeping the data.
	w = c.writeEverywhere()
	w.requireFailover(lab.DB2, lab.DB1, c.killHostsWithLastWords(lab.DB2))
	c.crashAt(lab.DB2, func() { must.Do(t, c.Start(lab.DB2)) }, lab.Parts(lab.DB2), "rows-read", "rewind-ended", "leaving", "set-aside", "cloning")
	c.awaitStreaming(lab.DB2)
	c.awaitRows(lab.DB2, w.commits().On(lab.DB1.Name))
	equal(t, "directories kept after a broken rewind", c.keptDirs(lab.DB2), 1)
	equal(t, "db2's own settings", c.sql(lab.DB2, "select current_setting('work_mem'), current_setting('cluster_name')"), "6MB|db2")
	c.drctl("lost", "orders").expect(exitDone, "public.last_words", c.DataDir(lab.DB2)+".kept-")

	c.awaitKept(1)
	c.drctl("status").expect(exitDone, "lost commits: ", "its rewind was interrupted")
	c.drctl("remove-kept", "orders", "--dry-run").expect(exitDone, "needs --accept-data-loss", "lost commits: ")
	c.drctl("remove-kept", "orders", "--yes").expect(exitRefused, "--accept-data-loss")
	equal(t, "directories kept after a refusal", c.keptDirs(lab.DB2), 1)
	c.drctl("remove-kept", "orders", "--yes", "--accept-data-loss").expect(exitDone)
	equal(t, "directories kept after their removal", c.keptDirs(lab.DB2), 0)
	c.drctl("lost", "orders", "--rows").expect(exitDone, "public.last_words")
}

// killHostsWithLastWords kills a primary that has a commit which it has not sent.
func (c cluster) killHostsWithLastWords(node lab.Member) time.Time {
	c.t.Helper()
	must.Do(c.t, c.backend(node, "select pid from pg_stat_replication").Signal(syscall.SIGSTOP))
	c.sql(node, "create table last_words as select 1 as id")
	return c.killHosts(node)
}

func TestCommitWhoseWaitWasCancelledIsAmongTheLost(t *testing.T) {
	c := start(t, lab.Options{Durability: model.SyncStrict, Postgres: pgtest.Programs18(t)})
	c.awaitLossless(lab.DB2)
	must.Do(t, c.backend(lab.DB1, "select pid from pg_stat_replication").Signal(syscall.SIGSTOP))
	conn, err := c.Connect(t.Context(), lab.DB1)
	must.Do(t, err)
	defer conn.Close(t.Context())
	answer := conn.PgConn().Exec(t.Context(), "insert into ledger values (7)")
	c.await("the commit to wait", func(context.Context) error {
		return lab.Unless(c.sql(lab.DB1, "select pg_cancel_backend(pid) from pg_stat_activity where wait_event = 'SyncRep' and query ~ 'ledger'") == "t", "it does not")
	})
	must.Do(t, answer.Close())
	c.killHosts(lab.DB1)
	c.awaitService(lab.Service, "on db2", func(s summary.ServiceStatus) bool { return s.Primary != nil && s.Primary.Node == lab.DB2.Name })

	// A pause leaves the old primary as it is.
	c.drctl("pause", "orders", "--yes").expect(exitDone)
	must.Do(t, c.Start(lab.DB1))
	c.awaitService(lab.Service, "holding db1 back", func(s summary.ServiceStatus) bool {
		return s.Nodes[0].Phase == string(model.PhaseStopped) && strings.Contains(s.Nodes[0].Detail, "paused")
	})
	c.drctl("resume", "orders", "--yes").expect(exitDone)
	c.awaitLossless(lab.DB1)
	equal(t, "lost transactions", len(c.lost().Transactions), 1)
	equal(t, "the cancelled commit is among the rows", c.lostIDs()[7], true)
	equal(t, "rows on db1", c.sql(lab.DB1, "select count(*) from tickets.ledger"), "0")
	equal(t, "directories kept after a rewind", c.keptDirs(lab.DB1), 0)
}

// recycleWAL has a primary write and remove enough segments to pass the cap on its slots.
func (c cluster) recycleWAL(node lab.Member) {
	c.t.Helper()
	first := c.sql(node, "select pg_walfile_name(pg_current_wal_lsn())")
	c.await("the log to be recycled", func(context.Context) error {
		c.sql(node, "select pg_logical_emit_message(false, 'filler', ''), pg_switch_wal(); checkpoint")
		return lab.Unless(c.sql(node, fmt.Sprintf("select count(*) from pg_ls_waldir() where name = '%s'", first)) == "0", first+" is still there")
	})
}

func TestNodeWhoseLogIsGoneIsClonedAgainAndItsDataKept(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Durability: model.Async, Edit: func(_ *lab.Lab, topology string) string {
		return strings.Replace(topology, "parameters: {", "parameters: {wal_keep_size: 0, max_slot_wal_keep_size: 32MB, ", 1)
	}})
	w := c.writeEverywhere()
	c.killHosts(lab.DB2)
	c.recycleWAL(lab.DB1)
	must.Do(t, c.Start(lab.DB2))
	c.awaitLog(lab.DB2, "db1 no longer has the log")
	c.awaitStreaming(lab.DB2)
	w.awaitCopies(lab.DB2)
	equal(t, "directories that the standby keeps", c.keptDirs(lab.DB2), 1)

	// The rewind itself works, but the log that follows the fork is gone.
	w.requireFailover(lab.DB1, lab.DB2, c.killHostsWithLastWords(lab.DB1))
	c.recycleWAL(lab.DB2)
	must.Do(t, c.Start(lab.DB1))
	c.awaitStreaming(lab.DB1)
	c.awaitRows(lab.DB1, w.commits().On(lab.DB2.Name))
	equal(t, "directories that the old primary keeps", c.keptDirs(lab.DB1), 1)
	c.drctl("lost", "orders", "--rows").expect(exitDone, "public.last_words")

	behind := c.awaitKept(2)[1]
	must.Do(t, lab.Unless(behind.Node == lab.DB2.Name && behind.Spare() && behind.Bytes > 16<<20, fmt.Sprintf("status has %+v", behind)))
	t.Log(c.drctl("status").expect(exitDone, behind.Path, "no lost commits", "drctl remove-kept orders").stdout)
	c.drctl("remove-kept", "orders", c.DataDir(lab.DB2), "--yes").expect(exitUsage, "is not a kept directory")
	c.drctl("remove-kept", "orders", "--yes", "--dir", c.NodeDir("viewer")).expect(exitFailed, "viewer role may not")
	c.drctl("remove-kept", "orders", "--node", "db2").expect(exitUsage, "add --yes")
	c.drctl("remove-kept", "orders", "--node", "db2", "--dry-run", "--json").expect(exitDone, behind.Path)
	equal(t, "directories kept after a dry run", c.keptDirs(lab.DB2), 1)
	t.Log(c.drctl("remove-kept", "orders", behind.Path, "--yes").expect(exitDone, "freed").stdout)
	equal(t, "directories that each keeps", [2]int{c.keptDirs(lab.DB1), c.keptDirs(lab.DB2)}, [2]int{1, 0})
	c.awaitEvent("db2 is to remove " + behind.Path)

	// PostgreSQL's log is bounded too, and the server writes on at its start.
	log := filepath.Join(c.NodeDir(lab.DB2.Name), "state", "postgres.log")
	c.sql(lab.DB2, "do $$ begin for i in 1..33 loop raise log '%', repeat('x', 1 << 20); end loop; end $$")
	c.await("the log to be rotated", func(context.Context) error {
		c.sql(lab.DB2, "do $$ begin raise log 'written on'; end $$")
		text := c.read(log)
		return lab.Unless(len(text) < 4<<20 && strings.Contains(text, "written on"), fmt.Sprint("it has ", len(text), " bytes"))
	})
	equal(t, "the older log has the start", strings.Contains(c.read(log+".old.1"), "starting PostgreSQL"), true)
	w.awaitCommit(lab.DB2, time.Now())
}

func (c cluster) awaitKept(count int) []model.KeptDir {
	c.t.Helper()
	return c.awaitService(lab.Service, "listing its kept directories", func(s summary.ServiceStatus) bool {
		return len(s.Kept) == count && !slices.ContainsFunc(s.Kept, func(dir model.KeptDir) bool { return dir.Why == "" })
	}).Kept
}
