package pgbackrest

import (
	"testing"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

func TestLibrariesThatNoFileNamesAreRestored(t *testing.T) {
	t.Parallel()
	library, createFunction := pgtest.WALLibrary(t, pgtest.BinDir(t))
	s := newSite(t, "repo1-bundle=y", "compress-type=zst")
	s.backUp()
	s.Stop()
	s.Start("-c shared_preload_libraries=" + library)
	must.Do(t, s.RecordSettings(t.Context(), s.catalog().SystemID, s.DataDir, backup.Settings{"shared_preload_libraries": library}))
	s.Exec(createFunction, "select write_own_record()")
	s.order()
	s.flush()
	s.restores(options(backup.Target{}), 1)

	s.backUp()
	s.Exec("select write_own_record()")
	s.order()
	s.flush()
	s.restores(options(backup.Target{}), 2)
}
