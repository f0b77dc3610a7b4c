package xlog

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { pgtest.RunAsOwner(m) }

// atSegmentEnd calls a function when at most 16 bytes are left of a segment of 1 MB.
func atSegmentEnd(call string) string {
	return `do $$ declare room int; begin loop
		room := 1048576 - (pg_current_wal_insert_lsn() - '0/0') % 1048576;
		exit when room <= 16;
		perform pg_logical_emit_message(false, '', repeat('x', case when room > 9000 then 4000 when room > 250 then 100 else room - 60 end));
	end loop; perform ` + call + `; end $$`
}

// write returns the log of a stopped server that has written records of every shape, from an offset on.
func write(t *testing.T) (log Log, from wal.LSN, system wal.SystemID) {
	s := pgtest.Start(t, "max_prepared_transactions = 2", "wal_level = logical")
	system = wal.SystemID(pgtest.Value[string](s, "select system_identifier::text from pg_control_system()"))
	s.SwitchWAL()
	from = must.Get(wal.ParseLSN(pgtest.Value[string](s, "select pg_current_wal_lsn()::text")))
	s.Exec("create table t (n int primary key, pad text)",
		"insert into t select n, repeat('x', 200) from generate_series(1, 500) n",
		"checkpoint", "update t set pad = 'y' where n % 50 = 0",
		"checkpoint", "set wal_compression = pglz; delete from t where n % 70 = 0", "vacuum t",
		"begin; savepoint a; insert into t values (1001); savepoint b; insert into t values (1002); rollback to b; "+
			"savepoint c; insert into t values (1003); commit",
		"begin; insert into t values (1004); rollback",
		"begin; create table u (n int); savepoint a; insert into t values (1005); drop table u; prepare transaction 'kept'",
		"begin; insert into t values (1006); prepare transaction 'undone'",
		"commit prepared 'kept'", "rollback prepared 'undone'",
		"create tablespace space location '"+pgtest.TempDir(t)+"'",
		"select pg_logical_emit_message(true, '', repeat('x', 2500000))",
		atSegmentEnd("pg_create_restore_point('across')"), "select pg_create_restore_point('within')",
		atSegmentEnd("pg_switch_wal()"), "truncate t", "select pg_switch_wal()")
	s.Stop()
	return must.Get(Open(filepath.Join(s.DataDir, "pg_wal"), wal.Lineage{{Timeline: 1}})), from, system
}

var (
	dumpedRecord = regexp.MustCompile(`^rmgr: (\w+) +len \(rec/tot\): +\d+/ *(\d+), tx: +(\d+), lsn: (\S+), prev \S+, desc: (\w*)(.*)`)
	dumpedBlock  = regexp.MustCompile(`blkref #\d+: rel \S+ (fork \w+ )?blk \d+( FPW)?`)
	dumpedEnding = regexp.MustCompile(`^ (?:(\d+): )?(\S+ \S+) UTC(?:.*; subxacts:([ \d]+))?`)
	dumpedKinds  = map[string]Kind{
		"XLOG SWITCH": Switch, "XLOG RESTORE_POINT": RestorePoint, "Tablespace CREATE": CreateTablespace, "Transaction PREPARE": Prepare,
		"Transaction COMMIT": Commit, "Transaction COMMIT_PREPARED": Commit, "Transaction ABORT": Abort, "Transaction ABORT_PREPARED": Abort,
	}
)

// dumped has pg_waldump describe the records in the words of [describe].
func dumped(t *testing.T, log Log, from, to wal.LSN) (records []string) {
	for line := range strings.Lines(pgtest.Run(t, "/usr/bin/env", "TZ=UTC", filepath.Join(pgtest.BinDir(t), "pg_waldump"),
		"-p", log.Dir, "-s", from.String(), "-e", to.String())) {
		m := dumpedRecord.FindStringSubmatch(line)
		if m == nil {
			continue
		}
		kind, start := dumpedKinds[m[1]+" "+m[5]], must.Get(wal.ParseLSN(m[4]))
		text := fmt.Sprintf("%s length %s xid %s kind %d %v", start, m[2], m[3], kind, dumpedBlock.FindAllString(line, -1))
		switch kind {
		case Commit, Abort:
			e := dumpedEnding.FindStringSubmatch(m[6])
			text += fmt.Sprintf(" ends %s %v at %s, prepared %t", cmp.Or(e[1], m[3]), strings.Fields(e[3]), e[2], e[1] != "")
		case RestorePoint:
			text += m[6]
		}
		records = append(records, text)
	}
	return records
}

func describe(r Record) string {
	var blocks []string
	for _, b := range r.Blocks() {
		fork := map[int]string{1: "fork fsm ", 2: "fork vm ", 3: "fork init "}[b.Fork]
		blocks = append(blocks, fmt.Sprintf("blkref #%d: rel %d/%d/%d %sblk %d%s",
			b.ID, b.File.Tablespace, b.File.Database, b.File.Number, fork, b.Number, map[bool]string{true: " FPW"}[b.HasImage]))
	}
	text := fmt.Sprintf("%s length %d xid %d kind %d %v", r.Start, r.length, r.XID(), r.Kind(), blocks)
	if e, ok := r.Ending(); ok {
		text += fmt.Sprintf(" ends %d %v at %s, prepared %t", e.XID, e.Subtransactions, e.Time.Format("2006-01-02 15:04:05.000000"), e.Prepared)
	} else if name, ok := r.PointName(); ok {
		text += " " + name
	}
	return text
}

func TestRecordsAreThoseOfPgWaldump(t *testing.T) {
	t.Run("installed", compareWithWaldump)
	t.Run("18", func(t *testing.T) {
		pgtest.Use18(t)
		compareWithWaldump(t)
	})
}

func compareWithWaldump(t *testing.T) {
	log, from, system := write(t)
	var got []string
	seen, segments := map[string]bool{}, map[string]Contents{}
	end := must.Get(log.Read(t.Context(), from, func(r Record) {
		got = append(got, describe(r))
		crossed := (log.Floor(r.End-1) - log.Floor(r.Start)) / log.SegmentSize
		ending, _ := r.Ending()
		for what, is := range map[string]bool{
			"a record that holds a whole segment": crossed > 1,
			"a switch within a segment":           r.Kind() == Switch && crossed == 0,
			"a switch across segments":            r.Kind() == Switch && crossed == 1,
			"a restore point across segments":     r.Kind() == RestorePoint && crossed == 1,
			"a commit with subtransactions":       !ending.Prepared && len(ending.Subtransactions) > 1,
			"a prepared one with subtransactions": ending.Prepared && len(ending.Subtransactions) > 0,
			"a record with two blocks":            len(r.Blocks()) > 1,
		} {
			seen[what] = seen[what] || is
		}
		contents := segments[log.Name(r.End-1)]
		if contents.note(r); crossed == 0 {
			contents.LastRecord = r.Start
		}
		segments[log.Name(r.End-1)] = contents
	}))
	for what, found := range seen {
		if !found {
			t.Errorf("the log lacks %s", what)
		}
	}
	want := dumped(t, log, from, end)
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("record %d is\n%s\nand pg_waldump has\n%s", i, got[i], want[i])
		}
	}
	// The log of a server that has shut down ends with a checkpoint.
	control, last := pgtest.Run(t, "pg_controldata", filepath.Dir(log.Dir)), got[len(got)-1]
	if len(got) != len(want) || !regexp.MustCompile(`checkpoint location: +`+strings.Fields(last)[0]+`\n`).MatchString(control) {
		t.Fatalf("%d records end with %s; pg_waldump has %d, and the control file:\n%s", len(got), last, len(want), control)
	}

	// Each segment alone gives the same targets, and only the last is unfinished.
	for at := log.Floor(from); at < end; at += log.SegmentSize {
		name := log.Name(at)
		data := must.Get(os.ReadFile(filepath.Join(log.Dir, name)))
		scanner := must.Get(NewScanner(bytes.NewReader(data), int64(len(data)), name, system))
		for part := range slices.Chunk(data, 64<<10) {
			scanner.Feed(part)
		}
		contents, err := scanner.Finish(log.Dir)
		slices.SortFunc(contents.Points, func(a, b Point) int { return cmp.Compare(a.LSN, b.LSN) })
		if (err != nil) != (at == log.Floor(end)) || fmt.Sprint(contents) != fmt.Sprint(segments[name]) {
			t.Errorf("%s holds %v (%v), want %v", name, contents, err, segments[name])
		}
	}
}
