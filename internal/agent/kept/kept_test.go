package kept

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

// host is a directory with the data in db, its log in wal and a tablespace in space.
type host struct {
	t    *testing.T
	root string
	live postgres.Instance
}

func (h host) path(name string) string { return filepath.Join(h.root, name) }

func (h host) put(name string, size int) {
	must.Do(h.t, os.MkdirAll(filepath.Dir(h.path(name)), 0o700), os.WriteFile(h.path(name), []byte("15"+strings.Repeat("\n", size)), 0o600))
}

func (h host) link(name, target string) {
	must.Do(h.t, os.RemoveAll(h.path(name)), os.MkdirAll(filepath.Dir(h.path(name)), 0o700), os.Symlink(h.path(target), h.path(name)))
}

func (h host) fill() {
	for _, name := range []string{"db/PG_VERSION", "wal/segment", "space/PG_15_1/table"} {
		h.put(name, 1<<20)
	}
	h.link("db/pg_wal", "wal")
	h.link("db/pg_tblspc/1", "space")
}

func (h host) files() (names []string) {
	must.Do(h.t, fs.WalkDir(os.DirFS(h.root), ".", func(name string, _ fs.DirEntry, err error) error {
		names = append(names, name)
		return err
	}))
	return names
}

const suffix = ".kept-20260314-150926"

// newHost has set its data aside once, and has data again.
func newHost(t *testing.T) (host, Dir) {
	h := host{t: t, root: resolved(t.TempDir())}
	h.live.DataDir = h.path("db")
	h.fill()
	_, err := h.live.SetAside(time.Date(2026, 3, 14, 15, 9, 26, 0, time.UTC))
	must.Do(t, err)
	h.fill()
	return h, List(h.live)[0]
}

func (h host) remove(dir Dir) {
	h.t.Helper()
	others := []string{h.live.DataDir}
	must.Do(h.t, dir.Check(others), dir.MarkForRemoval())
	stopped, stop := context.WithCancel(h.t.Context())
	stop()
	if doomed := List(h.live)[0]; doomed.Path != dir.Path || doomed.Delete(stopped, others) == nil {
		h.t.Errorf("%+v is not the doomed one, or a stopped agent deletes it", doomed)
	}
	must.Do(h.t, List(h.live)[0].Delete(h.t.Context(), others))
}

func TestRemovalTakesTheKeptTablespaceAndLogAndNothingElse(t *testing.T) {
	h, dir := newHost(t)
	h.put("elsewhere/file", 1<<20)
	h.put("other"+suffix+"/PG_VERSION", 1<<20)
	h.link("alias"+suffix, "space")
	for name, target := range map[string]string{
		"pg_tblspc/2": "space", "pg_tblspc/3": "alias" + suffix, "pg_tblspc/4": "other" + suffix, "pg_tblspc/5": "gone" + suffix,
		"log": "elsewhere", "base/live": "db",
	} {
		h.link("db"+suffix+"/"+name, target)
	}
	if size := dir.Size(); size < 3<<20 || size >= 4<<20 {
		t.Errorf("three files of a megabyte take %d bytes", size)
	}
	if dir.Delete(t.Context(), nil) == nil {
		t.Fatal("it is deleted though nobody asked")
	}
	want := slices.DeleteFunc(h.files(), func(name string) bool {
		top, _, _ := strings.Cut(name, "/")
		return slices.Contains([]string{"db" + suffix, "wal" + suffix, "space" + suffix}, top)
	})
	h.remove(dir)
	if got := h.files(); !slices.Equal(got, want) {
		t.Errorf("it leaves\n%q, want\n%q", got, want)
	}
}

func TestOnlyDirectoriesWithOurNamesAreListed(t *testing.T) {
	h, _ := newHost(t)
	for _, name := range []string{
		"db.kept-for-audit/x", "db" + suffix + ".mine/x", "db2" + suffix + "/x", "db.kept-20260101-000000", "db.restored-3/x",
	} {
		h.put(name, 0)
	}
	h.link("db.kept-20260102-000000", "db")
	if got := List(h.live); len(got) != 2 || got[0].Path != h.path("db"+suffix) || got[1].Path != h.path("db.restored-3") {
		t.Errorf("got %+v", got)
	}
}

func TestDirectoryInUseIsNotRemoved(t *testing.T) {
	for name, use := range map[string]func(host){
		"the live log is in the kept one":          func(h host) { h.link("db/pg_wal", "wal"+suffix) },
		"a live tablespace is in it":               func(h host) { h.link("db/pg_tblspc/2", "db"+suffix+"/base") },
		"the way to the live log leads through it": func(h host) { h.link("db"+suffix+"/out", "wal"); h.link("db/pg_wal", "db"+suffix+"/out") },
		"it is another node's data":                func(h host) { h.link("db2", "db"+suffix) },
		"another node has its tablespace":          func(h host) { h.link("db2/pg_tblspc/1", "space"+suffix) },
	} {
		h, dir := newHost(t)
		use(h)
		if err := dir.Check([]string{h.live.DataDir, h.path("db2")}); err == nil || !strings.Contains(err.Error(), "is in use") {
			t.Errorf("when %s: %v", name, err)
		}
	}
}

func TestDirectoryWithAMountPointIsNotRemoved(t *testing.T) {
	h, dir := newHost(t)
	defer func(table string) { mountTable = table }(mountTable)
	mountTable = h.path("mountinfo")
	must.Do(t, os.WriteFile(mountTable, []byte("36 35 98:0 /db "+dir.Path+`/my\040disk rw - ext4 /dev/sda rw`+"\n"), 0o600))
	if err := dir.Check(nil); err == nil || !strings.Contains(err.Error(), "my disk is a mount point") {
		t.Errorf("for a mount point: %v", err)
	}
}

func TestDirectoryOnWhichPostgreSQLRunsIsNotRemoved(t *testing.T) {
	running := pgtest.Start(t)
	if err := (Dir{Path: running.DataDir}).Check(nil); err == nil || !strings.Contains(err.Error(), "PostgreSQL runs") {
		t.Errorf("got %v", err)
	}
}

func TestNoteCountsOnlyForTheDirectoryThatItWasWrittenIn(t *testing.T) {
	h, dir := newHost(t)
	if dir.Origin().Spare() {
		t.Error("a directory with no note is taken to hold nothing")
	}
	const format1 = `{"format":1,"content":{"name":"db` + suffix + `","why":"behind","lost_transactions":2,"counted":true}}`
	must.Do(t, os.WriteFile(filepath.Join(dir.Path, originFile), []byte(format1), 0o600))
	if got := dir.Origin(); got != (model.KeptOrigin{Why: "behind", Lost: 2, Counted: true}) {
		t.Errorf("a note of format 1 reads %+v", got)
	}
	must.Do(t, Note(dir.Path, model.KeptOrigin{Counted: true}))
	if !dir.Origin().Spare() {
		t.Error("its note is not read")
	}
	must.Do(t, os.Rename(dir.Path, h.path("db.kept-20270101-000000")))
	if List(h.live)[0].Origin().Spare() {
		t.Error("it was used and set aside again, and the old note still counts")
	}
}
