package repositories

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
)

func TestDirectoryIsRememberedFromItsFirstWrite(t *testing.T) {
	node, dir := nodedir.Dir{Path: t.TempDir()}, t.TempDir()
	key, err := seal.GenerateKey()
	if err := errors.Join(err, os.Mkdir(node.StateDir(), 0o700)); err != nil {
		t.Fatal(err)
	}
	open := func(path string) *Set {
		return Open(model.BackupSpec{
			Service: "orders", Backup: model.Backup{Repositories: []model.RepositoryName{"main"}},
			Repositories: map[model.RepositoryName]model.Repository{"main": {Path: path}},
		}, node.Path, key)
	}
	archive, err := open(dir).Claim(t.Context(), "main", "1")
	if err := errors.Join(err, os.RemoveAll(filepath.Join(dir, "orders"))); err != nil {
		t.Fatal(err)
	}
	_, again := open(dir).Claim(t.Context(), "main", "1")
	for what, err := range map[string]error{
		"the archive that is open": archive.RecordSettings(t.Context(), "db1", nil), "a new claim": again,
		"a document": open(dir).KeepTopology(t.Context(), "main", api.TopologyFile{}),
	} {
		if err == nil || !strings.Contains(err.Error(), "mount the volume that holds "+dir) {
			t.Errorf("%s gives %v", what, err)
		}
	}
	if _, err := open(t.TempDir()).Claim(t.Context(), "main", "1"); err != nil {
		t.Errorf("another directory under that name gives %v", err)
	}

	const format1 = `{"format":1,"content":{"path":"/srv/backups","service":"orders"}}`
	if err := os.WriteFile(filepath.Join(node.StateDir(), "repository-main.json"), []byte(format1), 0o600); err != nil {
		t.Fatal(err)
	} else if !open("/srv/backups").claimed("main") {
		t.Error("a note of format 1 is not read")
	}
}
