package pgbackrest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/restore"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

// site is a live database that archives to a stanza.
type site struct {
	*pgtest.Server
	Stanza
	t *testing.T
	// dir holds the configuration and the repositories.
	dir, program string
}

// newSite takes lines for the configuration's global section, in which DIR is the site's.
func newSite(t *testing.T, global ...string) *site {
	program, err := exec.LookPath("pgbackrest")
	if err != nil {
		pgtest.Missing(t, err)
	}
	dir := pgtest.TempDir(t)
	s := &site{Stanza: Stanza{"orders", filepath.Join(dir, "pgbackrest.conf")}, t: t, dir: dir, program: program}
	s.Server = pgtest.Start(t, "archive_mode = on",
		fmt.Sprintf("archive_command = '%s --config=%s --stanza=orders --pg1-path=$PWD archive-push %%p'", program, s.ConfigFile))
	text := strings.Join(append([]string{
		"[orders]", "pg1-path=" + s.DataDir, "pg1-socket-path=" + s.SocketDir, "pg1-user=postgres",
		"[global]", "repo1-path=DIR/repo1", "lock-path=DIR/lock", "spool-path=DIR/spool", "log-path=DIR", "start-fast=y", "job-retry=0",
	}, global...), "\n")
	must.Do(t, os.WriteFile(s.ConfigFile, []byte(strings.ReplaceAll(text, "DIR", dir)+"\n"), 0o644))
	s.run("stanza-create")
	s.Exec("create schema failoverd", "create table failoverd.heartbeat as select clock_timestamp() as at",
		"create table orders (id int primary key)",
		// Every file costs time in a backup and a restore.
		"alter database template0 is_template false", "drop database template0", "alter database template1 is_template false",
		"drop database template1")
	return s
}

func (s *site) run(args ...string) {
	s.t.Helper()
	pgtest.Run(s.t, s.program, append([]string{"--config=" + s.ConfigFile, "--stanza=orders"}, args...)...)
}

func (s *site) database() backup.Database { return backup.Database{Node: "db1", Connect: s.Connect} }

// backUp returns once the backup can serve the present moment.
func (s *site) backUp() backup.Backup {
	s.t.Helper()
	var done, total int64
	taken, err := s.Take(s.t.Context(), s.database(), backup.TakeOptions{Progress: func(d, t int64) { done, total = d, t }})
	must.Do(s.t, err)
	if done == 0 || done != total {
		s.t.Errorf("progress ended at %d of %d", done, total)
	}
	s.Await("select clock_timestamp() > $1", taken.Finished)
	return taken
}

// order commits the next order and a heartbeat, and returns a moment just after them.
func (s *site) order() time.Time {
	s.Exec("insert into orders select count(*) + 1 from orders", "update failoverd.heartbeat set at = clock_timestamp()")
	return pgtest.Value[time.Time](s.Server, "select clock_timestamp()")
}

// flush archives the current segment, and returns its name.
func (s *site) flush() string {
	paths := s.SwitchWAL()
	name := filepath.Base(paths[len(paths)-1])
	s.Await("select not exists (select from pg_ls_archive_statusdir() where name like '%.ready')")
	return name
}

func (s *site) catalog(lineage ...backup.Position) backup.Catalog {
	s.t.Helper()
	catalog, err := s.Source("").Catalog(s.t.Context(), lineage)
	must.Do(s.t, err)
	return catalog
}

func (s *site) refuses(target backup.Target, want string) {
	s.t.Helper()
	_, err := s.Source("").Plan(s.t.Context(), target)
	must.FailAs(s.t, err, backup.ErrUnreachable, want)
}

func options(target backup.Target) restore.Options {
	uid, gid := pgtest.Owner()
	return restore.Options{Target: target, Owner: &backup.Owner{UID: uid, GID: gid}}
}

// restores returns a running copy, which must have so many orders.
func (s *site) restores(options restore.Options, orders int) *pgtest.Server {
	s.t.Helper()
	dir := filepath.Join(pgtest.TempDir(s.t), "a copy")
	_, err := restore.Into(s.t.Context(), s.Source(""), dir, options)
	must.Do(s.t, err)
	restored := pgtest.At(s.t, dir)
	restored.Start()
	if got := pgtest.Value[int](restored, "select count(*) from orders"); got != orders {
		s.t.Errorf("the copy has %d orders, want %d", got, orders)
	}
	return restored
}

func (s *site) verify(target backup.Target, checks ...restore.Check) (restore.Report, error) {
	return restore.Verify(s.t.Context(), s.Source(""),
		restore.VerifyOptions{Options: options(target), ScratchDir: pgtest.TempDir(s.t), Name: "orders", Checks: checks})
}

// file finds the one file that matches a pattern below the site's directory.
func (s *site) file(pattern string) string {
	s.t.Helper()
	paths, _ := filepath.Glob(filepath.Join(s.dir, pattern))
	if len(paths) != 1 {
		s.t.Fatalf("%s matches %q", pattern, paths)
	}
	return paths[0]
}

func (s *site) segment(repo, name string) string {
	return s.file(repo + "/archive/orders/*/*/" + name + "-*")
}

// flip changes a byte in the middle of a file, or changes it back.
func flip(t *testing.T, path string) {
	data, err := os.ReadFile(path)
	must.Do(t, err)
	// One byte of a compressed run of zeros can change and mean the same.
	for i := range 64 {
		data[len(data)/2+i] ^= 0x55
	}
	must.Do(t, os.WriteFile(path, data, 0o600))
}

// requireError takes a nil kind for any.
