package restore

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

// fillSegment writes WAL until at most the given bytes of a segment are left.
func (s *site) fillSegment(left backup.LSN) {
	const segment = 1 << 20
	s.server.Exec(fmt.Sprintf(`do $$ declare rest numeric; begin loop
		rest := %d - (pg_current_wal_insert_lsn() - '0/0') %% %[1]d - %d;
		exit when rest <= 0;
		perform pg_logical_emit_message(false, 'p', repeat('x', greatest(0, least(rest - 100, 4000))::int));
	end loop; end $$`, segment, left))
}

func TestRecordsThatSpanSegments(t *testing.T) {
	t.Parallel()
	s := newSite(t, pgtest.StartSmall(t))
	s.backUp(backup.TakeOptions{})
	live := filepath.Join(pgtest.TempDir(t), strings.Repeat(strings.Repeat("d", 200)+"/", 4))
	pgtest.Run(t, "/bin/mkdir", "-p", live)
	// The first one also takes the full-page images, so the second's record, of more
	// than 800 bytes, begins in what is left of the segment.
	s.server.Exec("create tablespace space location '"+live+"'", "drop tablespace space")
	s.fillSegment(750)
	s.server.Exec("create tablespace space location '"+live+"'", "create table t tablespace space as select 1 as n")
	s.order()
	s.fillSegment(4000)
	inLong := s.lsn()
	s.server.Exec("select pg_logical_emit_message(false, 'p', repeat('x', 2500000))", "update t set n = 2", "checkpoint")
	s.order()
	s.flush()
	before := fingerprint(t, live)
	parallel(t, "stop", map[string]func(*testing.T){
		"before a long one": func(t *testing.T) {
			restoreAndStart(t, s.source(), newDir(t), options(backup.Target{LSN: inLong})).require("select n from t", "1")
		},
		"after a long one": func(t *testing.T) {
			clone := restoreAndStart(t, s.source(), newDir(t), options(backup.Target{LSN: inLong + 8}))
			if clone.require("select n from t", "1"); clone.End.LSN < inLong+2500000 {
				t.Errorf("ended at %s", clone.End)
			}
			if entries, _ := os.ReadDir(filepath.Join(clone.dir, "pg_tblspc")); len(entries) != 1 || !entries[0].IsDir() {
				t.Errorf("its tablespaces are %v", entries)
			}
		},
	})
	if fingerprint(t, live) != before {
		t.Error("the live tablespace has changed")
	}
}
