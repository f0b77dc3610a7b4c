package sessionfacts

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

const (
	epoch    = 2
	system   = "7000"
	password = "right"
	// later stands for the error "unavailable".
	later api.CommitOutcome = "later"
)

func factsOf(t *testing.T, s *pgtest.Server) *Facts {
	assignments := new(watch.Value[model.Assignment])
	assignments.Set(model.Assignment{Epoch: epoch, Holder: "db1", SystemID: system, Writing: true})
	f := New(World{
		Instance: func() postgres.Instance {
			address := model.Address(fmt.Sprint("localhost:", pgtest.Port))
			return postgres.Instance{DataDir: s.DataDir, SocketDir: s.SocketDir, Address: address}
		},
		Assignments: assignments,
		Holds:       func(a model.Assignment) bool { return a.Holder == "db1" },
	})
	t.Cleanup(f.Close)
	return f
}

func start(t *testing.T, settings ...string) *pgtest.Server {
	s := pgtest.StartSmall(t, append(settings, "wal_retrieve_retry_interval = 50ms")...)
	s.Exec("create table seats (n int)")
	return s
}

// begin leaves a transaction open, and returns what a proxy knows as it sends the COMMIT.
func begin(t *testing.T, s *pgtest.Server, statements string) (*pgx.Conn, api.CommitQuestion) {
	t.Helper()
	conn := must.Get(s.Connect(t.Context()))
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	must.Get(conn.Exec(t.Context(), "begin; "+statements))
	q := api.CommitQuestion{
		Epoch: epoch, SystemID: system, PID: conn.PgConn().PID(), Secret: api.LoginSecret{Password: []byte(password)},
		Client: api.ProxyClient{User: []byte("postgres"), Database: []byte("postgres")},
	}
	var started time.Time
	var segment string
	must.Do(t, conn.QueryRow(t.Context(), `select coalesce(pg_current_xact_id_if_assigned()::text::bigint, 0), pg_postmaster_start_time(),
		pg_walfile_name(pg_current_wal_flush_lsn()), (pg_current_wal_flush_lsn() - '0/0')::bigint`,
	).Scan(&q.XID, &started, &segment, &q.Flushed.LSN))
	q.Started, q.Flushed.Timeline = started.UnixMicro(), wal.TimelineOf(segment)
	return conn, q
}

const (
	insert = "insert into seats values (1)"
	// unlogged takes an id and leaves no trace of it in the log.
	unlogged = "select pg_current_xact_id()"
)

func commit(t *testing.T, s *pgtest.Server, statements string) api.CommitQuestion {
	t.Helper()
	conn, q := begin(t, s, statements)
	must.Get(conn.Exec(t.Context(), "commit"))
	return q
}

// reuse commits another transaction with the id of a lost one.
func reuse(t *testing.T, s *pgtest.Server, lost api.CommitQuestion) api.CommitQuestion {
	t.Helper()
	q := commit(t, s, insert)
	must.Equal(t, "the id that was given out again", q.XID, lost.XID)
	return q
}

func expect(t *testing.T, f *Facts, what string, q api.CommitQuestion, want api.CommitOutcome) {
	t.Helper()
	answer, err := f.Commit(t.Context(), q, func(context.Context) (bool, error) { return string(q.Secret.Password) == password, nil })
	if model.CodeOf(err) == model.CodeUnavailable {
		answer.Outcome = later
	}
	if answer.Outcome != want {
		t.Errorf("%s: got %+v and the error %v, want %s", what, answer, err, want)
	}
}

func catchUp(primary, standby *pgtest.Server) {
	flushed := pgtest.Value[string](primary, "select pg_current_wal_flush_lsn()::text")
	standby.Await("select pg_last_wal_replay_lsn() >= $1::text::pg_lsn", flushed)
}

func cutOff(standby *pgtest.Server) {
	standby.Exec("alter system set primary_conninfo = ''", "select pg_reload_conf()")
	standby.Await("select not exists (select from pg_stat_wal_receiver)")
}

func TestCommitsAreToldApartAfterTwoPromotions(t *testing.T) {
	first := start(t)
	second := first.Standby()
	third := second.Standby()
	kept := commit(t, first, insert)
	open, early := begin(t, first, unlogged)
	catchUp(first, second)
	// The question's position is inside what the standby has, so only the log can tell.
	early.Flushed = kept.Flushed
	cutOff(second)
	must.Get(open.Exec(t.Context(), "commit"))
	late := commit(t, first, insert)
	first.Kill()
	f := factsOf(t, second)
	expect(t, f, "asked of a standby", kept, later)

	second.Exec("select pg_promote()")
	expect(t, f, "an id in the future", early, api.NotCommitted)
	keptOnSecond, alsoOnSecond := reuse(t, second, early), reuse(t, second, late)
	check := func() {
		t.Helper()
		for _, q := range []api.CommitQuestion{kept, keptOnSecond, alsoOnSecond} {
			expect(t, f, "a commit that reached the standby", q, api.Committed)
		}
		expect(t, f, "a lost commit, asked from before the fork", early, api.NotCommitted)
		expect(t, f, "a lost commit, asked from after the fork", late, api.NotCommitted)
	}
	check()

	catchUp(second, third)
	cutOff(third)
	lostOnSecond := commit(t, second, insert)
	lostOnSecond.Flushed = alsoOnSecond.Flushed
	second.Kill()
	third.Exec("select pg_promote()")
	reuse(t, third, lostOnSecond)
	f = factsOf(t, third)
	check()
	expect(t, f, "a commit lost in the second failover", lostOnSecond, api.NotCommitted)

	began := time.Now()
	var askers sync.WaitGroup
	for range 250 {
		askers.Go(func() { expect(t, f, "one of many", kept, api.Committed) })
		askers.Go(func() { expect(t, f, "one of many", early, api.NotCommitted) })
	}
	askers.Wait()
	t.Logf("500 questions at once took %s", time.Since(began))
}

func TestAnIDThatACrashGaveOutAgainIsNotTheLostCommit(t *testing.T) {
	s := start(t)
	f := factsOf(t, s)
	want := map[*api.CommitQuestion]api.CommitOutcome{}
	for _, crash := range []func(pid uint32){
		func(uint32) { s.Kill(); s.Start() },
		func(uint32) { s.Kill(); s.Start() },
		func(pid uint32) {
			// The server restarts itself, and keeps its start time.
			must.Do(t, syscall.Kill(int(pid), syscall.SIGKILL))
			must.Eventually(t, "the crash is seen", func() bool { return syscall.Kill(int(pid), 0) != nil })
			must.Eventually(t, "the server is back", func() bool {
				conn, err := s.Connect(t.Context())
				return err == nil && conn.Close(t.Context()) == nil
			})
		},
	} {
		s.Exec("checkpoint")
		kept := commit(t, s, insert)
		_, lost := begin(t, s, unlogged)
		crash(lost.PID)
		expect(t, f, "an id in the future", lost, api.NotCommitted)
		again := reuse(t, s, lost)
		want[&kept], want[&lost], want[&again] = api.Committed, api.NotCommitted, api.Committed
		for q, outcome := range want {
			expect(t, f, fmt.Sprintf("transaction %d after %s", q.XID, q.Flushed), *q, outcome)
		}
	}
	s.Stop()
	s.Start()
	for q, outcome := range want {
		expect(t, f, "after a clean restart", *q, outcome)
	}
}

func TestTheLogIsReadFromAnyPositionAndAGapIsUnknown(t *testing.T) {
	s := start(t)
	f := factsOf(t, s)
	q := commit(t, s, "select pg_logical_emit_message(true, 'long', repeat('x', 3 << 20))")
	q.Flushed.LSN -= q.Flushed.LSN % (1 << 20)
	s.Kill()
	s.Start()
	for _, offset := range []wal.LSN{0, 8, 8192, 8200} {
		inside := q
		inside.Flushed.LSN -= offset
		expect(t, f, fmt.Sprint("from ", inside.Flushed), inside, api.Committed)
	}
	q.Flushed.LSN -= 1 << 20
	must.Do(t, os.Remove(filepath.Join(s.DataDir, "pg_wal", wal.Lineage{{Timeline: 1}}.Segment(q.Flushed.LSN, 1<<20))))
	expect(t, f, "with a segment gone", q, api.CommitUnknown)
}

func TestOnlyItsOwnRoleEndsABackendThatIsStillInItsTransaction(t *testing.T) {
	s := start(t)
	f := factsOf(t, s)
	conn, q := begin(t, s, insert)
	var askers sync.WaitGroup
	for what, change := range map[string]func(*api.CommitQuestion){
		"another role":     func(q *api.CommitQuestion) { q.Client.User = []byte("guest") },
		"another backend":  func(q *api.CommitQuestion) { q.PID++ },
		"another id":       func(q *api.CommitQuestion) { q.XID++ },
		"a stale password": func(q *api.CommitQuestion) { q.Secret.Password = []byte("old") },
	} {
		other := q
		change(&other)
		askers.Go(func() { expect(t, f, what, other, later) })
	}
	askers.Wait()
	must.Do(t, conn.Ping(t.Context()))
	expect(t, f, "its own role", q, api.NotCommitted)
	must.Fail(t, conn.Ping(t.Context()))
}

func TestACommitCountsOnlyOnceItIsDurable(t *testing.T) {
	s := start(t)
	standby, f := s.Standby(), factsOf(t, s)
	durable := func() bool { return must.Get(f.Durable(t.Context(), api.DurableQuestion{Epoch: epoch})) }
	set := func(name, value string) {
		s.Exec(fmt.Sprintf("alter system set %s = '%s'", name, value), "select pg_reload_conf()")
		s.Await("select current_setting($1) = $2", name, value)
		s.Exec("checkpoint")
	}
	expect(t, f, "a commit that did not wait for the disk", commit(t, s, "set local synchronous_commit = off; "+insert), api.Committed)
	must.Equal(t, "durable with no standby awaited", durable(), true)

	standby.Stop()
	set("synchronous_standby_names", "walreceiver")
	conn, q := begin(t, s, insert)
	acknowledged := make(chan error)
	go func() { _, err := conn.Exec(t.Context(), "commit"); acknowledged <- err }()
	s.Await("select exists (select from pg_stat_activity where wait_event = 'SyncRep')")
	expect(t, f, "a commit that waits", q, later)
	must.Equal(t, "its rows that others see", pgtest.Value[int](s, "select count(*) from seats"), 1)
	s.Exec(fmt.Sprintf("select pg_cancel_backend(%d)", q.PID))
	must.Do(t, <-acknowledged)
	expect(t, f, "a commit whose wait was cancelled", q, later)
	must.Equal(t, "durable with the standby away", durable(), false)

	standby.Start()
	must.Eventually(t, "the log is durable", durable)
	expect(t, f, "a commit that the standby has", q, api.Committed)

	standby.Exec("select pg_wal_replay_pause()")
	standby.Await("select pg_get_wal_replay_pause_state() = 'paused'")
	q = commit(t, s, insert)
	expect(t, f, "a commit that is flushed there", q, api.Committed)
	set("synchronous_commit", "remote_apply")
	expect(t, f, "a commit that is not applied there", q, later)
	standby.Exec("select pg_wal_replay_resume()")
	must.Eventually(t, "the log is applied", durable)
	set("synchronous_standby_names", "any 2 (walreceiver, other)")
	must.Equal(t, "durable with one standby of two", durable(), false)
}

func TestWhatThePrimaryCannotKnowIsNotAnswered(t *testing.T) {
	s := start(t)
	f := factsOf(t, s)
	wrote, read := commit(t, s, insert), commit(t, s, "select")
	_, open := begin(t, s, insert)
	expect(t, f, "a transaction that only read", read, api.Committed)
	for what, change := range map[string]func(*api.CommitQuestion){
		"another system":    func(q *api.CommitQuestion) { q.SystemID = "1" },
		"a later timeline":  func(q *api.CommitQuestion) { q.Flushed.Timeline++ },
		"a position ahead":  func(q *api.CommitQuestion) { q.Flushed.LSN += 1 << 30 },
		"no position":       func(q *api.CommitQuestion) { q.Flushed = wal.Position{} },
		"a database absent": func(q *api.CommitQuestion) { q.XID, q.Client.Database = 0, []byte("gone") },
	} {
		q := wrote
		change(&q)
		expect(t, f, what, q, api.CommitUnknown)
	}
	s.Exec("create foreign data wrapper elsewhere", "create server far foreign data wrapper elsewhere")
	expect(t, f, "no id, beside a foreign server", read, api.CommitUnknown)
	expect(t, f, "an abort, beside a foreign server", open, api.CommitUnknown)
	expect(t, f, "a commit, beside a foreign server", wrote, api.Committed)

	writing := f.world.Assignments.Get()
	for what, change := range map[string]func(*model.Assignment){
		"before the first write": func(a *model.Assignment) { a.Writing = false },
		"in a later epoch":       func(a *model.Assignment) { a.Epoch++ },
		"under another holder":   func(a *model.Assignment) { a.Holder = "db2" },
	} {
		a := writing
		change(&a)
		f.world.Assignments.Set(a)
		expect(t, f, what, wrote, later)
	}
}
