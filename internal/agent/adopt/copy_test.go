package adopt

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

func TestEverySegmentOfACopysTimelineOutlastsItsCheckpoints(t *testing.T) {
	server := pgtest.Start(t).Standby()
	server.Exec("select pg_promote()")
	segments := server.SwitchWAL()
	fork := segments[len(segments)-1]
	want, err := os.ReadFile(fork)
	server.Stop()
	node := Node{Instance: postgres.Instance{BinDir: pgtest.BinDir(t), DataDir: server.DataDir}}
	node.Slots = []string{"failoverd__a", "failoverd__b"}
	must.Do(t, err, node.HoldWAL(t.Context()), node.HoldWAL(t.Context()))

	server.Start("-c wal_keep_size=0")
	next := pgtest.Value[string](server, "select pg_walfile_name(pg_current_wal_insert_lsn())")
	for range 3 {
		server.SwitchWAL()
		server.Exec("checkpoint")
	}
	_, err = os.Stat(node.WALFile(next))
	must.Do(t, err)
	for _, slot := range node.Slots {
		if got, err := os.ReadFile(filepath.Join(node.ForkDir(slot), filepath.Base(fork))); !bytes.Equal(got, want) {
			t.Errorf("%s lacks the segment of the fork: %v", slot, err)
		}
	}
}
