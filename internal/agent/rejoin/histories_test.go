package rejoin

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

func TestPlainPostgreSQLRestoresAcrossSkippedTimelines(t *testing.T) {
	archive := pgtest.TempDir(t)
	first := pgtest.Start(t, "archive_mode = on", fmt.Sprintf("archive_command = 'test ! -f %[1]s/%%f && cp %%p %[1]s/%%f'", archive))
	first.Exec("create table seats as select 1 as id")
	second, plain := first.Standby(), first.Standby()
	plain.Stop()
	first.Stop()
	// A promotion that came to nothing has left a file which the command will not overwrite.
	const taken = "1\t0/FF000000\tno recovery target specified\n"
	must.Do(t, os.WriteFile(filepath.Join(archive, "00000003.history"), []byte(taken), 0o600))
	instance := postgres.Instance{DataDir: second.DataDir, SocketDir: second.SocketDir, Address: "127.0.0.1:5432"}
	must.Do(t, instance.ReserveTimeline(1, 6))
	second.Exec("select pg_promote()", "insert into seats select generate_series(2, 100)")

	session, err := admin.Connect(t.Context(), instance)
	must.Do(t, err)
	defer session.Close()
	lineage, err := instance.Lineage(6)
	must.Do(t, err)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		must.Do(t, instance.OfferHistories(t.Context(), session, lineage))
		second.SwitchWAL()
		done, _ := filepath.Glob(instance.WALFile("archive_status/*.history.done"))
		if len(done) == 5 {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("only these are done: %s", done)
		}
	}
	segments := second.SwitchWAL()
	second.Await("select last_archived_wal >= $1 from pg_stat_archiver", filepath.Base(segments[len(segments)-1]))
	kept, err := os.ReadFile(filepath.Join(archive, "00000003.history"))
	must.Do(t, err, os.Rename(filepath.Join(plain.DataDir, "standby.signal"), filepath.Join(plain.DataDir, "recovery.signal")))
	must.Equal(t, "the file that was there", string(kept), taken)
	plain.Configure(fmt.Sprintf("restore_command = 'cp %s/%%f %%p'", archive), "archive_mode = off")
	plain.Start()
	plain.Await("select not pg_is_in_recovery()")
	must.Equal(t, "the rows", pgtest.Value[int](plain, "select count(*) from seats"), 100)
}
