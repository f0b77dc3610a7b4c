//go:build e2e

package e2e

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

func TestWindowOutlastsALaterLibraryAndALostManifest(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Backups: true, Edit: appending(noTests)})
	first := c.awaitBackups(1).Backups[0].ID
	library, createFunction := pgtest.WALLibrary(t, c.Postgres)
	c.applyEdited("parameters: {", "parameters: {shared_preload_libraries: "+library+", ")
	c.drctl("restart", "orders", "--yes").expect(exitDone)
	for _, statement := range []string{createFunction, "select write_own_record()", createSeats} {
		c.sql(lab.DB1, statement)
	}
	must.Do(t, c.client.FlushWAL(t.Context(), lab.Service))
	alone := []string{"--from", c.RepositoryDir("main")}
	equal(t, "seats in a copy", c.queryRestored("select count(*) from seats", alone...), "1000")

	manifests, err := filepath.Glob(filepath.Join(filepath.Dir(c.RepositoryDir("main")), "*", "orders", "*", "backups", first))
	must.Do(t, err)
	equal(t, "manifests", len(manifests), 2)
	must.Do(t, os.Remove(manifests[0]))
	c.drctl("backup", "list", "orders").expect(exitDone, "damage in backups/"+first+": missing")
	c.await("the manifest to be mended", func(context.Context) error {
		_, err := os.Stat(manifests[0])
		return err
	})
	must.Do(t, os.Remove(manifests[0]), os.Remove(manifests[1]))
	c.drctl("backup", "list", "orders").expect(exitDone, "nothing can be restored")
	c.awaitWarning("has damage that cannot be mended: backups/" + first)
	c.awaitBackups(2)
}

func TestRestoreInPlaceReplaysWhatALimitOnceAllowed(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Backups: true, Edit: appending(noTests)})
	c.awaitBackups(1)
	limit := func(old, next string) {
		c.applyEdited("parameters: {"+old, "parameters: {"+next)
		c.drctl("restart", "orders", "--yes").expect(exitDone)
		c.awaitState(model.Protected)
	}
	limit("", "max_prepared_transactions: 5, ")
	c.sql(lab.DB1, "begin; "+createSeats+"; prepare transaction 'seats'")
	c.sql(lab.DB1, "commit prepared 'seats'")
	limit("max_prepared_transactions: 5, ", "max_prepared_transactions: 0, ")
	c.drctl("restore", "orders", "--replace", "--yes").expect(exitDone)
	c.awaitState(model.Protected)
	c.awaitSQL(lab.DB2, "select count(*) from seats", "1000")
}
