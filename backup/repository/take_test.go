package repository_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/basebackup"
	"github.com/failoverd/failoverd/backup/repository"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
	"github.com/failoverd/failoverd/internal/testkit/storetest"
)

func TestBackupOfABusyPrimaryRestoresToEveryKindOfTarget(t *testing.T) {
	t.Parallel()
	// The table is more than one worker takes at a time. Neither its WAL nor its hint bits need be archived too.
	d := adopt(t, pgtest.StartSmall(t, "wal_keep_size = 0"))
	d.Exec(noise("large", 18000), "VACUUM FREEZE large", "CREATE TABLE events (n int)", "CREATE TABLE doomed AS SELECT 1",
		"CREATE UNLOGGED TABLE cache AS SELECT 1")
	r := d.repo("main")
	var once sync.Once
	var done, total int64
	b := take(t, d.source(), r, backup.TakeOptions{Workers: 3, Progress: func(sofar, all int64) {
		done, total = sofar, all
		once.Do(func() {
			d.Exec("DELETE FROM large WHERE i % 100 = 0", "DROP TABLE doomed", "CHECKPOINT", "INSERT INTO events VALUES (1)")
		})
	}})
	must.Equal(t, "progress", []int64{done, total}, []int64{b.Bytes, b.Bytes})
	must.Equal(t, "the catalog's backups", r.catalog().Backups, []backup.Backup{b})
	for _, name := range r.names("data/") {
		if data := r.read(name); len(data) > 6<<20 || bytes.Contains(data, []byte("PG_VERSION")) {
			t.Errorf("%s has %d bytes, or shows a file's name", name, len(data))
		}
	}
	// A backup needs no archiver.
	const digest = "SELECT md5(string_agg(md5(data), '' ORDER BY i)) FROM large"
	restored := boot(t, r.mustPlan(backup.Target{}))
	must.Equal(t, "the large table", pgtest.Value[string](restored, digest), pgtest.Value[string](d.Server, digest))
	must.Equal(t, "events and cache", []int{count(restored, "events"), count(restored, "cache")}, []int{1, 0})

	d.Exec("INSERT INTO events VALUES (2)")
	moment := pgtest.Value[time.Time](d.Server, "SELECT clock_timestamp()")
	d.Exec("INSERT INTO events VALUES (3)", "SELECT pg_create_restore_point('before the fourth')", "INSERT INTO events VALUES (4)")
	lsn, err := wal.ParseLSN(pgtest.Value[string](d.Server, "SELECT pg_current_wal_insert_lsn()::text"))
	must.Do(t, err)
	d.Exec("INSERT INTO events VALUES (5)")
	archive(d.Server, r)
	for _, c := range []struct {
		target  backup.Target
		setting string
		events  int
	}{
		{backup.Target{Time: moment}, "recovery_target_time = '" + moment.UTC().Format("2006-01-02 15:04:05.000000+00") + "'", 2},
		{backup.Target{Name: "before the fourth"}, "recovery_target_name = 'before the fourth'", 3},
		{backup.Target{LSN: lsn}, "recovery_target_lsn = '" + lsn.String() + "'", 4},
	} {
		must.Equal(t, c.setting, count(boot(t, r.mustPlan(c.target), c.setting), "events"), c.events)
	}

	d.Exec("SELECT pg_create_restore_point('before the fourth')")
	archive(d.Server, r)
	_, err = r.plan(backup.Target{Name: "before the fourth"})
	must.FailAs(t, err, backup.ErrUnreachable, "2 restore points are named")
}

func TestBackupFromAStandbyRestoresAcrossItsPromotion(t *testing.T) {
	t.Parallel()
	d := adopt(t, pgtest.StartSmall(t))
	d.Exec("CREATE TABLE events AS SELECT 1")
	standby := d.Standby()
	caughtUp := func() {
		standby.Await("SELECT pg_last_wal_replay_lsn() >= $1::text::pg_lsn",
			pgtest.Value[string](d.Server, "SELECT pg_current_wal_flush_lsn()::text"))
	}
	db := backup.Database{Node: "db2", Connect: standby.Connect, SwitchWAL: func(context.Context) error {
		d.SwitchWAL()
		return nil
	}}
	idle := d.repo("idle")
	take(t, db, idle, backup.TakeOptions{})
	must.Equal(t, "events in the backup of an idle standby", count(boot(t, idle.mustPlan(backup.Target{})), "events"), 1)

	d.Exec("INSERT INTO events VALUES (2)", "CHECKPOINT", "INSERT INTO events VALUES (3)")
	caughtUp()
	r := d.repo("main")
	// The standby's segments must compare equal to the primary's.
	archive(d.Server, r)
	b := take(t, db, r, backup.TakeOptions{})

	var once sync.Once
	_, err := basebackup.Take(t.Context(), db, []*repository.Archive{r.Archive}, backup.TakeOptions{Progress: func(_, _ int64) {
		once.Do(func() { standby.Exec("SELECT pg_promote()") })
	}})
	must.FailAs(t, err, backup.ErrInterrupted, "promoted")

	d.Exec("INSERT INTO events SELECT generate_series(100, 199)")
	take(t, d.source(), r, backup.TakeOptions{})
	archive(d.Server, r)
	standby.Exec("INSERT INTO events VALUES (4)")
	archive(standby, r)
	catalog := r.catalog()
	must.Equal(t, "backups on the new timeline's lineage", catalog.Backups, []backup.Backup{b})
	must.Equal(t, "windows and gaps", []int{len(catalog.Windows), len(catalog.Gaps)}, []int{1, 0})
	must.Equal(t, "events", count(boot(t, r.mustPlan(backup.Target{})), "events"), 4)

	fresh := d.repo("fresh")
	must.Equal(t, "the timeline", take(t, db, fresh, backup.TakeOptions{}).Stop.Timeline, 2)
	must.Equal(t, "events in an archive that began later", count(boot(t, fresh.mustPlan(backup.Target{})), "events"), 4)
}

func TestLongBackupArchivesItsWALAndLetsItGo(t *testing.T) {
	t.Parallel()
	d := adopt(t, pgtest.StartSmall(t, "wal_keep_size = 0"))
	r := d.repo("main")
	var once sync.Once
	take(t, d.source(), r, backup.TakeOptions{Progress: func(_, _ int64) {
		once.Do(func() {
			d.Exec(noise("events", 4000), "CHECKPOINT")
			d.Await("SELECT pg_current_wal_lsn() - restart_lsn < 1048576 FROM pg_replication_slots")
			d.Exec("CHECKPOINT")
		})
	}})
	plan := r.mustPlan(backup.Target{})
	_, err := os.Stat(filepath.Join(d.DataDir, "pg_wal", plan.Summary().WAL[0]))
	must.FailAs(t, err, fs.ErrNotExist, "")
	must.Equal(t, "events", count(boot(t, plan), "events"), 4000)
}

func TestTablespaceAndOutsideConfigurationComeIntoTheCopy(t *testing.T) {
	t.Parallel()
	server, etc, space := pgtest.Init(t), pgtest.TempDir(t), pgtest.TempDir(t)
	server.Configure("data_directory = '"+server.DataDir+"'", "hba_file = '"+etc+"/pg_hba.conf'", "include_dir 'conf.d'")
	for _, name := range []string{"postgresql.conf", "pg_hba.conf", "pg_ident.conf"} {
		must.Do(t, os.Rename(filepath.Join(server.DataDir, name), filepath.Join(etc, name)))
	}
	must.Do(t, os.Mkdir(filepath.Join(etc, "conf.d"), 0o755))
	must.Do(t, os.WriteFile(filepath.Join(etc, "conf.d", "memory.conf"), []byte("work_mem = 7MB"), 0o644))
	server.Start("-c config_file=" + etc + "/postgresql.conf")
	d := adopt(t, server)
	d.Exec("CREATE TABLESPACE space LOCATION '"+space+"'", "CREATE TABLE events TABLESPACE space AS SELECT generate_series(1, 1000)")
	r := d.repo("main")
	take(t, d.source(), r, backup.TakeOptions{})

	d.Exec("CHECKPOINT")
	must.Do(t, os.RemoveAll(space))
	_, err := basebackup.Take(t.Context(), d.source(), []*repository.Archive{r.Archive}, backup.TakeOptions{})
	must.Fail(t, err, "is at "+space+", which does not exist")

	d.Kill()
	must.Do(t, errors.Join(os.RemoveAll(etc), os.RemoveAll(d.DataDir)))
	restored := boot(t, r.mustPlan(backup.Target{}))
	must.Equal(t, "events", count(restored, "events"), 1000)
	must.Equal(t, "work_mem", pgtest.Value[string](restored, "SHOW work_mem"), "7MB")
}

func TestTakeWithTroubles(t *testing.T) {
	t.Parallel()
	d := adopt(t, pgtest.StartSmall(t))
	d.Exec("CREATE TABLE events AS SELECT 1")

	// Each is the start of a name, and a later stage of a backup.
	for _, stage := range []string{"data/", "wal/", "backups/"} {
		d.cutShort(stage)
	}
	d.losesAPart()
	d.meetsForeignWAL()
	good := d.survivesOtherRepositories()
	d.survivesDamage(good)
}

func (d *database) cutShort(stage string) {
	t, r := d.t, d.repo("main")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.store.Before = func(_ context.Context, call storetest.Call, key string) error {
		if call == storetest.CallPut && strings.HasPrefix(key, r.prefix()+stage) && !strings.HasSuffix(key, "started") {
			cancel()
			return context.Canceled
		}
		return nil
	}
	_, err := basebackup.Take(ctx, d.source(), []*repository.Archive{r.Archive}, backup.TakeOptions{})
	must.FailAs(t, err, context.Canceled, "backing up db1")
	must.Equal(t, "backups after a cut at "+stage, len(r.catalog().Backups), 0)
	d.Await("SELECT count(*) = 0 FROM pg_replication_slots")
	_, err = r.Expire(t.Context(), nil, time.Hour, time.Now().Add(7*time.Hour))
	must.Do(t, err)
	must.Equal(t, "data left", r.names("data/"), nil)
}

func (d *database) losesAPart() {
	r := d.repo("main")
	r.store.Before = func(_ context.Context, call storetest.Call, key string) error {
		if call == storetest.CallList {
			r.remove(strings.TrimPrefix(key, r.prefix()) + "00000000")
		}
		return nil
	}
	_, err := basebackup.Take(d.t.Context(), d.source(), []*repository.Archive{r.Archive}, backup.TakeOptions{})
	must.FailAs(d.t, err, backup.ErrNotFound, "/00000000")
	must.Equal(d.t, "manifests", r.names("backups/"), nil)
}

func (d *database) meetsForeignWAL() {
	t, r := d.t, d.repo("main")
	// Another primary's copy of a segment arrives just before the backup looks for it.
	var arrived atomic.Bool
	r.store.Before = func(_ context.Context, call storetest.Call, key string) error {
		if call != storetest.CallGet || !strings.HasPrefix(key, r.prefix()+"wal/") || arrived.Swap(true) {
			return nil
		}
		content, err := os.ReadFile(filepath.Join(d.DataDir, "pg_wal", filepath.Base(key)))
		if err != nil {
			return err
		}
		content[len(content)-1] ^= 1
		return r.push(filepath.Base(key), content)
	}
	_, err := basebackup.Take(t.Context(), d.source(), []*repository.Archive{r.Archive}, backup.TakeOptions{})
	must.FailAs(t, err, backup.ErrConflict, "only one primary")
	must.Equal(t, "manifests", r.names("backups/"), nil)
}

func (d *database) survivesOtherRepositories() *repo {
	t := d.t
	down, hung, late, good := d.repo("down"), d.repo("hung"), d.repo("late"), d.repo("good")
	foreign, rekeyed := newRepo(t, "foreign", d.key, "1"), newRepo(t, "rekeyed", newKey(t), d.system)
	down.down()
	hung.hang(func(string) bool { return true })
	late.hang(func(key string) bool { return strings.Contains(key, "/wal/") })
	outcomes, err := basebackup.Take(t.Context(), d.source(),
		[]*repository.Archive{down.Archive, hung.Archive, late.Archive, foreign.Archive, rekeyed.Archive, good.Archive}, backup.TakeOptions{})
	must.Do(t, err)
	for i, want := range []string{"the store is down", "hung did not answer", "late did not answer",
		"is for system 1", "back it up separately"} {
		must.FailAs(t, outcomes[i].Err, nil, want)
	}
	must.Do(t, outcomes[5].Err)
	must.Equal(t, "manifests where it failed", slices.Concat(hung.names("backups/"), late.names("backups/")), nil)
	return good
}

func (d *database) survivesDamage(good *repo) {
	t := d.t
	summary := good.mustPlan(backup.Target{}).Summary()
	part, file := partObject(summary.Backup.ID, 0), summary.WAL[0]
	bad := good.copy("bad", d.key)
	bad.flip(part, -100)
	plan := bad.mustPlan(backup.Target{})
	bad.flip(walObject(file), -100)
	must.FailAs(t, plan.Extract(t.Context(), t.TempDir(), backup.ExtractOptions{}), backup.ErrDamaged, part+": damaged: it fails its checksum")
	var written bytes.Buffer
	must.FailAs(t, plan.FetchWAL(t.Context(), file, &written), backup.ErrDamaged, file)
	must.Equal(t, "bytes written of a damaged segment", written.Len(), 0)

	plan, err := repository.NewSource(bad.Archive, good.Archive).Plan(t.Context(), backup.Target{})
	must.Do(t, err)
	var warning error
	must.Do(t, plan.Extract(t.Context(), t.TempDir(), backup.ExtractOptions{Workers: 1, Warn: func(err error) { warning = err }}))
	must.FailAs(t, warning, backup.ErrDamaged, "repository bad")
	must.Equal(t, "events", count(boot(t, plan), "events"), 1)
}
