package restore

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/seal"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

func testOptions(t *testing.T, target backup.Target, checks ...Check) VerifyOptions {
	return VerifyOptions{Options: options(target), ScratchDir: pgtest.TempDir(t), Name: "orders", Checks: checks, LogDir: t.TempDir()}
}

// verify requires that the test leaves nothing, except the logs of a failure.
func verify(t *testing.T, source backup.Source, o VerifyOptions) (Report, error) {
	t.Helper()
	report, err := Verify(t.Context(), source, o)
	requireAbsent(t, filepath.Join(o.ScratchDir, scratchPrefix+o.Name))
	if logs, _ := os.ReadFile(report.Logs); err != nil && !strings.Contains(string(logs), err.Error()) {
		t.Errorf("the logs in %q do not name the cause, %v", report.Logs, err)
	}
	return report, err
}

func TestVerify(t *testing.T) {
	t.Parallel()
	const slack = time.Second
	s := newSite(t, pgtest.StartSmall(t, "max_prepared_transactions = 1"))
	s.server.Exec("create table untouched as select 1 as n")
	s.server.Exec("create extension postgres_fdw",
		"create server live foreign data wrapper postgres_fdw options (host '"+s.server.SocketDir+"')",
		"create user mapping for public server live options (user 'postgres', password_required 'false')",
		"create foreign table remote (n int) server live options (table_name 'untouched')")
	untouched := pgtest.Value[string](s.server, "select pg_relation_filepath('untouched')")
	s.backUp(backup.TakeOptions{})
	s.server.Exec("begin; lock untouched; prepare transaction 'stuck'")
	middle := s.segment()
	s.flush()
	moment := s.order()
	time.Sleep(slack + 100*time.Millisecond)
	outage := s.now()
	s.server.Exec("insert into orders values (0)")
	time.Sleep(slack + 100*time.Millisecond)
	s.server.Exec("insert into orders values (-1)", "insert into orders values (-2)")
	s.flush()
	unarchived := s.beat()
	at := backup.Target{Time: moment}

	parallel(t, "with", map[string]func(*testing.T){
		"sound data, a long path and a rate limit": func(t *testing.T) {
			o := testOptions(t, at, Check{Name: "one order", SQL: "select count(*) = 1 from orders;"})
			o.Name, o.RateLimit = strings.Repeat("long", 30), 50<<20
			var phases []string
			o.Progress = func(phase string, _, _ int64) { phases = slices.Compact(append(phases, phase)) }
			report, err := verify(t, s.source(), o)
			must.Do(t, err)
			if len(report.Results) != 4 || report.Heartbeat.After(moment) || report.Heartbeat.IsZero() || report.Logs != "" ||
				!slices.Equal(phases, []string{Fetch, Replay, Start, Checks}) {
				t.Errorf("got %+v after %v", report, phases)
			}
			if least := time.Duration(report.Bytes) * time.Second / time.Duration(o.RateLimit); report.Fetch < least/2 {
				t.Errorf("fetched %d bytes in %s", report.Bytes, report.Fetch)
			}
		},
		"checks that fail": func(t *testing.T) {
			outside := filepath.Join(pgtest.TempDir(t), "file")
			causes := map[string]string{
				"select count(*) > 5 from orders": "returned false",
				"select null::boolean":            "returned null",
				"select true where false":         "no row",
				"values (true), (true)":           "more than one row",
				"select n = 1 from remote":        "foreign table is restricted",
				"select 1":                        "of type boolean",
				"select true; select true":        "multiple commands",
				"select pg_sleep(600) is null":    "statement timeout",
				"with gone as (delete from orders returning 1) select true": "read-only",
				"copy orders to '" + outside + "'":                          "pg_write_server_files",
			}
			o := testOptions(t, at)
			for sql := range causes {
				o.Checks = append(o.Checks, Check{Name: sql, SQL: sql})
				if strings.Contains(sql, "sleep") {
					o.Checks[len(o.Checks)-1].Timeout = 50 * time.Millisecond
				}
			}
			report, err := verify(t, s.source(), o)
			for _, result := range report.Results[3:] {
				if must.Fail(t, err, result.Name, result.Detail); result.Passed || !strings.Contains(result.Detail, causes[result.Name]) {
					t.Errorf("got %+v, want %q", result, causes[result.Name])
				}
			}
			requireAbsent(t, outside)
		},
		"an outage": func(t *testing.T) {
			o := testOptions(t, backup.Target{Time: outage})
			o.slack = slack
			report, err := verify(t, s.source(), o)
			if must.Do(t, err); !strings.Contains(report.Results[1].Detail, "outage") {
				t.Errorf("got %+v", report.Results[1])
			}
		},
		"commits but no heartbeat": func(t *testing.T) {
			o := testOptions(t, backup.Target{})
			o.slack = slack
			_, err := verify(t, s.source(), o)
			must.Fail(t, err, "heartbeat", "transactions committed until")
		},
		"an archive that has stopped": func(t *testing.T) {
			for _, source := range []backup.Source{s.source(), credulous{s.source()}} {
				_, err := verify(t, source, testOptions(t, backup.Target{Time: unarchived}))
				if must.Fail(t, err, "archiv"); !errors.Is(err, backup.ErrUnreachable) {
					t.Errorf("got %v", err)
				}
			}
		},
		"a wrong key": func(t *testing.T) {
			other := *s
			other.key, _ = seal.GenerateKey()
			if _, err := verify(t, other.source(), testOptions(t, at)); !errors.Is(err, backup.ErrWrongKey) {
				t.Errorf("got %v", err)
			}
		},
		"a flipped byte": func(t *testing.T) {
			other := s.twin(t)
			flip(t, other.largest("/data/"))
			report, err := verify(t, other.source(), testOptions(t, at))
			if !errors.Is(err, backup.ErrDamaged) || len(report.Results) != 1 || report.Results[0].Passed {
				t.Errorf("got %v and %+v", err, report.Results)
			}
		},
		"a flipped byte in the WAL": func(t *testing.T) {
			other := s.twin(t)
			flip(t, other.largest(middle))
			_, err := verify(t, other.source(), testOptions(t, at))
			must.Fail(t, err, middle, "damaged")
		},
		"a segment missing in the middle": func(t *testing.T) {
			other := s.twin(t)
			must.Do(t, os.Remove(other.largest(middle)))
			for _, target := range []backup.Target{at, {}} {
				o := testOptions(t, target)
				o.Planned = func(backup.Summary) { t.Error("the restore began") }
				_, err := verify(t, other.source(), o)
				must.Fail(t, err, middle, "missing")
			}
		},
		"a table that was corrupt when it was backed up": func(t *testing.T) {
			_, err := verify(t, altered{Source: s.source(), extracted: func(dir string) error {
				return os.WriteFile(filepath.Join(dir, untouched), bytes.Repeat([]byte{7}, 8192), 0o600)
			}}, testOptions(t, at))
			must.Fail(t, err, "amcheck", "untouched")
		},
		"a crash": func(t *testing.T) { sweepAfterCrash(t, s, at) },
	})
}
