//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

const whereAmI = "show cluster_name"

func TestProxyKeepsTheDoorAndCarriesSessionsWholeOrEndsThem(t *testing.T) {
	c := startWithProxy(t, lab.Options{}, "host all barred all reject", "hostssl all certified all cert", "host all old all md5")
	c.sql(lab.DB1, `create role barred login password 'x'; create role certified login; create role reader; grant reader to app;
		set password_encryption = md5; create role old login password 'x'; create sequence app.s; grant all on app.s to app;
		create function app.enter(t text) returns text language sql as $$ select set_config('app.hidden', t, false) $$;
		create function app.put(k text) returns text language sql as $$ select set_config('app.' || k, 'v', false) $$`)
	t.Run("the door", func(t *testing.T) { c.in(t).checkProxysDoor() })
	t.Run("the protocol", func(t *testing.T) { c.in(t).checkProxysProtocol() })

	rich := c.viaProxy(`set work_mem = '7MB'; set app.plain = 'one'; select enter('two')`, `insert into t values (1); prepare next(int) as select $1 + 1`)
	must.Do(t, rich.ExecParams(t.Context(), "select set_config($1, $2, false)", [][]byte{[]byte("app.bound"), []byte("three")}, nil, nil, nil).Read().Err)
	for _, name := range []string{"named", ""} {
		rich.value("set role reader")
		_, err := rich.Prepare(t.Context(), name, "select $1::int * 2", nil)
		must.Do(t, err)
	}
	withMD5, err := c.tryProxy(lab.ProxyPort, "user=old password=x")
	must.Do(t, err)
	withMD5.value("select 1")
	counter := c.viaProxy("select nextval('s')")
	ended := map[string]proxied{
		"temporary tables":   c.viaProxy("create temp table scratch ()"),
		"cursor WITH HOLD":   c.viaProxy("declare c cursor with hold for select 1"),
		"advisory lock":      c.viaProxy("select pg_advisory_lock(7)"),
		"notifications":      c.viaProxy("listen news"),
		"name was computed":  c.viaProxy("select put('x')"),
		"still in a transac": c.viaProxy("begin; insert into t values (2)"),
	}
	c.drctl("sessions", string(lab.Service), "--pid", strconv.Itoa(int(rich.PID()))).expect(exitDone, rich.Conn().LocalAddr().String())
	c.drctl("switchover", string(lab.Service), "--dry-run").expect(exitDone, "temporary tables", "advisory lock")

	c.drctl("switchover", string(lab.Service), "--yes").expect(exitDone, "carried", "6 ended")
	for _, name := range []string{"", "named"} {
		result := rich.ExecPrepared(t.Context(), name, [][]byte{[]byte("21")}, nil, nil).Read()
		must.Do(t, result.Err)
		equal(t, "the statement "+name, string(result.Rows[0][0]), "42")
	}
	const state = `select concat_ws(' ', current_setting('cluster_name'), current_user, current_setting('work_mem'),
		current_setting('app.' || 'plain'), current_setting('app.' || 'hidden'), current_setting('app.' || 'bound'))`
	equal(t, "the carried state", rich.value(state), "db2 reader 7MB one two three")
	equal(t, "the SQL statement", rich.value("execute next(1)"), "2")
	equal(t, "the MD5 session", withMD5.value(whereAmI), "db2")
	counter.fails("select currval('s')", "57P01", "sequences")
	for reason, session := range ended {
		session.fails("select 1", "57P01", reason)
	}

	c.awaitState(model.Protected)
	c.sql(lab.DB2, "alter role old password 'changed'")
	c.drctl("restart", string(lab.Service), "--yes").expect(exitDone, "carried")
	equal(t, "the state after a restart", rich.value(state), "db2 reader 7MB one two three")
	withMD5.fails("select 1", "57P01", "password")
	sleep := rich.later("select pg_sleep(60)")
	c.awaitSQL(lab.DB2, "select count(*) from pg_stat_activity where wait_event = 'PgSleep'", "1")
	must.Do(t, rich.CancelRequest(t.Context()))
	requireSQLState(t, "a cancel with the key from before the moves", <-sleep, "57014", "")
}

func (c cluster) checkProxysDoor() {
	for settings, want := range map[string][2]string{
		"password=wrong":         {"28P01", "password authentication failed"},
		"user=barred password=x": {"28000", "rejects"},
		"user=certified":         {"28000", ""},
		"user=failoverd_agent":   {"28000", ""},
		"dbname=missing":         {"3D000", "missing"},
	} {
		_, err := c.tryProxy(lab.ProxyPort, settings)
		requireSQLState(c.t, settings, err, want[0], want[1])
	}
	for _, settings := range []string{
		"sslmode=disable", "sslmode=require channel_binding=require", "sslmode=require sslnegotiation=direct", "max_protocol_version=3.2",
		"sslmode=verify-full sslrootcert=" + c.NodeDir("admin") + "/ca.crt",
	} {
		session, err := c.tryProxy(lab.ProxyPort, settings+" application_name=till")
		must.Do(c.t, err)
		equal(c.t, settings, session.value("show application_name"), "till")
		must.Do(c.t, session.Close(c.t.Context()))
	}
}

func (c cluster) checkProxysProtocol() {
	ctx, session := c.t.Context(), c.viaProxy("create temp table rows (n int)", "listen own")
	defer session.Close(ctx)
	_, err := session.CopyFrom(ctx, strings.NewReader(strings.Repeat("1\n", 100_000)), "copy rows from stdin")
	must.Do(c.t, err)
	var copied bytes.Buffer
	_, err = session.CopyTo(ctx, &copied, "copy rows to stdout")
	must.Do(c.t, err)
	equal(c.t, "bytes copied", copied.Len(), 200_000)
	large := strings.Repeat("x", 3<<20)
	result := session.ExecParams(ctx, "select $1::text", [][]byte{[]byte(large)}, nil, nil, nil).Read()
	must.Do(c.t, result.Err)
	equal(c.t, "a large row came back", string(result.Rows[0][0]) == large, true)

	session.value("begin")
	session.value("set transaction isolation level serializable")
	session.fails("insert into rows values (1 / 0)", "22012", "")
	equal(c.t, "the COMMIT of a failed transaction", session.value("commit"), "ROLLBACK")
	c.sql(lab.DB1, "notify own")
	must.Do(c.t, session.WaitForNotification(ctx))
}

func TestProxyTellsTheTruthAboutCommitsInFlight(t *testing.T) {
	needNamespaces(t)
	c := startWithProxy(t, lab.Options{Durability: model.Sync, Lease: 5 * time.Second})
	inserting := func(id int) proxied { return c.viaProxy("begin", fmt.Sprintf("insert into t values (%d)", id)) }
	const waiters = "select count(*) from pg_stat_activity where wait_event = 'SyncRep'"

	// A crash in place. The id of the transaction that is lost is given out again.
	crashed := inserting(1)
	must.Do(t, c.Freeze(lab.DB1.Part(lab.Postgres)))
	answer := crashed.later("commit")
	c.awaitBusy(crashed)
	must.Do(t, c.Kill(lab.DB1.Part(lab.Postgres)))
	requireSQLState(t, "a COMMIT that the crash lost", <-answer, "40000", "not committed")
	c.awaitState(model.Protected)

	cancelled, arrived, lost, idle, automatic := inserting(2), inserting(3), inserting(4), c.viaProxy("select 1"), c.viaProxy("select 1")
	must.Do(t, c.Freeze(lab.DB2.Part(lab.Postgres)))
	answer, arrival := cancelled.later("commit"), arrived.later("commit")
	c.awaitSQL(lab.DB1, waiters, "2")
	must.Do(t, cancelled.CancelRequest(t.Context()))
	requireSQLState(t, "a cancelled wait for the standby", <-answer, "08007", "standby")

	// The standby gets the commit that waits, but the primary never hears so.
	must.Do(t, c.Freeze(lab.DB1.Part(lab.Postgres)))
	answer, unknown := lost.later("commit"), automatic.later("insert into t values (5)")
	c.awaitBusy(lost)
	c.awaitBusy(automatic)
	must.Do(t, c.Thaw(lab.DB2.Part(lab.Postgres)))
	c.awaitSQL(lab.DB2, "select count(*) from app.t where id = 3", "1")
	c.killRegion(lab.Home)
	equal(t, "where a client that came meanwhile lands", c.viaProxy().value(whereAmI), "db2")
	must.Do(t, <-arrival)
	arrived.fails("select 1", "57P01", "")
	requireSQLState(t, "a COMMIT that was sent to a dead primary", <-answer, "40000", "not committed")
	requireSQLState(t, "a write with no transaction around it", <-unknown, "08007", "")
	idle.fails("select 1", "57P01", "db1")
	equal(t, "the rows", c.sql(lab.DB2, "select string_agg(id::text, ' ' order by id) from app.t"), "2 3")
}

// awaitBusy waits until the proxy has passed a session's request on.
func (c cluster) awaitBusy(session proxied) {
	c.await("the request to be sent", func(context.Context) error {
		out := c.drctl("sessions", string(lab.Service), "--pid", strconv.Itoa(int(session.PID()))).stdout
		return lab.Unless(strings.Contains(out, "busy"), out)
	})
}

func TestProxyAnswersACommitAfterTwoFailoversWithAsyncAndAReusedID(t *testing.T) {
	long(t)
	c := startWithProxy(t, lab.Options{Durability: model.Async, SecondStandby: true})
	c.applyEdited("    listen:\n", "    hold: 2m\n    listen:\n")
	c.awaitSQL(lab.DB2, "select count(*) from app.t", "0")
	c.awaitSQL(lab.DB3, "select count(*) from app.t", "0")
	senders := c.backend(lab.DB1, "select pid from pg_stat_replication where application_name = 'db2'")
	senders = append(senders, c.backend(lab.DB1, "select pid from pg_stat_replication where application_name = 'db3'")...)
	must.Do(t, senders.Signal(syscall.SIGSTOP))
	session := c.viaProxy("begin", "insert into t values (1)")
	xid := session.value("select pg_current_xact_id()")
	must.Do(t, c.Freeze(lab.DB1.Part(lab.Postgres)))
	answer := session.later("commit")
	c.awaitBusy(session)

	// The proxy sleeps through both failovers, while the id is given out again and committed.
	must.Do(t, c.Freeze(lab.Web.Part(lab.Proxy)))
	primary := lab.DB1
	for range 2 {
		lost := primary
		c.killHosts(lost)
		status := c.awaitService(lab.Service, "on another node", func(s summary.ServiceStatus) bool {
			return s.Primary != nil && s.Primary.Node != lost.Name && s.Run == 0
		})
		primary, _ = c.Member(status.Primary.Node)
		c.await("the id to be used again", func(ctx context.Context) error {
			passed, err := c.SQL(ctx, primary, "select pg_current_xact_id() > '"+xid+"'")
			return errors.Join(err, lab.Unless(passed == "t", "it has not come yet"))
		})
		if lost == lab.DB1 {
			c.awaitSQL(primary, "select count(*) from pg_stat_replication where replay_lsn = pg_current_wal_lsn()", "1")
		}
	}
	equal(t, "what PostgreSQL says of the id", c.sql(primary, "select pg_xact_status('"+xid+"')"), "committed")
	must.Do(t, c.Thaw(lab.Web.Part(lab.Proxy)))
	requireSQLState(t, "the COMMIT", <-answer, "40000", "not committed")
	equal(t, "its row", c.sql(primary, "select count(*) from app.t"), "0")
}

func TestProxyServesReadsAndNeedsNoServer(t *testing.T) {
	c := startWithProxy(t, lab.Options{})
	c.awaitSQL(lab.DB2, "select count(*) from pg_roles where rolname = 'app'", "1")
	var reader proxied
	c.await("reads to go to the standby", func(ctx context.Context) (err error) {
		if reader, err = c.tryProxy(lab.ReplicaPort, "default_transaction_read_only=off"); err != nil || reader.value(whereAmI) == "db2" {
			return err
		}
		return fmt.Errorf("they go to the primary; closing: %w", reader.Close(ctx))
	})
	reader.value("set app.tenant = 7")
	c.drctl("switchover", string(lab.Service), "--yes").expect(exitDone)
	reader.fails("insert into t values (1)", "25006", "read-only")
	reader.fails("begin read write", "25006", "read-write")
	reader.fails("set default_transaction_read_only = off", "25006", "read-write")
	c.await("the session to go back to a standby", func(context.Context) error { return lab.Unless(reader.value(whereAmI) == "db1", "it has not") })
	equal(t, "its setting", reader.value("show app.tenant"), "7")

	writer := c.viaProxy("begin", "insert into t values (1)")
	c.killHosts(c.Of(lab.Server)...)
	equal(t, "a commit with no server", writer.value("commit"), "COMMIT")
	c.killHosts(lab.Web)
	must.Do(t, c.Start(lab.Web))
	c.await("the proxy to listen", func(context.Context) (err error) {
		writer, err = c.tryProxy(lab.ProxyPort, "")
		return err
	})
	equal(t, "the primary after the proxy's restart", writer.value(whereAmI), "db2")
}
