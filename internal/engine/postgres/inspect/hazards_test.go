package inspect_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/inspect"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

func instanceOf(server *pgtest.Server) postgres.Instance {
	return postgres.Instance{DataDir: server.DataDir, SocketDir: server.SocketDir, Address: "127.0.0.1:5432"}
}

// inDatabase runs statements in a session that stays open until the test ends, or it is closed.
func inDatabase(t *testing.T, server *pgtest.Server, database string, statements ...string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), server.DSN(database))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	for _, statement := range statements {
		if _, err := conn.Exec(t.Context(), statement); err != nil {
			t.Fatalf("%s: %v", statement, err)
		}
	}
	return conn
}

func requireNames(t *testing.T, got []string, err error, want ...string) {
	t.Helper()
	if err != nil || !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Fatalf("got %q, %v\nwant %q", got, err, want)
	}
}

func TestUnloggedDataIsFoundInEveryDatabaseWithoutWaitingForALock(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	requireUnlogged := func(want ...string) {
		t.Helper()
		got, err := inspect.Unlogged(t.Context(), instanceOf(server))
		requireNames(t, got, err, want...)
	}
	server.Exec("create database shop", "create database closed", fmt.Sprintf("create tablespace far location '%s'", pgtest.TempDir(t)),
		"create table logged as select 1", "create unlogged table empty (id serial primary key, note text)",
		"create index on empty using hash (note)",
		"insert into empty default values", "truncate empty", "create unlogged sequence unused")
	inDatabase(t, server, "closed", "create unlogged table t (id int primary key, note text)")
	server.Exec("alter database closed allow_connections false")
	requireUnlogged()

	shop := inDatabase(t, server, "shop", `create unlogged table "Carts" tablespace far as select 1`,
		"create unlogged sequence tickets", "select nextval('tickets')",
		"create table events (day int) partition by list (day)", "create unlogged table today partition of events for values in (1)",
		"create unlogged table tomorrow partition of events for values in (2)", "insert into events values (1)")
	all := []string{`shop.public."Carts"`, "shop.public.tickets", "shop.public.today"}
	requireUnlogged(all...)

	if _, err := shop.Exec(t.Context(), `begin; lock "Carts", events; drop sequence tickets; insert into events values (2)`); err != nil {
		t.Fatal(err)
	}
	all = append(all, "shop.public.tomorrow")
	requireUnlogged(all...)

	server.Exec("alter database shop allow_connections false")
	requireUnlogged("the database shop")
}

func TestEverySpellingOfACommitThatDoesNotWaitIsFound(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, "full_page_writes = off")
	instance := instanceOf(server)
	server.Exec("create database shop", "create role batch", "create role failoverd_probe",
		"alter role failoverd_probe set synchronous_commit = local")
	for value, waits := range map[string]bool{
		"off": false, "'OFF'": false, "false": false, "no": false, "0": false, "local": false, "remote_write": false,
		"on": true, "true": true, "1": true, "remote_apply": true,
	} {
		server.Exec(`alter role batch set "Synchronous_Commit" = ` + value)
		if found, err := inspect.FindHazards(t.Context(), instance); err != nil || (len(found.Asynchronous) == 0) != waits {
			t.Errorf("with %s it finds %q, %v", value, found.Asynchronous, err)
		}
	}
	server.Exec("alter role batch reset all", "alter role batch in database shop set synchronous_commit = off",
		"alter database shop set synchronous_commit = local", "alter role all set synchronous_commit = off")
	inDatabase(t, server, "shop",
		"create subscription feed connection 'host=/nowhere' publication p with (connect = false)",
		"create subscription safe connection 'host=/nowhere' publication p with (connect = false, synchronous_commit = on)",
		"create function clause() returns int language sql set synchronous_commit = off as 'select 1'",
		"create procedure body() language plpgsql as 'begin SET LOCAL synchronous_commit TO ''local''; end'",
		"create function parsed() returns text return set_config('synchronous_commit', 'off', true)",
		"create function careful() returns text language sql set synchronous_commit = on as 'select current_setting(''synchronous_commit'')'")
	found, err := inspect.FindHazards(t.Context(), instance)
	requireNames(t, found.Asynchronous, err,
		"every role", "the database shop", "the role batch in the database shop", "the subscription feed in the database shop")
	requireNames(t, found.Off, err, "fsync", "full_page_writes")

	var search inspect.FunctionSearch
	functions, err := inspect.AsynchronousFunctions(t.Context(), instance, &search)
	want := []string{"the function shop.public.body", "the function shop.public.clause", "the function shop.public.parsed"}
	requireNames(t, functions, err, want...)

	shop := inDatabase(t, server, "shop", "drop procedure body", "select pg_stat_force_next_flush()", "begin", "lock pg_namespace")
	functions, err = inspect.AsynchronousFunctions(t.Context(), instance, &search)
	requireNames(t, functions, err, want...)
	if _, err := shop.Exec(t.Context(), "rollback"); err != nil {
		t.Fatal(err)
	}
	functions, err = inspect.AsynchronousFunctions(t.Context(), instance, &search)
	requireNames(t, functions, err, want[1:]...)
}

func TestLooksDoNotQueueBehindTheOwnerOrHoldThemUp(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	instance := instanceOf(server)
	server.Exec("create database shop")
	_ = inDatabase(t, server, "shop", "create unlogged table carts as select 1").Close(t.Context())

	// A rename holds the same lock as a copy or a drop, and for as long as its transaction lasts.
	owner := inDatabase(t, server, "postgres", "begin", "alter database shop rename to store")
	names, err := inspect.Unlogged(t.Context(), instance)
	requireNames(t, names, err, "the database shop")
	survey, err := inspect.TakeSurvey(t.Context(), instance, true)
	requireNames(t, survey.Unread, err, "shop (it is being copied, moved or dropped)")
	var waiting int
	if err := owner.QueryRow(t.Context(), "select count(*) from pg_locks where not granted").Scan(&waiting); err != nil || waiting > 0 {
		t.Fatalf("%d sessions wait for the owner's lock: %v", waiting, err)
	}
	_ = owner.Close(t.Context())

	ctx, stop := context.WithCancel(t.Context())
	var looks sync.WaitGroup
	defer looks.Wait()
	defer stop()
	looks.Go(func() {
		for ctx.Err() == nil {
			_, _ = inspect.Unlogged(ctx, instance)
			_, _ = inspect.AsynchronousFunctions(ctx, instance, new(inspect.FunctionSearch))
		}
	})
	server.Exec("create database copy template shop", "create database plain", "drop database shop", "drop database copy")
}

func TestPausedAndDelayedReplayIsFound(t *testing.T) {
	t.Parallel()
	standby := pgtest.Start(t, "recovery_min_apply_delay = 4h").Standby()
	standby.Exec("select pg_wal_replay_pause()")
	if found, err := inspect.FindHazards(t.Context(), instanceOf(standby)); err != nil || !found.Paused ||
		found.Delay != 4*time.Hour || found.Replayed == 0 {
		t.Errorf("got %+v, %v", found, err)
	}
}

func TestSurveySeesWhatAClientWouldAndNoSecret(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, "statement_timeout = 5000", "search_path = 'shop, public'", "geqo_threshold = 7",
		"app.key = 'hunter2'", "archive_command = 'x hunter2'")
	server.Exec("alter role postgres set geqo_threshold = 9", "alter system set lock_timeout = '2min'", "create database shop")
	const rules = "local all all trust\n" +
		"host shop clerk 127.0.0.0/8 ldap ldapserver=localhost ldapbasedn=x ldapbinddn=y ldapbindpasswd=hunter2\n"
	if err := os.WriteFile(server.DataDir+"/pg_hba.conf", []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	inDatabase(t, server, "shop", "set check_function_bodies = off",
		"create function f() returns int language c as '$libdir/plpgsql', 'plpgsql_validator'",
		"update pg_proc set probin = '$libdir/gone' where proname = 'f'",
		"create text search dictionary d (template = simple, stopwords = english)",
		"update pg_ts_dict set dictinitoption = 'stopwords = ''klingon''' where dictname = 'd'",
		"create collation old (provider = icu, locale = 'de', version = '1.0')", `create collation "Absent" (locale = 'C.utf8')`,
		`create table names (a text collate old, b text collate "Absent")`,
		"update pg_collation set collcollate = 'xx_XX', collctype = 'xx_XX' where collname = 'Absent'")
	server.Exec("create database foreign_land", "update pg_database set datcollate = 'xx_XX' where datname = 'foreign_land'")

	found, err := inspect.TakeSurvey(t.Context(), instanceOf(server), true)
	requireNames(t, found.Unread, err)
	for name, want := range map[string]string{"statement_timeout": "5s", "lock_timeout": "2min",
		"search_path": "shop, public", "geqo_threshold": "7", "work_mem": "4MB"} {
		if got := found.Settings[name]; got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	requireNames(t, found.Lacking, nil, "the dictionary file klingon.stop", "the library $libdir/gone",
		`the locale of the collation public."Absent" in shop`, "the locale of the database foreign_land")
	if len(found.Outdated) != 1 || !strings.Contains(found.Outdated[0], "public.old in shop (made with 1.0") {
		t.Errorf("the outdated collations are %q", found.Outdated)
	}
	if rule := found.HBA[len(found.HBA)-1]; !strings.HasPrefix(rule, "host shop clerk 127.0.0.0 255.0.0.0 ldap ldapserver=localhost") {
		t.Errorf("the last rule is %q", rule)
	}
	if found.Digests["app.key"] == "" || strings.Contains(fmt.Sprint(found), "hunter2") {
		t.Errorf("a secret is shown, or not compared: %v", found)
	}
	if zones := found.TimeZones; zones["Europe/Lisbon"] == "" || zones["Europe/Lisbon"] == zones["UTC"] {
		t.Errorf("the sums of Lisbon and UTC are %q and %q", zones["Europe/Lisbon"], zones["UTC"])
	}
}
