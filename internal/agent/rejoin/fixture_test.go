package rejoin

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/agent/rejoin/loss"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { pgtest.RunAsOwner(m) }

// pair is a primary, old, whose standby, next, takes over from it.
type pair struct {
	Node
	t         *testing.T
	old, next *pgtest.Server
}

func newPair(t *testing.T, settings ...string) *pair {
	t.Helper()
	p := &pair{t: t, old: pgtest.Start(t, append(settings, "max_prepared_transactions = 4")...)}
	dir := pgtest.TempDir(t)
	p.Node = Node{
		Name: "old", ProgressFile: filepath.Join(dir, "rejoin.json"), Losses: loss.Store(filepath.Join(dir, "lost")),
		Instance: postgres.Instance{BinDir: pgtest.BinDir(t), DataDir: p.old.DataDir, SocketDir: p.old.SocketDir, Address: "127.0.0.1:5432"},
		SystemID: pgtest.Value[wal.SystemID](p.old, "select system_identifier::text from pg_control_system()"),
		Doing:    func(what string) { t.Log(what) },
	}
	session, err := admin.Connect(t.Context(), p.Instance)
	must.Do(t, err)
	defer session.Close()
	_, err = session.Heartbeat(t.Context(), 1, time.Now())
	must.Do(t, err)
	p.next = p.old.Standby()
	p.Primary = p.next.DSN("postgres") + " user=" + model.ReplicatorRole
	return p
}

// fork promotes the standby once it has all that is written.
func (p *pair) fork() {
	p.t.Helper()
	p.old.Exec("select pg_current_xact_id()")
	p.next.Await("select pg_last_wal_replay_lsn() >= $1::text::pg_lsn", pgtest.Value[string](p.old, "select pg_current_wal_flush_lsn()::text"))
	p.promote()
}

func (p *pair) promote() {
	p.t.Helper()
	p.next.Exec("select pg_promote()", "create table since_the_fork as select 1")
	var err error
	p.Lineage, err = postgres.Instance{DataDir: p.next.DataDir}.Lineage(2)
	must.Do(p.t, err)
}

// session opens one on the old primary, which may stay in a transaction.
func (p *pair) session(database string) func(statements ...string) {
	conn, err := pgx.Connect(p.t.Context(), p.old.DSN("'"+database+"'"))
	must.Do(p.t, err)
	p.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return func(statements ...string) {
		p.t.Helper()
		for _, statement := range statements {
			_, err := conn.Exec(p.t.Context(), statement)
			must.Do(p.t, err)
		}
	}
}

// settle takes steps until the node has rejoined or must wait.
func (p *pair) settle() (Outcome, api.Loss) {
	p.t.Helper()
	for range 3 {
		outcome, err := p.Step(p.t.Context())
		must.Do(p.t, err)
		if outcome.Loss == nil {
			return outcome, api.Loss{}
		}
		if outcome.Follows || outcome.Empty || outcome.Waiting != "" {
			report, _, err := p.Losses.Report(outcome.Loss.Fork)
			must.Do(p.t, err)
			return outcome, report
		}
	}
	p.t.Fatal("the rejoin does not end")
	return Outcome{}, api.Loss{}
}

// follow starts the old primary as a standby, and waits for it to stream on the new timeline.
func (p *pair) follow() {
	p.t.Helper()
	waiting, err := p.Finish(p.t.Context())
	must.Do(p.t, err, p.Instance.SetLatch())
	must.Equal(p.t, "what it waits for", waiting, "")
	p.old.Configure(fmt.Sprintf("primary_conninfo = '%s'", p.Primary))
	p.old.Start()
	p.next.Exec("create table after_the_rejoin ()")
	p.old.Await("select to_regclass('after_the_rejoin') is not null")
}

func readLines[T any](t *testing.T, report api.Loss, name string) (all []T) {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(report.Dir, name))
	must.Do(t, err)
	for line := range bytes.Lines(content) {
		var value T
		must.Do(t, json.Unmarshal(line, &value))
		all = append(all, value)
	}
	return all
}

// recycle removes all of a server's log but the last segments.
func recycle(s *pgtest.Server) {
	s.Exec("alter system set wal_keep_size = 0", "select pg_reload_conf()")
	first := pgtest.Value[string](s, "select pg_walfile_name(pg_current_wal_lsn())")
	for range 100 {
		s.SwitchWAL()
		if s.Exec("checkpoint"); pgtest.Value[bool](s, "select count(*) = 0 from pg_ls_waldir() where name = $1", first) {
			return
		}
	}
}
