package archiver

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/provider/repositories"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

// site is a real server and its archiver, whose agent the test plays.
type site struct {
	*Archiver
	t      *testing.T
	server *pgtest.Server
	key    seal.Key
}

// directories is a service with a directory repository of each name.
func directories(t *testing.T, names ...model.RepositoryName) model.BackupSpec {
	spec := model.BackupSpec{Service: "orders", Backup: model.Backup{Engine: model.EngineBuiltin, Repositories: names}}
	spec.Repositories = map[model.RepositoryName]model.Repository{}
	for _, name := range names {
		spec.Repositories[name] = model.Repository{Path: t.TempDir()}
	}
	return spec
}

// start returns once the archiver reports on every repository.
func start(t *testing.T, server *pgtest.Server, spec model.BackupSpec) *site {
	dir := nodedir.Dir{Path: t.TempDir(), Identity: model.Identity{Name: "db1"}}
	s := &site{&Archiver{Dir: dir, Log: slog.New(slog.DiscardHandler)}, t, server, must.Get(seal.GenerateKey())}
	must.Do(t, os.Mkdir(dir.StateDir(), 0o700), os.WriteFile(dir.BackupKeyFile(), s.key.File(), 0o600))
	s.Node.Set(Node{
		Instance:  postgres.Instance{DataDir: server.DataDir, SocketDir: server.SocketDir, Address: "127.0.0.1:5432"},
		Archiving: &model.Archiving{Spec: spec},
		SystemID:  wal.SystemID(pgtest.Value[string](server, "select system_identifier::text from pg_control_system()")),
	})
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { s.Run(t.Context()) })
	running.Go(func() { s.observe(t.Context()) })
	s.await("a report on each repository", func() bool { return len(s.Reports()) == len(spec.Backup.Destinations()) })
	server.Await("select count(*) = $1 from pg_replication_slots", len(spec.Backup.Repositories))
	return s
}

// observe tells the archiver where the log ends, as an agent does.
func (s *site) observe(ctx context.Context) {
	session, err := admin.Connect(ctx, s.Node.Get().Instance)
	if err != nil {
		s.t.Error(err)
		return
	}
	defer session.Close()
	for watch.Sleep(ctx, 20*time.Millisecond, nil) {
		if seen, err := session.Observe(ctx); err == nil {
			s.Node.Update(func(n *Node) bool {
				if n.Primary, n.End = !seen.InRecovery, seen.Position; seen.InRecovery {
					n.End.LSN = max(seen.Replayed, 1) - 1
				}
				return true
			})
		}
	}
}

func (s *site) await(what string, done func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("after a minute, still not %s: %+v", what, s.Reports())
		}
	}
}

func (s *site) change(edit func(*model.Archiving)) {
	s.Node.Update(func(n *Node) bool {
		n.Archiving = new(*n.Archiving)
		edit(n.Archiving)
		return true
	})
}

func (s *site) repositories() *repositories.Set {
	return repositories.Open(s.Node.Get().Archiving.Spec, s.Dir.Path, s.key)
}

// has reports whether a repository has a file of pg_wal, which must then be the same there.
func (s *site) has(repository model.RepositoryName, name string) bool {
	s.t.Helper()
	var stored bytes.Buffer
	archive := must.Get(s.repositories().Archive(s.t.Context(), repository, s.Node.Get().SystemID))
	if archive.FetchWAL(s.t.Context(), name, &stored) != nil {
		return false
	}
	if !bytes.Equal(stored.Bytes(), must.Get(os.ReadFile(s.Node.Get().WALFile(name)))) {
		s.t.Fatalf("%s is different in %s", name, repository)
	}
	return true
}

// commit returns the segment that holds a new commit.
func commit(server *pgtest.Server) string {
	server.Exec("select pg_logical_emit_message(true, '', 'order')")
	return pgtest.Value[string](server, "select pg_walfile_name(pg_current_wal_insert_lsn() - 1)")
}

const slotHasPassed = "select pg_walfile_name(restart_lsn + 1) > $2 from pg_replication_slots where slot_name = $1"

func TestRepositoryThatIsDownDelaysNoOtherAndMissesNothing(t *testing.T) {
	t.Parallel()
	spec, down := directories(t, "far", "near"), filepath.Join(t.TempDir(), "unmounted")
	spec.Repositories["far"] = model.Repository{Path: down}
	s := start(t, pgtest.Start(t, "wal_keep_size = 0", "min_wal_size = 2MB"), spec)
	first := commit(s.server)
	must.Do(t, s.Flush(t.Context()))
	if !s.has("near", first) {
		t.Fatalf("the flush has returned without %s", first)
	}
	s.server.Await(slotHasPassed, admin.ArchiveSlot("near"), first)
	if far := s.Reports()[0]; !strings.Contains(far.Trouble, down) || far.Backlog == 0 {
		t.Errorf("the report is %+v", far)
	}

	// Only the slot keeps these from recycling the segment.
	s.server.Exec("checkpoint", "select pg_switch_wal()", "checkpoint")
	must.Do(t, os.Mkdir(down, 0o700))
	s.server.Await(slotHasPassed, admin.ArchiveSlot("far"), first)
	if !s.has("far", first) {
		t.Errorf("the slot has let go of %s, which its repository lacks", first)
	}
	s.await("well", func() bool { return s.Reports()[0].Trouble == "" })

	s.change(func(a *model.Archiving) { a.Spec.Backup.Repositories = []model.RepositoryName{"near"} })
	s.server.Await("select array_agg(slot_name::text) = array[$1] from pg_replication_slots", admin.ArchiveSlot("near"))
}

func TestFlushIsRefusedIfNoRepositoryGetsTheLog(t *testing.T) {
	t.Parallel()
	builtin := directories(t, "main")
	must.Do(t, os.Remove(builtin.Repositories["main"].Path))
	config := filepath.Join(t.TempDir(), "pgbackrest.conf")
	must.Do(t, os.WriteFile(config, []byte("[global]\nlog-level-file=off\nrepo1-path="+t.TempDir()+"\n"), 0o600))
	server := pgtest.Start(t, "archive_mode = on", "archive_command = false")
	for want, spec := range map[string]model.BackupSpec{
		"main: ":                builtin,
		"archive_command fails": {Service: "orders", Backup: model.Backup{Engine: model.EnginePgBackRest, Stanza: "orders", ConfigFile: config}},
	} {
		t.Run(string(spec.Backup.Engine), func(t *testing.T) {
			err := start(t, server, spec).Flush(t.Context())
			if model.CodeOf(err) != model.CodeRefused || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestStandbyArchivesWhatItsPrimaryDidNotAndThenItsOwnTimeline(t *testing.T) {
	t.Parallel()
	primary := pgtest.Start(t)
	s := start(t, primary.Standby(), directories(t, "main"))
	if err := s.Flush(t.Context()); model.CodeOf(err) != model.CodeConflict {
		t.Errorf("a standby's flush gives %v", err)
	}
	left := commit(primary)
	primary.SwitchWAL()
	commit(primary)
	s.await("holding "+left, func() bool { return s.has("main", left) })

	primary.Stop()
	s.server.Exec("select pg_promote()")
	s.await("a primary", func() bool { return s.Node.Get().Primary && s.Node.Get().End.Timeline == 2 })
	own := commit(s.server)
	must.Do(t, s.Flush(t.Context()))
	if !s.has("main", "00000002.history") || !s.has("main", own) {
		t.Errorf("the repository lacks the new timeline's history or %s", own)
	}
}

func TestLostSegmentIsMendedFromPgWALOrElseReported(t *testing.T) {
	t.Parallel()
	spec := directories(t, "main")
	s := start(t, pgtest.StartSmall(t), spec)
	node, began := s.Node.Get(), time.Now()
	must.Get(s.repositories().Take(t.Context(), node.SystemID, backup.Database{Node: "db1", Connect: s.server.Connect}, backup.TakeOptions{}))
	var segments []string
	for range 3 {
		segments = append(segments, commit(s.server))
		must.Do(t, s.Flush(t.Context()))
	}
	s.change(func(a *model.Archiving) { a.BackedUp = map[model.RepositoryName]time.Time{"main": began} })
	s.await("audited", func() bool { return s.Reports()[0].AsOf.Equal(began) })
	must.Equal(t, "what is broken", s.Reports()[0].Broken, "")

	lost := segments[1]
	lose := func() {
		stored := must.Get(filepath.Glob(spec.Repositories["main"].Path + "/orders/*/wal/*/" + lost))
		must.Do(t, os.Remove(stored[0]))
	}
	lose()
	source := must.Get(s.repositories().Source(t.Context(), node.SystemID, "main"))
	s.Listed("main", must.Get(source.Catalog(t.Context(), nil)))
	s.await("mended after a listing", func() bool { return s.has("main", lost) })

	must.Do(t, os.Remove(node.WALFile(lost)))
	lose()
	s.change(func(a *model.Archiving) { a.Doubted = time.Now() })
	s.await("reported after a failed test", func() bool { return strings.Contains(s.Reports()[0].Broken, lost) })
}
