package logs

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheCopyOfTheLogsHasEventsAndNothingOfTheUsers(t *testing.T) {
	dir := t.TempDir()
	handler, keep := NewRecent(dir)
	log := slog.New(handler).With("agent", "db1")
	log.Warn("cannot archive WAL", "repository", "main", "error", errors.New("put: https://planted@host: connection refused"),
		"output", "planted", "tries", 3)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	keep(ended)
	if err := os.WriteFile(filepath.Join(dir, PostgresFile), []byte(`2026-03-14 15:09:26.123 UTC [7] planted@planted LOG:  redo done at 0/30000F8 system usage
2026-03-14 15:09:27.000 UTC [8] LOG:  statement: select 'planted
	FATAL:  planted
2026-03-14 15:09:28.000 UTC [8] ERROR:  invalid input syntax for type integer: "planted"
2026-03-14 15:09:28.000 UTC [8] DETAIL:  Key (card)=(planted) already exists. LOG:  redo done at 1/1
2026-03-14 15:09:29.000 UTC [9] PANIC:  could not write to file "planted": No space left on device
`), 0o600); err != nil {
		t.Fatal(err)
	}
	got := Read(dir)
	const daemon = `WARN cannot archive WAL agent="db1" repository="main" error="put [removed; connection refused]" output="[removed]" tries="3"` + "\n"
	if !strings.HasSuffix(got.Daemon, daemon) {
		t.Errorf("the daemon's log is:\n%s", got.Daemon)
	}
	if got.Postgres != `2026-03-14 15:09:26.123 UTC LOG: redo done at 0/30000F8 [removed]
2026-03-14 15:09:28.000 UTC ERROR: [removed]
2026-03-14 15:09:29.000 UTC PANIC: could not write to file [removed; No space left on device]
` {
		t.Errorf("PostgreSQL's is:\n%s", got.Postgres)
	}
}
