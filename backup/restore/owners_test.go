package restore

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

// unrecorded is a source whose backups are as releases wrote them before they recorded any settings.
func unrecorded(source backup.Source) backup.Source {
	return altered{Source: source, extracted: func(dir string) error { return os.Remove(filepath.Join(dir, backup.SettingsFile)) }}
}

const refuseDDL = `
	create function refuse() returns event_trigger language plpgsql as $$ begin raise 'no DDL here'; end $$;
	create event trigger refuse on ddl_command_start execute function refuse();
	alter event trigger refuse enable always`

func TestRestoreFindsItsWayIntoSomebodyElsesDatabase(t *testing.T) {
	t.Parallel()
	server := pgtest.Init(t, "-U", "shop owner", "-E", "LATIN1")
	server.Superuser = "shop owner"
	server.Start()
	server.Exec("create database "+model.OwnDatabase, "create database \"a\xe7\xf5es\"", "create role postgres login")
	server.Database = model.OwnDatabase
	server.Exec("drop database postgres", "update pg_database set datistemplate = false", "drop database template0", "drop database template1")
	s := newSite(t, server)
	s.backUp(backup.TakeOptions{})
	server.Exec(refuseDDL, "create role heir superuser login",
		"alter role all set statement_timeout = '1min'", "alter role all set default_transaction_isolation = serializable")
	before := s.order()
	server.Superuser = "heir"
	server.Exec(`alter role "shop owner" rename to founder`, "alter role founder nologin", "vacuum full pg_authid", "vacuum full pg_database")
	renamed := s.order()
	s.flush()
	conn, err := server.Connect(t.Context())
	must.Do(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), "alter role heir nologin")
	must.Do(t, err)
	var last string
	must.Do(t, conn.QueryRow(t.Context(), "select pg_walfile_name(pg_switch_wal() - 1)").Scan(&last))
	must.Do(t, s.archive().PushWAL(t.Context(), filepath.Join(server.DataDir, "pg_wal", last)))

	parallel(t, "with", map[string]func(*testing.T){
		"a backup that recorded nothing": func(t *testing.T) {
			clone := restoreAndStart(t, unrecorded(s.source()), newDir(t), options(backup.Target{Time: before}))
			clone.require("select user || ' ' || (current_database() = U&'a\\00e7\\00f5es')", "shop owner true")
		},
		"a superuser that came after the backup": func(t *testing.T) {
			report, err := verify(t, s.source(), testOptions(t, backup.Target{Time: renamed},
				Check{Name: "orders", Database: model.OwnDatabase, SQL: "select count(*) = 2 from orders"}))
			if must.Do(t, err); report.Superuser != "heir" {
				t.Errorf("logged in as %q", report.Superuser)
			}
		},
		"no superuser that may log in": func(t *testing.T) {
			dir := newDir(t)
			_, err := Into(t.Context(), s.source(), dir, options(backup.Target{}))
			if must.Fail(t, err, dir, "no superuser can log in"); !errors.Is(err, ErrKept) {
				t.Errorf("got %v", err)
			}
			kept := pgtest.At(t, dir)
			kept.Database = model.OwnDatabase
			kept.Start()
			if rows := pgtest.Value[int](kept, "select count(*) from pg_class where relname = 'orders'"); rows != 1 {
				t.Error("the copy lacks its table")
			}
		},
	})
}

func TestRestoreReplaysTheRecordsOfAnExtension(t *testing.T) {
	t.Parallel()
	library, createFunction := pgtest.WALLibrary(t, pgtest.BinDir(t))
	server := pgtest.StartSmall(t)
	s := newSite(t, server)
	s.backUp(backup.TakeOptions{})
	server.Stop()
	// As with the topology's parameters, no file of the backup has these.
	server.Start("-c shared_preload_libraries="+library+",pg_stat_statements", "-c timezone=America/Fortaleza")
	server.Exec(createFunction, "select write_own_record()")
	early := s.order()
	s.backUp(backup.TakeOptions{})
	server.Exec("select write_own_record()")
	s.order()
	s.flush()

	clone := restoreAndStart(t, s.source(), newDir(t), options(backup.Target{}))
	clone.require(countOrders, "2")
	clone.require("select write_own_record() is not null", "true")
	clone.require("select current_setting('timezone') || ' ' || current_setting('max_worker_processes')", "America/Fortaleza 0")

	o := options(backup.Target{Time: early})
	_, err := Into(t.Context(), s.source(), newDir(t), o)
	must.Fail(t, err, "resource manager", "--preload")
	var warnings []error
	o.Preload, o.Warn = []string{"absent", library}, func(err error) { warnings = append(warnings, err) }
	restoreAndStart(t, s.source(), newDir(t), o).require(countOrders, "1")
	must.Fail(t, errors.Join(warnings...), "does without the library absent")

	s.recordSettings()
	restoreAndStart(t, s.source(), newDir(t), options(backup.Target{Time: early})).require(countOrders, "1")

	must.Do(t, os.Remove(library))
	_, err = Into(t.Context(), s.source(), newDir(t), options(backup.Target{}))
	must.Fail(t, err, "install the library "+library)
}

// recordSettings does what an archiver does before it copies WAL.
func (s *site) recordSettings() {
	s.t.Helper()
	conn, err := s.server.Connect(s.t.Context())
	must.Do(s.t, err)
	defer conn.Close(s.t.Context())
	settings, err := admin.NeededSettings(s.t.Context(), conn)
	must.Do(s.t, err)
	must.Do(s.t, s.archive().RecordSettings(s.t.Context(), "db1", settings))
}

func TestRestoreUsesSettingsThatCameAndWentAfterTheBackup(t *testing.T) {
	t.Parallel()
	library, createFunction := pgtest.WALLibrary(t, pgtest.BinDir(t))
	server := pgtest.StartSmall(t)
	s := newSite(t, server)
	s.backUp(backup.TakeOptions{})
	server.Stop()
	const prepared = 130
	server.Start("-c shared_preload_libraries="+filepath.Base(library), "-c dynamic_library_path="+filepath.Dir(library),
		fmt.Sprint("-c max_prepared_transactions=", prepared))
	s.recordSettings()
	server.Exec(createFunction, "select write_own_record()")
	for _, statement := range []string{"begin; prepare transaction '%d'", "commit prepared '%d'"} {
		for n := range prepared {
			server.Exec(fmt.Sprintf(statement, n))
		}
	}
	server.Stop()
	server.Start()
	s.recordSettings()
	s.order()
	s.flush()

	restoreAndStart(t, s.source(), newDir(t), options(backup.Target{})).require(countOrders, "1")
	inPlace := options(backup.Target{})
	inPlace.Timeline = 2
	restoreAndStart(t, s.source(), newDir(t), inPlace).require(countOrders, "1")
}
