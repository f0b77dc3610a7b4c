package pgbackrest

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/failoverd/failoverd/internal/testkit/must"
)

func TestLogListsOnlyTheFolderOfTheFileThatIsWanted(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.order()
	segment, id := s.flush(), s.catalog().SystemID
	const history = "00000002.history"
	must.Do(t, os.WriteFile(filepath.Join(s.file("repo1/archive/orders/*-1"), history), []byte("1\t0/9000000\tno reason\n"), 0o644))
	for file, want := range map[string]bool{segment: true, history: true, "000000010000000700000001": false, "00000003.history": false} {
		log, err := s.Log(t.Context(), id, file)
		must.Do(t, err)
		has, err := log.HasWAL(t.Context(), file)
		if must.Do(t, err); has != want || log.archive.has(segment) != (file == segment) {
			t.Errorf("the listing for %s is %v", file, log.archive.files)
		} else if has {
			must.Do(t, log.FetchWAL(t.Context(), file, io.Discard))
		}
	}
}
