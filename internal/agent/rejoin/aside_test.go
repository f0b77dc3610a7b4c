package rejoin

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

func TestKeptDirectoryTakesItsTablespaceAndLogAlongAndStillStarts(t *testing.T) {
	dir := pgtest.TempDir(t)
	log, space, link := filepath.Join(dir, "log"), filepath.Join(dir, "space"), filepath.Join(dir, "link")
	server := pgtest.Init(t, "--waldir", log)
	must.Do(t, os.MkdirAll(filepath.Join(space, "PG_9_another"), 0o700), os.Symlink(server.DataDir, link))
	server.Start()
	server.Exec(fmt.Sprintf("create tablespace space location '%s'", space), "create table seats tablespace space as select 7 as id")
	server.Kill()
	instance, now := postgres.Instance{DataDir: link}, time.Now()

	// The first try fails after the tablespace has moved, and the second is later.
	must.Do(t, os.Chmod(log, 0o500))
	if _, err := instance.SetAside(now); err == nil {
		t.Fatal("the log moved out of a directory that cannot be written")
	}
	must.Do(t, os.Chmod(log, 0o700))
	kept, err := instance.SetAside(now.Add(time.Hour))
	must.Do(t, err)
	must.Equal(t, "the kept directory", kept, instance.KeptDir(now))
	again, err := instance.SetAside(now)
	must.Do(t, err)
	must.Equal(t, "what a repetition keeps", again, "")
	for dir, want := range map[string]int{link: 0, log: 0, space: 1} {
		entries, err := os.ReadDir(dir)
		must.Do(t, err)
		must.Equal(t, "entries left in "+dir, len(entries), want)
	}

	must.Do(t, os.Rename(kept, instance.RestoredDir(2)), instance.TakeOver(instance.RestoredDir(2)))
	server.Start()
	must.Equal(t, "the row in the tablespace", pgtest.Value[int](server, "select id from seats"), 7)
}

func TestTablespaceThatWasInsideTheDataIsRestoredOutsideIt(t *testing.T) {
	live := postgres.Instance{DataDir: filepath.Join(pgtest.TempDir(t), "data")}
	inside, restored := filepath.Join(live.DataDir, "space"), postgres.Instance{DataDir: live.RestoredDir(2)}
	const table = "pg_tblspc/7/PG_15_1/table"
	must.Do(t, os.MkdirAll(inside, 0o700), os.MkdirAll(filepath.Join(restored.DataDir, table), 0o700))
	must.Do(t, os.Mkdir(filepath.Join(restored.DataDir, "pg_wal"), 0o700))
	must.Do(t, restored.MoveOut(t.Context(), func(entry string) (string, error) {
		if entry == postgres.LogEntry {
			return "", nil
		}
		return postgres.Staging(live.NewHome(entry, inside), 2), nil
	}))
	_, err := live.SetAside(time.Now())
	must.Do(t, err, live.TakeOver(restored.DataDir))
	_, err = os.Stat(filepath.Join(live.DataDir, table))
	must.Do(t, err)
	must.Equal(t, "its home", live.Homes()["pg_tblspc/7"], live.RealDir()+".tablespace-7")
}

func TestDataThatCannotBeKeptIsLeftWithAReason(t *testing.T) {
	parent := pgtest.TempDir(t)
	instance := postgres.Instance{DataDir: filepath.Join(parent, "data")}
	must.Do(t, os.MkdirAll(filepath.Join(instance.DataDir, "base"), 0o700), os.Chmod(instance.DataDir, 0o500), os.Chmod(parent, 0o500))
	_, err := instance.SetAside(time.Now())
	must.Do(t, os.Chmod(parent, 0o700), os.Chmod(instance.DataDir, 0o700))
	must.Equal(t, fmt.Sprint(err), strings.Contains(fmt.Sprint(err), "the agent may not write there"), true)
	entries, _ := os.ReadDir(instance.DataDir)
	must.Equal(t, "entries", len(entries), 1)
}

func TestDataIsKeptInsideADirectoryThatCannotBeRenamed(t *testing.T) {
	server := pgtest.Start(t)
	server.Exec("create table seats as select 7 as id")
	server.Stop()
	instance, parent := postgres.Instance{DataDir: server.DataDir}, filepath.Dir(server.DataDir)
	must.Do(t, os.Chmod(parent, 0o500))
	defer func() { must.Do(t, os.Chmod(parent, 0o700)) }()

	// The first try stops halfway, at a directory that cannot be moved.
	must.Do(t, os.Chmod(filepath.Join(server.DataDir, "pg_notify"), 0o500))
	if _, err := instance.SetAside(time.Now()); err == nil || instance.Version() != 0 {
		t.Fatalf("half of the data has moved, and it would still start: %v", err)
	}
	must.Do(t, os.Chmod(filepath.Join(server.DataDir, "pg_notify"), 0o700))
	empty, err := instance.Empty()
	must.Do(t, err)
	must.Equal(t, "empty", empty, true)
	must.Equal(t, "where it is kept", filepath.Dir(instance.KeptDirs()[0]), instance.HoldsCopies())

	restored := instance.RestoredDir(2)
	must.Do(t, os.Rename(instance.KeptDirs()[0], restored), instance.TakeOver(restored), os.Chmod(parent, 0o700))
	server.Start()
	must.Equal(t, "the row", pgtest.Value[int](server, "select id from seats"), 7)
}
