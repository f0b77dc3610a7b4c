//go:build e2e

package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

var (
	proxySeconds = flag.Int("proxy.seconds", 10, "how long each run of pgbench lasts in BenchmarkProxyThroughput")
	proxyRounds  = flag.Int("proxy.rounds", 3, "how many times the proxy's throughput and its pause are measured")
)

func bootWithProxy(b *testing.B, connections int) cluster {
	b.ReportMetric(0, "ns/op")
	c := create(b, withProxy(lab.Options{Lease: benchLease, Edit: func(l *lab.Lab, topology string) string {
		return strings.Replace(roomyBuffers(l, topology), "max_connections: 50", fmt.Sprint("max_connections: ", connections), 1)
	}}))
	must.Do(b, c.Boot(b.Context()))
	c.createApp()
	return c
}

func (c cluster) fillForPgbench() {
	c.startTool(appEnv(c.Address(lab.DB1, lab.PostgresPort)), "pgbench", "--initialize", "--init-steps=dtGvp", "--scale=10").wait()
	c.sql(lab.DB1, "checkpoint")
}

// BenchmarkProxyThroughput runs pgbench by each route in turn. Every route has TLS
// on one hop: HAProxy passes the client's on, and the other two make their own.
func BenchmarkProxyThroughput(b *testing.B) {
	c := bootWithProxy(b, 200)
	c.fillForPgbench()
	database, haproxy := c.Address(lab.DB1, lab.PostgresPort), c.outside(7002)
	haproxy.Run(b, map[string]string{"haproxy.cfg": fmt.Sprintf(
		"listen orders\n mode tcp\n maxconn 200\n timeout connect 5s\n timeout client 1h\n timeout server 1h\n bind %s\n server db1 %s\n",
		haproxy.Address, database)}, "haproxy", "-db", "-f", "haproxy.cfg")
	names := []string{"direct", "failoverd", "PgBouncer", "HAProxy"}
	routes := map[string][]string{
		"direct":    appEnv(database, "PGSSLMODE=require"),
		"failoverd": appEnv(c.ProxyAddress(lab.ProxyPort), "PGSSLMODE=disable"),
		"PgBouncer": appEnv(c.startPgBouncer(database), "PGSSLMODE=disable"),
		"HAProxy":   appEnv(haproxy.Address, "PGSSLMODE=require"),
	}
	for _, script := range []string{"select-only", "tpcb-like"} {
		for _, clients := range []int{8, 64} {
			tps := map[string]sample[float64]{}
			for round := range *proxyRounds {
				for i := range names {
					// Each round begins with another route, so that a drift favours none.
					name := names[(round+i)%len(names)]
					said := c.startTool(routes[name], "pgbench", "--builtin="+script, "--jobs=2",
						fmt.Sprint("--client=", clients), fmt.Sprint("--time=", *proxySeconds)).wait()
					tps[name] = append(tps[name], c.numberAfter("tps =", said))
				}
			}
			for _, name := range names {
				fmt.Printf("pgbench %s, %d clients, %-9s: median %.0f tps, from %.0f to %.0f; %.0f%% of PgBouncer's\n", script, clients, name,
					tps[name].median(), slices.Min(tps[name]), slices.Max(tps[name]), 100*tps[name].median()/tps["PgBouncer"].median())
			}
		}
	}
}

// BenchmarkProxyPause switches over while 100 sessions of pgbench run flat out.
func BenchmarkProxyPause(b *testing.B) {
	c := bootWithProxy(b, 200)
	c.fillForPgbench()
	awaitLoad := func(node lab.Member) {
		c.awaitSQL(node, "select count(*) from pg_stat_activity where application_name = 'pgbench'", "100")
		c.awaitSQL(node, "select count(*) > 1000 from app.pgbench_history where mtime > '"+c.sql(node, "select localtimestamp")+"'", "t")
	}
	var pauses, slowest timings
	for from, to := lab.DB1, lab.DB2; len(pauses) < *proxyRounds; from, to = to, from {
		c.awaitState(model.Protected)
		log := filepath.Join(b.TempDir(), "log")
		load := c.startTool(appEnv(c.ProxyAddress(lab.ProxyPort)), "pgbench", "--client=100", "--time=3600", "--log", "--log-prefix="+log)
		awaitLoad(from)
		c.drctl("switchover", string(lab.Service), "--to", string(to.Name), "--yes").expect(exitDone)
		load.requireRunning()
		awaitLoad(to)
		load.stop()
		pause, longest := c.readPgbenchLog(fmt.Sprint(log, ".", load.cmd.Process.Pid))
		pauses, slowest = append(pauses, pause), append(slowest, longest)
	}
	fmt.Printf("Switchover under 100 sessions, the longest time with no commit, %s\n", sumUp(pauses))
	fmt.Printf("Switchover under 100 sessions, the slowest transaction, %s\n", sumUp(slowest))
}

// readPgbenchLog reads the log of one thread, which is in the order of the commits.
func (c cluster) readPgbenchLog(file string) (pause, slowest time.Duration) {
	log, err := os.ReadFile(file)
	must.Do(c.t, err)
	var last time.Time
	for line := range strings.Lines(string(log)) {
		var client, number, latency, script, seconds, micros int64
		_, err := fmt.Sscanf(line, "%d %d %d %d %d %d", &client, &number, &latency, &script, &seconds, &micros)
		must.Do(c.t, err)
		ended := time.Unix(seconds, 1000*micros)
		if !last.IsZero() {
			pause = max(pause, ended.Sub(last))
		}
		last, slowest = ended, max(slowest, time.Duration(latency)*time.Microsecond)
	}
	return pause, slowest
}

// BenchmarkProxyMemory opens sessions with TLS on both sides, which each run one statement.
func BenchmarkProxyMemory(b *testing.B) {
	c := bootWithProxy(b, 1050)
	empty, open := c.residentMiB(lab.Web.Part(lab.Proxy)), 0
	for _, sessions := range []int{100, 1000} {
		for ; open < sessions; open++ {
			c.viaProxy("select 1")
		}
		resident := c.residentMiB(lab.Web.Part(lab.Proxy))
		fmt.Printf("The proxy with %d idle sessions: %.1f MiB, against %.1f with none; %.0f KiB for each\n",
			sessions, resident, empty, 1024*(resident-empty)/float64(sessions))
	}
}
