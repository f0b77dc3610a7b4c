//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/proc"
	"github.com/failoverd/failoverd/internal/lab/tickets"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

func (c cluster) proxyProcesses() proc.Table {
	c.t.Helper()
	processes, err := c.Processes(lab.Web.Part(lab.Proxy))
	must.Do(c.t, err)
	return processes
}

func TestProxyIsUpgradedUnderASessionAndKeepsItsLimits(t *testing.T) {
	long(t)
	needNamespaces(t)
	c := startWithProxy(t, lab.Options{Mode: model.Manual})
	old, open := c.proxyProcesses()[0], c.viaProxy("begin", "insert into t values (1)")
	must.Do(t, old.Signal(syscall.SIGHUP))
	c.awaitLog(lab.Web, "takes no more clients")
	fresh := c.viaProxy("select 1")
	sleep := open.later("savepoint s; select pg_sleep(60)")
	c.awaitSQL(lab.DB1, "select count(*) from pg_stat_activity where wait_event = 'PgSleep'", "1")
	must.Do(t, open.CancelRequest(t.Context()))
	requireSQLState(t, "a cancel that reaches the successor", <-sleep, "57014", "")
	equal(t, "the old process's transaction", open.value("rollback to s; commit"), "COMMIT")
	must.Do(t, open.Close(t.Context()))
	c.await("the old process to end", func(context.Context) error { return lab.Unless(!old.Alive(), "it runs") })

	c.requireFlatMemoryUnderALargeRow()

	c.applyEdited("    listen:\n", "    hold: 4s\n    max_sessions: 2\n    listen:\n")
	c.await("the limit to hold", func(context.Context) error {
		_, err := c.tryProxy(lab.ProxyPort, "")
		return lab.Unless(err != nil && strings.Contains(err.Error(), "53300"), fmt.Sprint(err))
	})
	c.applyEdited("max_sessions: 2", "max_sessions: 100")

	// In manual mode nothing revokes the epoch, so only the proxy can notice.
	c.killRegion(lab.Home)
	fresh.fails("select 1", "57P01", "has not answered")
	_, err := c.tryProxy(lab.ProxyPort, "sslmode=disable")
	requireSQLState(t, "a client that finds no primary", err, "57P03", "manual")
}

// requireFlatMemoryUnderALargeRow reads a row of 500 MB, far more than the proxy may grow by.
func (c cluster) requireFlatMemoryUnderALargeRow() {
	const size, allowed = 500 << 20, 20 << 20
	session, proxy := c.viaProxy(), c.proxyProcesses()[0]
	before := must.Get(proxy.Resident())
	query, err := (&pgproto3.Query{String: fmt.Sprintf("select repeat('x', %d)", size)}).Encode(nil)
	must.Do(c.t, err)
	_, err = session.Conn().Write(query)
	must.Do(c.t, err)
	most, buffer := before, make([]byte, 1<<20)
	for got := 0; got < size; {
		n, err := session.Conn().Read(buffer)
		if must.Do(c.t, err); (got+n)>>24 != got>>24 {
			most = max(most, must.Get(proxy.Resident()))
		}
		got += n
	}
	must.Do(c.t, session.Conn().Close(), lab.Unless(most-before < allowed, fmt.Sprintf("the proxy grew from %d to %d bytes", before, most)))
}

func TestFrozenProxyDelaysASwitchoverOnlyByTheDrainAndARollbackIsHidden(t *testing.T) {
	long(t)
	c := startWithProxy(t, lab.Options{})
	c.applyEdited("    failover:\n", "    failover:\n      drain: 20s\n")
	session := c.viaProxy("set app.tenant = 7")
	// The target is lost once the primary has been told to stop.
	blocker := c.viaProxy("begin", "select 1")
	moved := make(chan result, 1)
	go func() { moved <- c.drctl("switchover", string(lab.Service), "--yes") }()
	c.await("the session to be held", func(context.Context) error {
		out := c.drctl("sessions", string(lab.Service)).stdout
		return lab.Unless(strings.Contains(out, "held"), out)
	})
	withdrawn := session.later("insert into t values (1)")
	c.await("the held statement to be cancelled", func(ctx context.Context) error {
		must.Do(t, session.CancelRequest(ctx))
		return lab.Unless(len(withdrawn) > 0, "it waits")
	})
	requireSQLState(t, "a held statement that is cancelled", <-withdrawn, "57014", "")
	must.Do(t, c.Freeze(lab.Parts(lab.DB2)...))
	blocker.value("commit")
	equal(t, "the switchover failed", (<-moved).code != exitDone, true)
	equal(t, "after the rollback", session.value("select current_setting('cluster_name') || current_setting('app.tenant') || count(*) from t"), "db170")

	must.Do(t, c.Thaw(lab.Parts(lab.DB2)...))
	c.awaitState(model.Protected)
	must.Do(t, c.Freeze(lab.Web.Part(lab.Proxy)))
	c.drctl("switchover", string(lab.Service), "--yes").expect(exitDone)
	must.Do(t, c.Thaw(lab.Web.Part(lab.Proxy)))
	session.fails("select 1", "57P01", "")
	equal(t, "a new session", c.viaProxy().value(whereAmI), "db2")
}

func TestProxyAppliesHBAToTheClientsOwnAddress(t *testing.T) {
	long(t)
	needNamespaces(t)
	c := startWithProxy(t, lab.Options{})
	c.applyEdited("hba: [", fmt.Sprintf(`hba: ["host all app %s/32 trust", "host all app %s reject", `, c.IP(lab.Web), netip.PrefixFrom(c.IP(lab.App2), 24).Masked()))
	from := func(region model.RegionName, settings string) error {
		_, err := c.tryProxyFrom(region, lab.ProxyPort, settings)
		return err
	}
	c.await("the new lines to hold", func(context.Context) error { return lab.Unless(from(lab.Standby, "") != nil, "it is let in") })
	requireSQLState(t, "a client from a rejected address", from(lab.Standby, ""), "28000", "rejects")
	requireSQLState(t, "a wrong password, though the proxy's address is trusted", from(lab.Home, "password=wrong"), "28P01", "")
	must.Do(t, from(lab.Home, ""))
}

func TestProxyCarriesASessionOfAnAwkwardAdoptedDatabase(t *testing.T) {
	long(t)
	t.Parallel()
	a := newAwkward(t, lab.Options{Proxy: true, Postgres: pgtest.Programs18(t)})
	a.adopt()
	a.awaitLossless(lab.DB2)
	if a.Ended(lab.Web) || len(a.proxyProcesses()) == 0 {
		must.Do(t, a.Start(lab.Web))
	}
	var session proxied
	a.await("a session", func(context.Context) (err error) {
		session, err = a.tryProxy(lab.ProxyPort, fmt.Sprintf("user=%s dbname='%s'", tickets.Role, awkwardDatabase))
		return err
	})
	session.value("set app.tenant = 'ação'; set statement_timeout = '5s'; prepare sales as select count(*) from ledger")
	a.drctl("switchover", string(lab.Service), "--yes").expect(exitDone, "1 carried")
	equal(t, "the carried state", session.value("execute sales; select host(inet_server_addr()) || current_setting('app.tenant')"),
		a.IP(lab.DB2).String()+"ação")

	// The role may not ask where the WAL stands.
	a.awaitLossless(lab.DB1)
	session.value("begin")
	session.value("insert into ledger values (1)")
	must.Do(t, a.Freeze(lab.DB2.Part(lab.Postgres)))
	answer := session.later("commit")
	a.await("the COMMIT to be sent", func(context.Context) error {
		return lab.Unless(strings.Contains(a.drctl("sessions", string(lab.Service)).stdout, "busy"), "it is not")
	})
	a.killHosts(lab.DB2)
	requireSQLState(t, "a COMMIT that was lost with its primary", <-answer, "40000", "")
}
