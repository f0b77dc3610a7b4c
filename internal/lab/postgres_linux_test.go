package lab

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/lab/ledger"
	"github.com/failoverd/failoverd/internal/lab/proc"
	"github.com/failoverd/failoverd/internal/lab/tickets"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// startUnfenced starts a primary by hand, which nothing will ever fence.
func startUnfenced(t *testing.T, l *Lab, node Member) {
	t.Helper()
	data, sockets := l.DataDir(node), filepath.Join(l.NodeDir(node.Name), "run")
	must.Do(t, os.MkdirAll(sockets, 0o700))
	must.Do(t, l.HandOver(sockets))
	_, err := l.RunPostgresTool(t.Context(), node, "initdb", "--no-sync", "--auth=trust", "--username=postgres", data)
	must.Do(t, err)
	must.Do(t, os.WriteFile(filepath.Join(data, "pg_hba.conf"),
		fmt.Appendf(nil, "local all all trust\nhost all tickets %s trust\n", l.Network.Sources()), 0o600))
	_, err = l.RunPostgresTool(t.Context(), node, "pg_ctl", "start", "--pgdata", data, "--log", filepath.Join(data, "log"),
		"--options", fmt.Sprintf("-h %s -p %d -k %s -c dynamic_shared_memory_type=mmap", l.IP(node), PostgresPort, sockets))
	must.Do(t, err)
	_, err = l.SQL(t.Context(), node, tickets.Schema)
	must.Do(t, err)
}

func TestLedgerCatchesTwoPrimariesAndDownLeavesNothingOfThem(t *testing.T) {
	l := idleLab(t)
	startUnfenced(t, l, DB1)
	startUnfenced(t, l, DB2)
	book := ledger.New()
	awaitCommit := func(node Member) {
		since := time.Now()
		must.Do(t, Await(t.Context(), 30*time.Second, "a commit", func(context.Context) error {
			return Unless(len(book.Entries().Acknowledged().On(node.Name).Since(since)) > 0, "there is none")
		}))
	}

	defer l.PinnedWriter(DB1).Start(book)()
	awaitCommit(DB1)
	fault := time.Now()
	defer l.PinnedWriter(DB2).Start(book)()
	awaitCommit(DB2)
	awaitCommit(DB1)
	must.Do(t, l.Freeze(Parts(DB1)...))
	awaitCommit(DB2)

	entries := book.Entries()
	rows, err := l.Rows(t.Context(), DB2)
	must.Do(t, err)
	verdict, err := entries.Judge(fault, rows)
	must.Do(t, err)
	if verdict.Overlap <= 0 || len(verdict.Lost) != len(entries.Acknowledged().On(DB1.Name)) {
		t.Errorf("the verdict is %+v, want an overlap and the loss of all that db1 took", verdict)
	}

	processes, err := l.Processes(DB1.Part(Postgres), DB2.Part(Postgres))
	must.Do(t, err)
	must.Do(t, l.Down())
	if left := processes.Where(proc.Process.Alive); len(left) > 0 || len(processes) < 4 {
		t.Errorf("of the processes %v, %v are left", processes, left)
	}
	segments, err := os.ReadFile("/proc/sysvipc/shm")
	must.Do(t, err)
	for line := range strings.Lines(string(segments)) {
		const creator = 4
		if pid, err := strconv.Atoi(strings.Fields(line)[creator]); err == nil && processes.Has(pid) {
			t.Errorf("shared memory is left: %s", line)
		}
	}
}
