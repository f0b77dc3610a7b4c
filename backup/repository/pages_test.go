package repository_test

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/basebackup"
	"github.com/failoverd/failoverd/backup/repository"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

func TestBackupNamesAPageThatFailsItsChecksum(t *testing.T) {
	t.Parallel()
	d := adopt(t, pgtest.StartSmall(t))
	d.Exec("CREATE TABLE events AS SELECT generate_series(1, 1000)", "VACUUM FREEZE events", "CHECKPOINT")
	name := pgtest.Value[string](d.Server, "SELECT pg_relation_filepath('events')")
	path := filepath.Join(d.DataDir, name)
	intact := readFile(t, path)
	write := func(at int64, data []byte) {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		must.Do(t, err)
		_, err = file.WriteAt(data, at)
		must.Do(t, errors.Join(err, file.Close()))
	}
	// The second gives the page an LSN that is later than the backup, and the third makes it look new.
	for at, data := range map[int64][]byte{5000: []byte("fourteen bytes"), 0: []byte("fourteen bytes"), 14: {0, 0}} {
		write(2*8192+at, data)
		r := d.repo("main")
		_, err := basebackup.Take(t.Context(), d.source(), []*repository.Archive{r.Archive}, backup.TakeOptions{})
		must.FailAs(t, err, backup.ErrBadPage, "block 2 of the file "+name)
		must.Equal(t, "backups", len(r.catalog().Backups), 0)
		write(0, intact)
	}
	write(int64(len(intact)), make([]byte, 8192+100))
	take(t, d.source(), d.repo("main"), backup.TakeOptions{})
}

func TestBackupOfAServerThatStopsIsInterrupted(t *testing.T) {
	t.Parallel()
	d := adopt(t, pgtest.StartSmall(t))
	var once sync.Once
	_, err := basebackup.Take(t.Context(), d.source(), []*repository.Archive{d.repo("main").Archive},
		backup.TakeOptions{Progress: func(_, _ int64) { once.Do(d.Stop) }})
	must.FailAs(t, err, backup.ErrInterrupted, "")
}
