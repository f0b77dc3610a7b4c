package repositories

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/failoverd/failoverd/backup/dirstore"
	"github.com/failoverd/failoverd/backup/repository"
	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/testkit/formattest"
)

func TestFormat1DocumentsStillOpen(t *testing.T) {
	key, err := seal.GenerateKey()
	if err != nil {
		t.Fatal(err)
	}
	fixtures, dir := formattest.Copy(t, "vault"), t.TempDir()
	v := Open(model.BackupSpec{
		Service: "orders", Backup: model.Backup{Repositories: []model.RepositoryName{"main"}},
		Repositories: map[model.RepositoryName]model.Repository{"main": {Path: dir}},
	}, "", key)
	for subject, file := range map[string]string{"topology": "topology.json", "services/orders/1": "record.json"} {
		content, err := os.ReadFile(filepath.Join(fixtures, file))
		if err == nil {
			err = repository.Open("main", dirstore.New(dir), key).PutDocument(t.Context(), subject, content)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if kept, err := v.Topology(t.Context(), "main"); err != nil || kept.Value.Version != 7 ||
		string(kept.Value.File) != "cluster: boxoffice\n" {
		t.Errorf("the topology is %+v, %v", kept, err)
	}
	if kept, err := v.Record(t.Context(), "main", "1"); err != nil || kept.Value.Epoch != 4 || kept.Value.Ownership.Adopted != 2 {
		t.Errorf("the record is %+v, %v", kept, err)
	}
}
