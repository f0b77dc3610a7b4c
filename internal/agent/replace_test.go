package agent

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
)

func TestRestoredCopyReplacesDataThatIsBehindALink(t *testing.T) {
	dir := t.TempDir()
	s := &supervisor{node: &node{name: "db1", log: slog.New(slog.DiscardHandler), guard: guard.NewClient(filepath.Join(dir, "guard"))}}
	s.database.DataDir = filepath.Join(dir, "link")
	err := os.Symlink(filepath.Join(dir, "data"), s.database.DataDir)
	for data, text := range map[string]string{filepath.Join(dir, "data"): "old", s.database.RestoredDir(2): "restored"} {
		err = errors.Join(err, os.Mkdir(data, 0o700), os.WriteFile(filepath.Join(data, "PG_VERSION"), []byte(text), 0o600))
	}
	a := model.Assignment{Restored: true, Lineage: wal.Lineage{{Timeline: 1}, {Timeline: 2, LSN: 100}}}
	a.Database.Nodes = map[model.MemberName]model.Node{s.name: {DataDir: s.database.DataDir}}
	if err := errors.Join(err, s.takeRestored(t.Context(), pass{Assignment: a})); err != nil {
		t.Fatal(err)
	}
	for data, want := range map[string]string{s.database.DataDir: "restored", s.database.KeptDirs()[0]: "old"} {
		if got, err := os.ReadFile(filepath.Join(data, "PG_VERSION")); string(got) != want {
			t.Errorf("%s holds %q, want %q: %v", data, got, want, err)
		}
	}
}
