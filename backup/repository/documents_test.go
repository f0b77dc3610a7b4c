package repository_test

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/dirstore"
	"github.com/failoverd/failoverd/backup/repository"
	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/storetest"
)

func TestDocumentIsStoredOnceForEachChange(t *testing.T) {
	store, key := new(storetest.Memory), newKey(t)
	writer, reader := repository.Open("main", store, key.Public()), repository.Open("main", store, key)
	_, err := reader.Document(t.Context(), "topology")
	must.FailAs(t, err, backup.ErrNotFound, "topology")

	large := strings.Repeat("cluster: secret\n", 1<<17)
	for _, content := range []string{"cluster: secret", "cluster: secret", large, "cluster: secret"} {
		must.Do(t, writer.PutDocument(t.Context(), "topology", []byte(content)))
		document, err := reader.Document(t.Context(), "topology")
		must.Do(t, err)
		must.Equal(t, "the newest version is the last", string(document.Content) == content, true)
	}
	objects, err := store.List(t.Context(), "_cluster/")
	must.Do(t, err)
	must.Equal(t, "versions", len(objects), 3)
	for _, o := range objects {
		data, err := store.Get(t.Context(), o.Key, 1<<20)
		must.Do(t, err)
		must.Equal(t, "it can be read with no key", bytes.Contains(data, []byte("secret")), false)
	}
	_, err = writer.Document(t.Context(), "topology")
	must.FailAs(t, err, backup.ErrWrongKey, "public key")
}

func TestDocumentMayBeLargerThanAPieceOfWAL(t *testing.T) {
	r := repository.Open("main", new(storetest.Memory), newKey(t))
	must.Do(t, r.PutDocument(t.Context(), "topology", make([]byte, seal.PieceBytes+1)))
	document, err := r.Document(t.Context(), "topology")
	must.Do(t, err)
	must.Equal(t, "bytes", len(document.Content), seal.PieceBytes+1)
}

func TestClustersThatShareARepositoryReadTheirOwnDocuments(t *testing.T) {
	store := new(storetest.Memory)
	clusters := map[string]*repository.Repository{"ours": repository.Open("main", store, newKey(t)), "theirs": repository.Open("main", store, newKey(t))}
	for range 2 {
		for name, repository := range clusters {
			must.Do(t, repository.PutDocument(t.Context(), "topology", []byte(name)))
		}
	}
	for name, repository := range clusters {
		document, err := repository.Document(t.Context(), "topology")
		must.Do(t, err)
		must.Equal(t, "the topology", string(document.Content), name)
	}
	objects, err := store.List(t.Context(), "_cluster/")
	must.Do(t, err)
	must.Equal(t, "versions", len(objects), 2)
	_, err = repository.Open("main", store, newKey(t)).Document(t.Context(), "topology")
	must.FailAs(t, err, backup.ErrWrongKey, "encrypted for")
}

func TestDamagedDocumentIsNamedAndWrittenAgain(t *testing.T) {
	dir := t.TempDir()
	repository := repository.Open("main", dirstore.New(dir), newKey(t))
	must.Do(t, repository.PutDocument(t.Context(), "topology", []byte("old")))
	must.Do(t, repository.PutDocument(t.Context(), "topology", []byte("new")))
	versions, err := os.ReadDir(dir + "/_cluster/topology")
	must.Do(t, err)
	must.Do(t, os.Truncate(dir+"/_cluster/topology/"+versions[1].Name(), 300))

	document, err := repository.Document(t.Context(), "topology")
	must.Do(t, err)
	must.Equal(t, "what is left", string(document.Content), "old")
	must.FailAs(t, document.Skipped, backup.ErrDamaged, versions[1].Name())

	must.Do(t, repository.PutDocument(t.Context(), "topology", []byte("new")))
	document, err = repository.Document(t.Context(), "topology")
	must.Do(t, err)
	must.Do(t, document.Skipped)
	must.Equal(t, "the mended one", string(document.Content), "new")
}
