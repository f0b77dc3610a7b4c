package rejoin

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/agent/rejoin/loss"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

func TestLostTransactionsAndTheirRowsAreSavedBeforeTheRewind(t *testing.T) {
	t.Run("the installed version", func(t *testing.T) { loseEveryKind(t) })
	t.Run("PostgreSQL 18", func(t *testing.T) {
		pgtest.Use18(t)
		loseEveryKind(t)
	})
}

func loseEveryKind(t *testing.T) {
	p := newPair(t, "wal_level = logical", "wal_compression = on")
	p.old.Exec(`create database "other db"`, "create table seats (id int primary key, note text)", "create table emptied (id int)",
		"insert into seats select n, 'old' from generate_series(1, 3) n")
	straddling, other, open := p.session("postgres"), p.session("other db"), p.session("postgres")
	other(`create table "odd ""name" (id int, t int)`)
	straddling("begin", "insert into seats values (10, 'straddles')")
	p.old.SwitchWAL()
	p.fork()

	straddling("commit")
	p.old.Exec("update seats set note = 'changed' where id = 1", "delete from seats where id = 2",
		"begin; savepoint a; insert into seats values (11, 'sub'); release a; savepoint b; "+
			"insert into seats values (12, 'undone'); rollback to b; commit",
		"begin; create table doomed (id int); insert into doomed values (1); commit",
		"begin; insert into seats values (13, 'prepared'); drop table doomed; prepare transaction 'p'", "commit prepared 'p'",
		"insert into seats select 14, string_agg(md5(n::text), '') from generate_series(1, 3000) n",
		"insert into seats values (3, 'upsert'), (15, null) on conflict (id) do update set note = excluded.note",
		"begin; create table fresh (id int); copy fresh from program 'seq 20 21'; commit",
		"insert into emptied values (30)", "truncate emptied",
		// None of these counts.
		"begin; insert into seats values (16, 'aborted'); rollback", "select pg_current_xact_id()", "select from seats for update",
		"update failoverd.heartbeat set at = now()", "analyze seats",
		"begin; insert into seats values (17, ''); prepare transaction 'q'", "rollback prepared 'q'",
		"select pg_create_physical_replication_slot('theirs')")
	open("begin", "update seats set note = 'never' where id = 1")
	other(`insert into "odd ""name" values (40, 1)`)
	p.old.Exec("alter system set work_mem = '5MB'", "alter system set listen_addresses = 'nowhere.invalid'",
		"alter system set archive_mode = always", "alter system set archive_command = 'touch archived'")
	p.old.Kill()
	must.Do(t, os.MkdirAll(p.Instance.Path("log"), 0o700), os.WriteFile(p.Instance.Path("log/mine"), []byte("mine"), 0o600))

	outcome, report := p.settle()
	if !outcome.Follows {
		t.Fatalf("it was not rewound: %+v %+v", outcome, report)
	}
	var got []string
	for _, lost := range readLines[api.LostTransaction](t, report, loss.TransactionsFile) {
		got = append(got, regexp.MustCompile(`file \d+`).ReplaceAllString(fmt.Sprint(lost.Changes, lost.Schema, lost.Prepared), "file"))
		if time.Since(lost.Committed).Abs() > time.Hour {
			t.Errorf("a commit's time is %s", lost.Committed)
		}
	}
	must.Equal(t, "transactions", strings.Join(got, "\n"), `[{postgres public.seats 1 0 0 false}] false false
[{postgres public.seats 0 1 0 false}] false false
[{postgres public.seats 0 0 1 false}] false false
[{postgres public.seats 1 0 0 false}] false false
[{postgres (file) 1 0 0 true}] true false
[{postgres public.seats 1 0 0 false}] true true
[{postgres public.seats 1 0 0 false}] false false
[{postgres public.seats 1 1 0 false}] false false
[{postgres public.fresh 2 0 0 true}] true false
[{postgres public.emptied 1 0 0 false}] false false
[{postgres public.emptied 0 0 0 true}] true false
[{other db public."odd ""name" 1 0 0 false}] false false`)
	must.Equal(t, "the count", report.Transactions, len(got))
	got = nil
	for _, row := range readLines[api.LostRow](t, report, loss.RowsFile) {
		note := *cmp.Or(row.Row["note"], new("null"))
		if len(note) > 100 {
			note = strconv.Itoa(len(note))
		}
		got = append(got, fmt.Sprint(*row.Row["id"], " ", note, " ", row.Operation, row.Key))
	}
	slices.Sort(got)
	must.Equal(t, "rows", strings.Join(got, ", "),
		"1 changed update[id], 10 straddles insert[id], 11 sub insert[id], 13 prepared insert[id], "+
			"14 96000 insert[id], 15 null insert[id], 20 null insert[], 21 null insert[], 3 upsert update[id], 40 null insert[]")
	must.Equal(t, "slots", fmt.Sprint(report.Slots), "[theirs]")
	dump := pgtest.Run(t, "pg_waldump", "-p", filepath.Join(report.Dir, loss.WALDir), "-s",
		report.Fork.LSN.String(), "-e", report.End.LSN.String())
	must.Equal(t, "the saved log has the prepared commit", strings.Contains(dump, "COMMIT_PREPARED"), true)
	_, err := os.Stat(p.Instance.Path("archived"))
	must.Equal(t, "the private start archived nothing", errors.Is(err, fs.ErrNotExist), true)

	p.follow()
	must.Equal(t, "seats after the rewind", pgtest.Value[string](p.old, "select string_agg(id || note, ' ' order by id) from seats"),
		"1old 2old 3old")
	must.Equal(t, "its own setting and file", pgtest.Value[string](p.old, "select current_setting('work_mem') || pg_read_file('log/mine')"),
		"5MBmine")
}

func TestDataIsKeptWhenTheAccountHasGaps(t *testing.T) {
	for gap, cause := range map[string]func(*pair){
		"had been recycled": func(p *pair) { recycle(p.old) },
		"never decided":     func(p *pair) { p.old.Exec("begin; insert into seats values (2); prepare transaction 'p'") },
		"lock timeout": func(p *pair) {
			p.session("postgres")("begin", "lock seats")
			p.old.Exec("select pg_current_xact_id()", "create table flush ()")
		},
	} {
		t.Run(gap, func(t *testing.T) {
			p := newPair(t)
			p.old.Exec("create table seats (id int)")
			p.fork()
			p.old.Exec("insert into seats values (1)")
			cause(p)
			p.old.Kill()
			outcome, report := p.settle()
			if !outcome.Empty || !strings.Contains(fmt.Sprint(report.Gaps), gap) {
				t.Fatalf("%+v %+v", outcome, report)
			}
			kept := pgtest.At(t, report.Kept)
			must.Do(t, postgres.Instance{DataDir: report.Kept}.ClearLatch())
			kept.Start()
			must.Equal(t, "seats in the kept directory", pgtest.Value[int](kept, "select count(*) from seats"), 1)
		})
	}
}

func TestRowsAreSavedFromADatabaseWithNoRoleNamedPostgres(t *testing.T) {
	p := newPair(t)
	p.old.Exec("create table seats (id int)")
	p.fork()
	p.old.Exec("insert into seats values (1)", "update pg_authid set rolname = 'owner' where rolname = 'postgres'")
	p.old.Kill()
	p.Instance.User = model.AgentRole
	_, report := p.settle()
	must.Equal(t, "rows, gaps", fmt.Sprint(report.Rows, report.Gaps), "1 []")
}

func TestEveryTableIsListedAndARowThatWasInsertedAndThenUpdatedIsAnInsert(t *testing.T) {
	const tables = 250
	p := newPair(t)
	each := func(statement string) string {
		return fmt.Sprintf("do $$ begin for n in 1..%d loop execute format('%s', n); end loop; end $$", tables, statement)
	}
	p.old.Exec(each("create table t%s (id int, note text)"), "insert into t1 select n, repeat('x', 500) from generate_series(1, 60) n")
	p.fork()
	// The blocks are full, so the new versions go to others.
	p.old.Exec(each("insert into t%s values (0)"), "insert into t1 select n, repeat('x', 500) from generate_series(61, 120) n",
		"update t1 set note = note || 'y'")
	p.old.Kill()

	_, report := p.settle()
	must.Equal(t, "tables", len(report.Tables), tables)
	counts := map[api.RowOperation]int{}
	for _, row := range readLines[api.LostRow](t, report, loss.RowsFile) {
		id, err := strconv.Atoi(*row.Row["id"])
		must.Do(t, err)
		must.Equal(t, fmt.Sprint("row ", id, " is an update"), row.Operation == api.RowUpdated, id >= 1 && id <= 60)
		counts[row.Operation]++
	}
	must.Equal(t, "rows", fmt.Sprint(counts), fmt.Sprintf("map[insert:%d update:60]", tables+60))
}
