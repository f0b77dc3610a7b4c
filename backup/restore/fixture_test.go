package restore

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/basebackup"
	"github.com/failoverd/failoverd/backup/dirstore"
	"github.com/failoverd/failoverd/backup/repository"
	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

// site is a live database with a repository.
type site struct {
	t          testing.TB
	server     *pgtest.Server
	repository string
	key        seal.Key
	id         backup.SystemID
}

func newSite(t testing.TB, server *pgtest.Server) *site {
	key, err := seal.GenerateKey()
	must.Do(t, err)
	server.Exec("create schema failoverd", "create table failoverd.heartbeat as select clock_timestamp() as at",
		"create table orders (id int primary key)")
	id := pgtest.Value[string](server, "select system_identifier::text from pg_control_system()")
	return &site{t: t, server: server, repository: t.TempDir(), key: key, id: backup.SystemID(id)}
}

func (s *site) archive() *repository.Archive {
	return repository.Open("main", dirstore.New(s.repository), s.key).Archive("orders", s.id)
}

func (s *site) source() backup.Source { return repository.NewSource(s.archive()) }

func (s *site) backUp(options backup.TakeOptions) backup.Backup {
	s.t.Helper()
	outcomes, err := basebackup.Take(s.t.Context(), backup.Database{Node: "db1", Connect: s.server.Connect},
		[]*repository.Archive{s.archive()}, options)
	must.Do(s.t, err)
	return outcomes[0].Backup
}

// beat commits a heartbeat, and returns a moment just after it.
func (s *site) beat() time.Time {
	s.server.Exec("update failoverd.heartbeat set at = clock_timestamp()")
	return s.now()
}

func (s *site) now() time.Time { return pgtest.Value[time.Time](s.server, "select clock_timestamp()") }

// order commits the order with the next number, and returns a moment just after it.
func (s *site) order() time.Time {
	s.server.Exec("insert into orders select count(*) + 1 from orders")
	return s.beat()
}

func (s *site) lsn() backup.LSN {
	lsn, err := wal.ParseLSN(pgtest.Value[string](s.server, "select pg_current_wal_insert_lsn()::text"))
	must.Do(s.t, err)
	return lsn
}

// segment is the one being written.
func (s *site) segment() string {
	return pgtest.Value[string](s.server, "select pg_walfile_name(pg_current_wal_insert_lsn())")
}

func (s *site) flush() {
	s.t.Helper()
	archive := s.archive()
	for _, path := range s.server.SwitchWAL() {
		if info, err := os.Stat(path); err == nil && info.Size() == 0 {
			// The history file of a timeline that a restore skipped.
			continue
		}
		if has, _ := archive.HasWAL(s.t.Context(), filepath.Base(path)); !has {
			must.Do(s.t, archive.PushWAL(s.t.Context(), path))
		}
	}
}

// twin is the site with a copy of its repository, to damage.
func (s *site) twin(t testing.TB) *site {
	twin := *s
	twin.t, twin.repository = t, t.TempDir()
	must.Do(t, os.CopyFS(twin.repository, os.DirFS(s.repository)))
	return &twin
}

// largest is the largest object with part in its path.
func (s *site) largest(part string) (largest string) {
	var most int64
	must.Do(s.t, filepath.Walk(s.repository, func(path string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() && strings.Contains(path[len(s.repository):], part) && info.Size() > most {
			largest, most = path, info.Size()
		}
		return err
	}))
	return largest
}

func flip(t testing.TB, path string) {
	t.Helper()
	content, err := os.ReadFile(path)
	must.Do(t, err)
	content[len(content)-1] ^= 1
	must.Do(t, os.WriteFile(path, content, 0o600))
}

func options(target backup.Target) Options {
	uid, gid := pgtest.Owner()
	return Options{Target: target, Owner: &backup.Owner{UID: uid, GID: gid}}
}

func newDir(t testing.TB) string { return filepath.Join(pgtest.TempDir(t), "copy") }

// restored is a copy that was started with nothing but pg_ctl.
type restored struct {
	Result
	t   testing.TB
	dir string
}

func restoreAndStart(t testing.TB, source backup.Source, dir string, options Options) restored {
	t.Helper()
	result, err := Into(t.Context(), source, dir, options)
	must.Do(t, err)
	pgtest.Run(t, "pg_ctl", "start", "-D", dir, "-l", filepath.Join(pgtest.TempDir(t), "log"))
	t.Cleanup(func() {
		must.Do(t, endPostmaster(dir))
		removeAlias(dir)
	})
	return restored{result, t, dir}
}

func (r restored) require(query, want string) {
	r.t.Helper()
	conn, err := pgx.Connect(r.t.Context(), fmt.Sprintf("host=%s port=%d user='%s' dbname='%s'", r.SocketDir, r.Port, r.Superuser, r.Database))
	must.Do(r.t, err)
	defer conn.Close(r.t.Context())
	var got string
	must.Do(r.t, conn.QueryRow(r.t.Context(), "select ("+query+")::text").Scan(&got))
	if got != want {
		r.t.Errorf("%s gave %q, want %q", query, got, want)
	}
}

// altered is a source whose plans a test changes.
type altered struct {
	backup.Source
	summary func(*backup.Summary)
	// wal may change a file's bytes in place, fail or wait.
	wal       func(ctx context.Context, name string, content []byte) error
	extracted func(dir string) error
}

type alteredPlan struct {
	backup.Plan
	by altered
}

func (a altered) Plan(ctx context.Context, target backup.Target) (backup.Plan, error) {
	plan, err := a.Source.Plan(ctx, target)
	return alteredPlan{plan, a}, err
}

func (p alteredPlan) Summary() backup.Summary {
	summary := p.Plan.Summary()
	if p.by.summary != nil {
		p.by.summary(&summary)
	}
	return summary
}

func (p alteredPlan) Extract(ctx context.Context, dir string, options backup.ExtractOptions) error {
	if err := p.Plan.Extract(ctx, dir, options); err != nil || p.by.extracted == nil {
		return err
	}
	return p.by.extracted(dir)
}

func (p alteredPlan) FetchWAL(ctx context.Context, name string, w io.Writer) error {
	var content bytes.Buffer
	err := p.Plan.FetchWAL(ctx, name, &content)
	if err == nil && p.by.wal != nil {
		err = p.by.wal(ctx, name, content.Bytes())
	}
	if err == nil {
		_, err = content.WriteTo(w)
	}
	return err
}

// credulous plans for the latest moment, whatever the target.
type credulous struct{ backup.Source }

func (c credulous) Plan(ctx context.Context, _ backup.Target) (backup.Plan, error) {
	return c.Source.Plan(ctx, backup.Target{})
}

// fingerprint sums up the names and contents of everything under the directories.
func fingerprint(t testing.TB, dirs ...string) string {
	sum := sha256.New()
	for _, dir := range dirs {
		must.Do(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			content, _ := os.ReadFile(path)
			fmt.Fprintln(sum, path, sha256.Sum256(content))
			return err
		}))
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

func requireAbsent(t testing.TB, path string) {
	t.Helper()
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s is still there (%v)", path, err)
	}
}

// parallel runs the cases side by side, and returns when all have finished.
func parallel(t *testing.T, group string, cases map[string]func(*testing.T)) {
	t.Run(group, func(t *testing.T) {
		for name, run := range cases {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				run(t)
			})
		}
	})
}
