package pgbackrest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/restore"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

func TestEncryptedStanzaRestoresToEveryKindOfTarget(t *testing.T) {
	t.Parallel()
	s := newSite(t, "repo1-cipher-type=aes-256-cbc", "repo1-cipher-pass=sesame", "repo1-bundle=y", "compress-type=zst")
	s.refuses(backup.Target{}, "the stanza orders has no backup in the history of timeline 1")
	taken := s.backUp()
	first := s.order()
	s.flush()
	s.order()
	s.Exec("select pg_create_restore_point('two')", "select pg_create_restore_point('twice')", "select pg_create_restore_point('twice')")
	s.flush()
	s.order()
	lsn, err := wal.ParseLSN(pgtest.Value[string](s.Server, "select pg_current_wal_insert_lsn()::text"))
	must.Do(t, err)
	last := s.order()
	s.flush()

	catalog := s.catalog()
	taken.Node = ""
	if !slices.Equal(catalog.Backups, []backup.Backup{taken}) || len(catalog.Windows) != 1 || len(catalog.Gaps) != 0 ||
		catalog.WALBytes == 0 || catalog.WorstReplayBytes < 3<<20 {
		t.Fatalf("after the backup %+v, the catalog is %+v", taken, catalog)
	}
	window := catalog.Windows[0]
	if !window.From.Equal(taken.Finished) || !window.To.After(first) || !window.To.Before(last) {
		t.Errorf("the window is %+v, with orders at %s and %s", window, first, last)
	}
	s.restores(options(backup.Target{Name: "two"}), 2)
	s.restores(options(backup.Target{LSN: lsn}), 3)
	report, err := s.verify(backup.Target{Time: first}, restore.Check{Name: "one order", SQL: "select count(*) = 1 from orders"})
	if err != nil || len(report.Results) != 4 {
		t.Errorf("the test gave %+v, %v", report.Results, err)
	}
	for _, edge := range []time.Time{window.From, window.To} {
		_, err := s.Source(catalog.SystemID).Plan(t.Context(), backup.Target{Time: edge})
		must.Do(t, err)
	}
	s.refuses(backup.Target{Time: window.From.Add(-time.Microsecond)}, "is before the end of the oldest backup")
	s.refuses(backup.Target{Time: window.To.Add(time.Microsecond)},
		"in the future or archiving has stopped; what can be restored is from "+window.From.UTC().Format(time.RFC3339Nano))
	s.refuses(backup.Target{LSN: lsn + 1<<30}, "the archive ends before LSN")
	s.refuses(backup.Target{Name: "never"}, `no restore point named "never"`)
	s.refuses(backup.Target{Name: "twice"}, `2 restore points are named "twice"`)

	text, err := os.ReadFile(s.ConfigFile)
	must.Do(t, err)
	wrong := Stanza{s.Name, filepath.Join(s.dir, "wrong.conf")}
	must.Do(t, os.WriteFile(wrong.ConfigFile, bytes.ReplaceAll(text, []byte("sesame"), []byte("barley")), 0o600))
	_, err = wrong.Source("").Plan(t.Context(), backup.Target{})
	must.Fail(t, err, "cipher-pass")
	t.Log(err)
}

func TestBackupsAndRestoresFollowAFailover(t *testing.T) {
	t.Parallel()
	s := newSite(t, "repo1-bundle=y", "compress-type=lz4")
	s.backUp()
	s.order()
	standby := s.Standby()
	standby.Await("select count(*) = 1 from orders")
	standby.Exec("select pg_promote()")
	// The old primary goes on for a while, on a branch that is then abandoned.
	for range 4 {
		s.order()
		s.flush()
	}
	s.Stop()
	s.Server = standby
	second := s.order()
	s.order()
	s.flush()

	if catalog := s.catalog(backup.Position{Timeline: 1}, backup.Position{Timeline: 2}); len(catalog.Windows) != 1 || len(catalog.Gaps) != 0 {
		t.Errorf("the catalog is %+v", catalog)
	}
	s.restores(options(backup.Target{Time: second}), 2)
	s.restores(options(backup.Target{Lineage: backup.Lineage{{Timeline: 1}}}), 5)
	s.refuses(backup.Target{Lineage: backup.Lineage{{Timeline: 3}}}, "lacks 00000003.history")

	// The stanza's configuration still points at the old primary.
	taken := s.backUp()
	s.order()
	s.flush()
	report, err := s.verify(backup.Target{}, restore.Check{Name: "four orders", SQL: "select count(*) = 4 from orders"})
	if err != nil || taken.Stop.Timeline != 2 || report.Summary.Backup.ID != taken.ID {
		t.Errorf("after the backup %+v, the test used %s and gave %v", taken, report.Summary.Backup.ID, err)
	}
}

func TestDamageFailsLoudlyUnlessAnotherRepositoryHasTheSegment(t *testing.T) {
	t.Parallel()
	s := newSite(t, "repo1-bundle=y", "repo2-path=DIR/repo2", "compress-level=1")
	taken := s.backUp()
	early := s.order()
	s.order()
	s.flush()
	s.order()
	middle := s.flush()
	s.order()
	s.flush()

	flip(t, s.segment("repo1", middle))
	s.restores(options(backup.Target{}), 4)
	must.Do(t, os.Remove(s.segment("repo2", middle)))
	_, err := s.verify(backup.Target{})
	must.FailAs(t, err, backup.ErrDamaged, middle+" in repo1")

	must.Do(t, os.Remove(s.segment("repo1", middle)))
	s.refuses(backup.Target{}, "WAL segment "+middle+" is missing between backup "+string(taken.ID)+" and the latest moment")
	catalog := s.catalog()
	if len(catalog.Gaps) != 1 || catalog.Gaps[0].First != middle || catalog.Gaps[0].Last != middle ||
		len(catalog.Windows) != 1 || !catalog.Windows[0].To.Before(catalog.Gaps[0].After) {
		t.Errorf("without %s, the catalog is %+v", middle, catalog)
	}

	flip(t, s.file("repo1/backup/orders/"+string(taken.ID)+"/bundle/1"))
	report, err := s.verify(backup.Target{Time: early})
	must.FailAs(t, err, backup.ErrDamaged, "extract backup "+string(taken.ID))
	if len(report.Results) != 1 || report.Results[0].Passed {
		t.Errorf("the results are %+v", report.Results)
	}
}

func TestRestoreStaysInsideItsDirectoryWhateverTheStanzaSays(t *testing.T) {
	t.Parallel()
	s := newSite(t, "repo1-bundle=y", "compress-type=none", "link-all=y", "delta=y", "tablespace-map-all=DIR/elsewhere", "db-exclude=other")
	space, walDir := pgtest.TempDir(t), filepath.Join(s.dir, "wal")
	s.Exec("create tablespace fast location '"+space+"'", "alter table orders set tablespace fast")
	s.Stop()
	must.Do(t, os.Rename(filepath.Join(s.DataDir, "pg_wal"), walDir))
	must.Do(t, os.Symlink(walDir, filepath.Join(s.DataDir, "pg_wal")))
	s.Start()
	s.order()
	s.backUp()
	s.order()
	s.flush()
	s.Stop()
	spool := filepath.Join(s.dir, "spool/archive/orders/out")
	must.Do(t, os.MkdirAll(spool, 0o777))
	must.Do(t, os.WriteFile(filepath.Join(spool, "global.error"), nil, 0o666))

	list := func() (files []string) {
		for _, dir := range []string{s.dir, s.DataDir, space} {
			must.Do(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
				files = append(files, fmt.Sprint(path, info.Size(), info.ModTime()))
				return err
			}))
		}
		return files
	}
	before := list()
	limited := options(backup.Target{})
	limited.RateLimit = 1 << 30
	restored := s.restores(limited, 2)
	if !slices.Equal(before, list()) {
		t.Error("the restore changed files outside its directory")
	}
	location := pgtest.Value[string](restored, "select pg_tablespace_location(oid) from pg_tablespace where spcname = 'fast'")
	if !strings.HasPrefix(location, "../"+tablespacesDir+"/") {
		t.Errorf("the copy's tablespace is in %s", location)
	}

	plan, err := s.Source("").Plan(t.Context(), backup.Target{})
	must.Do(t, err)
	enough := errors.New("enough")
	err = plan.Extract(t.Context(), t.TempDir(), backup.ExtractOptions{Throttle: func(context.Context, int) error { return enough }})
	must.FailAs(t, err, enough, "")
}

func TestRetentionGetsWeeklyFullBackupsAndLeavesNoGap(t *testing.T) {
	t.Parallel()
	s := newSite(t, "repo1-bundle=y", "compress-type=lz4", "repo1-retention-full=2", "repo1-retention-archive=1")
	s.backUp()
	s.order()
	s.flush()
	s.run("backup", "--type=full")
	s.Await("select clock_timestamp() > $1", s.catalog().Backups[1].Finished)
	s.order()
	s.flush()
	if catalog := s.catalog(); len(catalog.Gaps) != 0 || len(catalog.Windows) != 1 || catalog.Windows[0].Backup != catalog.Backups[1].ID {
		t.Errorf("the catalog is %+v", catalog)
	}

	stanza, err := s.info(t.Context())
	must.Do(t, err)
	for days, want := range map[int]string{6: "incr", 7: "full"} {
		if got := stanza.nextType(time.Now().AddDate(0, 0, days)); got != want {
			t.Errorf("%d days after a full backup, the next is %s, want %s", days, got, want)
		}
	}
}

func TestMistakesInTheSetupAreNamed(t *testing.T) {
	s := newSite(t)
	_, err := Stanza{"odrers", s.ConfigFile}.Source("").Catalog(t.Context(), nil)
	must.Fail(t, err, "pgBackRest cannot read the stanza odrers")
	t.Log(err)
	_, err = Stanza{s.Name, filepath.Join(s.dir, "absent.conf")}.Source("").Catalog(t.Context(), nil)
	must.Fail(t, err, "absent.conf")
	t.Log(err)
	_, err = s.Source("42").Catalog(t.Context(), nil)
	must.Fail(t, err, "has nothing of 42; name the right stanza")
	_, err = s.Take(t.Context(), backup.Database{Node: "db2", Connect: pgtest.Start(t).Connect}, backup.TakeOptions{})
	must.Fail(t, err, "but that of db2 is")

	t.Run("no program", func(t *testing.T) {
		t.Setenv("PATH", t.TempDir())
		_, err = s.Source("").Catalog(t.Context(), nil)
		must.Fail(t, err, "cannot find pgbackrest on PATH; install it with `sudo apt-get install pgbackrest`")
	})
}
