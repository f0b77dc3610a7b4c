//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/ledger"
	"github.com/failoverd/failoverd/internal/lab/tickets"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/testkit/dnstest"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// recipe returns an example with the lab's addresses, and any other replacements.
func (c cluster) recipe(name string, pairs ...string) string {
	c.t.Helper()
	text, err := os.ReadFile("../examples/proxies/" + name)
	must.Do(c.t, err)
	pairs = append(pairs, "5432", strconv.Itoa(lab.PostgresPort), "7480", strconv.Itoa(lab.HealthPort), "10.9.0.1", c.ClientIP().String())
	for address, member := range map[string]lab.Member{"10.1.0.1": lab.S1, "10.2.0.1": lab.S2, "10.3.0.1": lab.S3, "10.1.0.2": lab.DB1, "10.2.0.2": lab.DB2} {
		pairs = append(pairs, address, c.IP(member).String())
	}
	return strings.NewReplacer(pairs...).Replace(string(text))
}

// pool is clients that each keep a connection to a proxy until the proxy ends it.
type pool struct {
	sync.Mutex
	entries [8]ledger.Entries
}

func (p *pool) client(ctx context.Context, c cluster, n int, proxy netip.AddrPort) {
	var conn *pgx.Conn
	for watch.Sleep(ctx, 20*time.Millisecond, nil) {
		entry := ledger.Entry{ID: ledger.ID(rand.Int64()), Sent: time.Now()}
		if conn == nil {
			conn, entry.Err = tickets.Connect(ctx, c.Dialer(lab.Outside), proxy, "")
		}
		if entry.Err == nil {
			entry.Err = conn.QueryRow(ctx, fmt.Sprintf("insert into ledger values (%d) returning current_setting('cluster_name')", entry.ID),
				pgx.QueryExecModeSimpleProtocol).Scan(&entry.Node)
		}
		if entry.Answered = time.Now(); conn != nil && (entry.Err != nil || ctx.Err() != nil) {
			_, conn = conn.Close(ctx), nil
		}
		p.Lock()
		p.entries[n] = append(p.entries[n], entry)
		p.Unlock()
	}
}

// awaitAll returns every write so far, and when the last of the clients first committed on a node.
func (p *pool) awaitAll(c cluster, node lab.Member) (all ledger.Entries, last time.Time) {
	c.t.Helper()
	c.await("every client to commit on "+string(node.Name), func(context.Context) error {
		p.Lock()
		defer p.Unlock()
		for n, entries := range p.entries {
			commits := entries.Acknowledged().On(node.Name)
			if len(commits) == 0 {
				return fmt.Errorf("client %d has not; its last tries: %+v", n, entries[max(0, len(entries)-2):])
			} else if commits[0].Answered.After(last) {
				last = commits[0].Answered
			}
		}
		all = slices.Concat(p.entries[:]...)
		return nil
	})
	slices.SortFunc(all, func(a, b ledger.Entry) int { return a.Answered.Compare(b.Answered) })
	return all, last
}

// measureThrough loses the home region under a pool, and holds the outage to a bound.
func (c cluster) measureThrough(proxy netip.AddrPort, bound time.Duration) {
	c.t.Helper()
	var p pool
	var clients sync.WaitGroup
	defer clients.Wait()
	ctx, cancel := context.WithCancel(c.t.Context())
	defer cancel()
	for n := range p.entries {
		clients.Go(func() { p.client(ctx, c, n, proxy) })
	}
	p.awaitAll(c, lab.DB1)
	fault := c.killRegion(lab.Home)
	entries, last := p.awaitAll(c, lab.DB2)
	verdict, err := c.Judge(ctx, entries, fault)
	must.Do(c.t, err)
	c.t.Logf("with a lease of %s, the first commit came after %s, and the last client's after %s", c.Lease, verdict.Outage.Round(time.Millisecond), last.Sub(fault).Round(time.Millisecond))
	// A write may have waited in the proxy since before the fault, so it is the answers that must not interleave.
	commits := entries.Acknowledged()
	if old := commits.On(lab.DB1.Name); !old[len(old)-1].Answered.Before(commits.On(lab.DB2.Name)[0].Answered) {
		c.t.Error("both nodes took writes")
	}
	if last.Sub(fault) > bound {
		c.t.Errorf("the last client waited for more than %s", bound)
	}
}

// proxySlack is what a proxy and a busy machine may add.
const proxySlack = 6 * time.Second

func TestFailoverThroughHAProxy(t *testing.T) {
	long(t)
	needNamespaces(t)
	c := start(t, lab.Options{Lease: 5 * time.Second})
	proxy := c.outside(lab.PostgresPort)
	proxy.Run(t, map[string]string{"haproxy.cfg": c.recipe("haproxy.cfg")}, "haproxy", "-db", "-f", "haproxy.cfg")
	c.measureThrough(proxy.Address, c.Lease.Std()+proxySlack)
}

func TestFailoverThroughPgBouncer(t *testing.T) {
	long(t)
	needNamespaces(t)
	c := start(t, lab.Options{Lease: 5 * time.Second})
	dnstest.StartUnbound(t, c.outside(53), lab.Zone, c.Address(lab.S1, lab.DNSPort), c.Address(lab.S2, lab.DNSPort), c.Address(lab.S3, lab.DNSPort))
	proxy := c.outside(lab.PostgresPort)
	proxy.Run(t, map[string]string{
		"pgbouncer.ini": c.recipe("pgbouncer.ini", "scram-sha-256", "trust") + "resolv_conf = resolv.conf\n",
		"resolv.conf":   fmt.Sprintf("nameserver %s\n", c.ClientIP()),
		"userlist.txt":  fmt.Sprintf("%q \"\"\n", tickets.Role),
	}, "pgbouncer", "-u", "nobody", "pgbouncer.ini")
	const ttl = 5 * time.Second
	c.measureThrough(proxy.Address, c.Lease.Std()+ttl+proxySlack)
}
