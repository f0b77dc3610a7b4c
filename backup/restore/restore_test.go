package restore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/repository"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

const countOrders = "select count(*) from orders"

// A segment's first record follows its header, and has its checksum at an offset.
const longPageHeader, crcOffset = 40, 20

func TestRestoreArrivesAtItsTarget(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.StartSmall(t, "max_prepared_transactions = 2", "timezone = 'America/Fortaleza'"))
	first := s.backUp(backup.TakeOptions{})
	s.order()
	lsn := s.lsn()
	s.order()
	s.server.Exec("select pg_create_restore_point('before ''three''')", "begin; create table pending (); prepare transaction 'pending'")
	for range 3 {
		s.flush()
	}
	s.order()
	var once sync.Once
	var inside time.Time
	s.backUp(backup.TakeOptions{Progress: func(_, _ int64) { once.Do(func() { inside = s.order() }) }})
	s.order()
	s.flush()
	idle := s.now()
	s.flush()
	s.order()
	time.Sleep(time.Second)
	s.server.Exec("drop table orders")
	dropped := s.now()
	s.beat()
	s.flush()

	orders := func(t *testing.T, target backup.Target, want int) restored {
		clone := restoreAndStart(t, s.source(), newDir(t), options(target))
		clone.require(countOrders, fmt.Sprint(want))
		return clone
	}
	parallel(t, "to", map[string]func(*testing.T){
		"a second before a table was dropped": func(t *testing.T) {
			after := restoreAndStart(t, s.source(), newDir(t), options(backup.Target{Time: dropped}))
			after.require("to_regclass('orders') is null", "true")
			drop := after.Reached
			orders(t, backup.Target{Time: drop.Add(-time.Second)}, 6).require("select current_setting('timezone')", "America/Fortaleza")
			orders(t, backup.Target{Time: drop.Add(-time.Microsecond)}, 6)
			restoreAndStart(t, s.source(), newDir(t), options(backup.Target{Time: drop})).require("to_regclass('orders') is null", "true")
		},
		"an idle moment in any zone": func(t *testing.T) {
			for _, hours := range []int{-3, 0, 13} {
				orders(t, backup.Target{Time: idle.In(time.FixedZone("", hours*3600))}, 5)
			}
		},
		"a time inside a backup": func(t *testing.T) {
			clone := orders(t, backup.Target{Time: inside}, 4)
			clone.require("select gid from pg_prepared_xacts", "pending")
			if clone.Summary.Backup.ID != first.ID {
				t.Errorf("restored from %s, want the earlier backup %s", clone.Summary.Backup.ID, first.ID)
			}
		},
		"an LSN": func(t *testing.T) {
			if end := orders(t, backup.Target{LSN: lsn}, 1).End; end.Timeline != 1 || end.LSN > lsn || end.LSN < lsn-longPageHeader {
				t.Errorf("ended at %s, want %s", end, lsn)
			}
		},
		"a restore point": func(t *testing.T) { orders(t, backup.Target{Name: "before 'three'"}, 2) },
		"nowhere that the WAL does not reach": func(t *testing.T) {
			for _, target := range []backup.Target{{Time: dropped.Add(time.Hour)}, {LSN: 1 << 40}, {Name: "never"}} {
				dir := newDir(t)
				if _, err := Into(t.Context(), credulous{s.source()}, dir, options(target)); !errors.Is(err, backup.ErrUnreachable) {
					t.Errorf("%+v gave %v", target, err)
				}
				requireAbsent(t, dir)
			}
		},
	})
}

func TestCopyRunsSafelyBesideTheOriginal(t *testing.T) {
	t.Parallel()
	// As Debian has it: no configuration in the data directory.
	server, outside := pgtest.Init(t), pgtest.TempDir(t)
	server.Configure("data_directory = '"+server.DataDir+"'", "hba_file = '"+outside+"/pg_hba.conf'",
		"ident_file = '"+outside+"/pg_ident.conf'",
		"external_pid_file = '"+outside+"/pid'", "shared_preload_libraries = 'pg_prewarm'", "pg_prewarm.autoprewarm_interval = 0")
	for _, name := range []string{"postgresql.conf", "pg_hba.conf", "pg_ident.conf"} {
		must.Do(t, os.Rename(filepath.Join(server.DataDir, name), filepath.Join(outside, name)))
	}
	server.Start("-c config_file=" + outside + "/postgresql.conf")
	s, early, late := newSite(t, server), pgtest.TempDir(t), pgtest.TempDir(t)
	server.Exec("alter system set archive_mode = on", "alter system set archive_command = 'cp %p "+outside+"'",
		"alter system set logging_collector = on", "alter system set log_directory = '"+outside+"'",
		"create tablespace early location '"+early+"'", "create table a tablespace early as select 1 as n")
	s.backUp(backup.TakeOptions{})
	// Replay of the second tablespace would write to the live one.
	server.Exec("create tablespace late location '"+late+"'", "create table b tablespace late as select 1 as n")
	moment := s.beat()
	server.Exec("update a set n = 2", "update b set n = 2", "checkpoint")
	s.beat()
	s.flush()
	before := fingerprint(t, outside, early, late, s.repository)

	for _, name := range []string{"first", "second"} {
		_, err := Verify(t.Context(), s.source(), VerifyOptions{Options: options(backup.Target{Time: moment}),
			ScratchDir: pgtest.TempDir(t), Name: name})
		must.Do(t, err)
	}
	dir := filepath.Join(pgtest.TempDir(t), strings.Repeat("it's a long name, ", 7))
	clone := restoreAndStart(t, s.source(), dir, options(backup.Target{Time: moment}))
	clone.require("select a.n + b.n from a, b", "2")
	clone.require(`select string_agg(setting, '/' order by name) from pg_settings where name in
		('archive_mode', 'listen_addresses', 'max_logical_replication_workers', 'shared_preload_libraries', 'fsync')`, "off/on//0/")
	pgtest.Run(t, "psql", "-h", clone.SocketDir, "-U", "postgres", "-c", "update a set n = 3", "-c", "update b set n = 3", "-c", "checkpoint")
	if fingerprint(t, outside, early, late, s.repository) != before {
		t.Error("something outside the copies has changed")
	}
	original, _ := os.ReadFile(filepath.Join(dir, OriginalDir, "postgresql.auto.conf"))
	if !strings.Contains(string(original), "archive_command") {
		t.Errorf("the original configuration was not kept: %q", original)
	}
	latest := restoreAndStart(t, s.source(), newDir(t), options(backup.Target{}))
	if latest.require("select a.n + b.n from a, b", "4"); latest.End.Timeline != 1 {
		t.Errorf("after two tests, a restore ended at %s", latest.End)
	}
}

func TestFailedRestoreLeavesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.StartSmall(t))
	s.backUp(backup.TakeOptions{})
	s.order()
	s.flush()
	early := s.order()
	s.order()
	s.flush()
	s.order()
	middle := s.segment()
	s.flush()
	s.order()
	s.flush()

	fails := func(source backup.Source, parts ...string) func(*testing.T) {
		return func(t *testing.T) {
			parent := pgtest.TempDir(t)
			_, err := Into(t.Context(), source, filepath.Join(parent, "new", "copy"), options(backup.Target{}))
			must.Fail(t, err, parts...)
			requireAbsent(t, filepath.Join(parent, "new"))
		}
	}
	atMiddle := func(change func(context.Context, []byte) error) backup.Source {
		return altered{Source: s.source(), wal: func(ctx context.Context, name string, content []byte) error {
			if name != middle {
				return nil
			}
			return change(ctx, content)
		}}
	}
	withSummary := func(change func(*backup.Summary)) backup.Source { return altered{Source: s.source(), summary: change} }
	broken := atMiddle(func(context.Context, []byte) error { return errors.New("connection reset") })
	parallel(t, "with", map[string]func(*testing.T){
		"a failed fetch in the middle": fails(broken, middle, "connection reset"),
		"a record that PostgreSQL rejects": fails(atMiddle(func(_ context.Context, content []byte) error {
			content[longPageHeader+crcOffset] ^= 1
			return nil
		}), "recovery ended", "checksum"),
		"a segment of zeros": fails(atMiddle(func(_ context.Context, content []byte) error { clear(content); return nil }), middle, "damaged"),
		"too little space":   fails(withSummary(func(s *backup.Summary) { s.Backup.Bytes = 1 << 60 }), "not enough free space"),
		"another version":    fails(withSummary(func(s *backup.Summary) { s.Backup.PostgresVersion = 99 }), "needs PostgreSQL 99"),
		"a link that leads out": fails(altered{Source: s.source(), extracted: func(dir string) error {
			return os.Symlink(s.repository, filepath.Join(dir, "pg_tblspc", "1"))
		}}, "leads out"),
		"a failed fetch beyond the target, which does not matter": func(t *testing.T) {
			restoreAndStart(t, credulous{broken}, newDir(t), options(backup.Target{Time: early})).require(countOrders, "2")
		},
		"a damaged repository, which another makes up for": func(t *testing.T) {
			damaged := s.twin(t)
			flip(t, damaged.largest("/data/"))
			flip(t, damaged.largest(middle))
			fails(damaged.source(), "damaged")(t)
			var warnings []error
			o := options(backup.Target{})
			o.Warn = func(err error) { warnings = append(warnings, err) }
			restoreAndStart(t, repository.NewSource(damaged.archive(), s.archive()), newDir(t), o).require(countOrders, "5")
			must.Fail(t, errors.Join(warnings...), "damaged")
		},
		"a directory that another restore is using": func(t *testing.T) {
			dir, o := newDir(t), options(backup.Target{})
			o.Planned = func(backup.Summary) {
				_, err := Into(t.Context(), s.source(), dir, options(backup.Target{}))
				must.Fail(t, err, "a restore that is running")
			}
			restoreAndStart(t, s.source(), dir, o).require(countOrders, "5")
		},
		"a file that appears meanwhile, which stays": func(t *testing.T) {
			dir, o := newDir(t), options(backup.Target{})
			path := filepath.Join(dir, "postgresql.conf")
			o.Planned = func(backup.Summary) { must.Do(t, os.WriteFile(path, []byte("mine"), 0o600)) }
			_, err := Into(t.Context(), s.source(), dir, o)
			must.Fail(t, err, "nothing was overwritten")
			left, _ := os.ReadDir(dir)
			if text, _ := os.ReadFile(path); string(text) != "mine" || len(left) != 1 {
				t.Errorf("it holds %q, among %v", text, left)
			}
		},
		"a directory that is not empty": func(t *testing.T) {
			dir := pgtest.TempDir(t)
			must.Do(t, os.WriteFile(filepath.Join(dir, ".precious"), []byte("x"), 0o600))
			before := fingerprint(t, dir)
			_, err := Into(t.Context(), s.source(), dir, options(backup.Target{}))
			if must.Fail(t, err, "not empty", ".precious"); fingerprint(t, dir) != before {
				t.Error("the directory has changed")
			}
		},
		"an interruption during replay": func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			dir, o, pid := pgtest.TempDir(t), options(backup.Target{}), 0
			data := filepath.Join(dir, stagingDir, "data")
			o.Progress = func(phase string, _, _ int64) {
				if phase == Replay && pid == 0 {
					pid, _ = postmasterOf(data)
					cancel()
				}
			}
			_, err := Into(ctx, atMiddle(func(ctx context.Context, _ []byte) error { <-ctx.Done(); return ctx.Err() }), dir, o)
			left, readErr := os.ReadDir(dir)
			if !errors.Is(err, context.Canceled) || pid == 0 || runsIn(pid, data) || len(left) > 0 || readErr != nil {
				t.Errorf("got %v, with process %d and %v left (%v)", err, pid, left, readErr)
			}
		},
	})
}
