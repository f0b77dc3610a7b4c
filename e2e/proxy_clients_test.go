//go:build e2e

package e2e

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/platform/metrics"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

var proxySwitchovers = flag.Int("proxy.switchovers", 20, "how many switchovers the real clients of the proxy go through")

// No client retries, so an error ends it. Those that have a pool name themselves in a setting
// of the session, so that a silent reconnection is an error too.
func TestRealClientsNoticeNoSwitchoverThroughTheProxy(t *testing.T) {
	long(t)
	needNamespaces(t)
	c := startWithProxy(t, lab.Options{})
	c.viaProxy("create table commits (client text, n int, at timestamptz default clock_timestamp())")
	programs, stopPgx := c.startRealClients(), c.startPgxPool()
	names := slices.Sorted(slices.Values(append(slices.Collect(maps.Keys(programs)), "pgx")))
	awaitCommits := func(node lab.Member) {
		query := fmt.Sprintf(`select string_agg(distinct client collate "C", ' ') from app.commits where at > '%s'`, c.sql(node, "select now()"))
		c.await("every client to commit on "+string(node.Name), func(ctx context.Context) error {
			for _, program := range programs {
				program.requireRunning()
			}
			return answers(strings.Join(names, " "))(c.SQL(ctx, node, query))
		})
	}
	primary, standby := lab.DB1, lab.DB2
	awaitCommits(primary)
	for range *proxySwitchovers {
		c.awaitState(model.Protected)
		c.drctl("switchover", string(lab.Service), "--to", string(standby.Name), "--yes").expect(exitDone)
		primary, standby = standby, primary
		awaitCommits(primary)
	}

	acknowledged := map[string]int{"pgx": stopPgx()}
	for name, program := range programs {
		acknowledged[name] = int(c.numberAfter("processed:", program.stop()))
	}
	for name, count := range acknowledged {
		equal(t, "the rows of "+name, c.sql(primary, "select count(*) from app.commits where client = '"+name+"'"), strconv.Itoa(count))
	}
	equal(t, "the sessions that the proxy ended", c.proxyEvents(metrics.SessionEnded), 0)
	t.Logf("%d switchovers carried %d sessions; commits: %v", *proxySwitchovers, c.proxyEvents(metrics.SessionCarried), acknowledged)
	c.checkDumpAndRestore()
}

func (c cluster) startRealClients() map[string]*clientProgram {
	const dir, jars = "testdata/clients/", "/usr/share/java/"
	proxy := c.ProxyAddress(lab.ProxyPort)
	env := appEnv(proxy, "NODE_PATH=../.tools/node-postgres/node_modules",
		"CLASSPATH="+jars+"postgresql.jar:"+jars+"HikariCP.jar:"+jars+"slf4j-api.jar:"+jars+"slf4j-simple.jar")
	programs := map[string]*clientProgram{
		"psycopg2":      c.startClient(env, "/usr/bin/python3", dir+"client.py", "psycopg2"),
		"psycopg":       c.startClient(env, "/usr/bin/python3", dir+"client.py", "psycopg"),
		"node-postgres": c.startClient(env, "node", dir+"client.js"),
		"jdbc":          c.startClient(env, "java", dir+"Client.java"),
	}
	pgbench := func(name, protocol string, env []string) {
		programs[name] = c.startTool(append(env, "PGAPPNAME="+name), "pgbench",
			"--no-vacuum", "--client=2", "--rate=20", "--time=3600", "--protocol="+protocol, "--file="+dir+"pgbench.sql")
	}
	for _, protocol := range []string{"simple", "extended", "prepared"} {
		pgbench("pgbench-"+protocol, protocol, appEnv(proxy))
	}
	pgbench("pgbouncer", "prepared", appEnv(c.startPgBouncer(proxy)))
	return programs
}

// startPgxPool commits until stop, which returns how often.
func (c cluster) startPgxPool() (stop func() int) {
	config, err := pgxpool.ParseConfig(fmt.Sprintf("postgres://%s/postgres?user=app", c.ProxyAddress(lab.ProxyPort)))
	must.Do(c.t, err)
	config.ConnConfig.Password, config.ConnConfig.DialFunc = appPassword, c.Dialer(lab.Outside)
	ctx := c.t.Context()
	pool, err := pgxpool.NewWithConfig(ctx, config)
	must.Do(c.t, err)
	c.t.Cleanup(pool.Close)
	running, cancel := context.WithCancel(ctx)
	var client sync.WaitGroup
	var commits int
	client.Go(func() {
		for ; watch.Sleep(running, 50*time.Millisecond, nil); commits++ {
			if err := pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
				_, err := tx.Exec(ctx, "insert into commits (client, n) values ('pgx', $1)", commits)
				return err
			}); err != nil {
				c.t.Errorf("pgx: %v", err)
				return
			}
		}
	})
	c.t.Cleanup(client.Wait)
	return func() int {
		cancel()
		client.Wait()
		equal(c.t, "the connections that pgxpool made", pool.Stat().NewConnsCount(), 1)
		return commits
	}
}

// checkDumpAndRestore uses two jobs, whose sessions share a snapshot.
func (c cluster) checkDumpAndRestore() {
	const digest = "select count(*) || ' ' || md5(string_agg(c::text, '' order by c)) from commits c"
	env, dump, session := appEnv(c.ProxyAddress(lab.ProxyPort)), filepath.Join(c.t.TempDir(), "dump"), c.viaProxy()
	before := session.value(digest)
	c.startTool(env, "pg_dump", "--format=directory", "--jobs=2", "--table=app.*", "--file="+dump).wait()
	session.value("drop table commits, t")
	c.startTool(env, "pg_restore", "--jobs=2", "--exit-on-error", "--dbname=postgres", dump).wait()
	equal(c.t, "the restored rows", session.value(digest), before)
}
