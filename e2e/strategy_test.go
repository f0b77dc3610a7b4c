//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/resolve"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func TestRegionWithNoStandbyRestoresTheBackupsUnderTheSameFence(t *testing.T) {
	long(t)
	needNamespaces(t)
	c := start(t, lab.Options{Strategy: model.BackupRestore, Drills: true})
	entries, _ := os.ReadDir(c.DataDir(lab.DB2))
	equal(t, "files on the cold node", len(entries), 0)
	c.awaitHTTP(http.MethodGet, c.Address(lab.App2, lab.AppPort), "/ready", http.StatusServiceUnavailable)
	c.drctl("switchover", "orders", "--yes").expect(exitRefused, "db2 has no data")
	c.drctl("drill", "run", "rehearsal", "--yes").expect(exitDone, "restore test")
	c.drctl("readiness").expect(exitDone, "can restore up to", "with the time of the last restore test")
	equal(t, "slots for the cold node", c.sql(lab.DB1, "select count(*) from pg_replication_slots where slot_name = 'failoverd_db2'"), "0")

	w := c.write(c.Writer(), c.PinnedWriter(lab.DB1), c.PinnedWriter(lab.DB2))
	w.awaitCommit(lab.DB1, time.Now().Add(time.Second))
	w.replicated = time.Now()
	must.Do(t, c.client.FlushWAL(t.Context(), lab.Service))
	// The first restore fails, for want of a place to make its copy.
	parent := filepath.Dir(c.DataDir(lab.DB2))
	must.Do(t, os.Chmod(parent, 0o555))
	fault := time.Now()
	must.Do(t, c.Partition(lab.Home))
	c.awaitBlocked(lab.Service, "mode", true)
	must.Do(t, os.Chmod(parent, 0o755))
	c.drctl("run", "retry", fmt.Sprint(c.runs()[0].ID), "--yes").expect(exitDone)
	w.requireFailover(lab.DB1, lab.DB2, fault)
	c.awaitHTTP(http.MethodPost, c.Address(lab.App2, lab.AppPort), "/tickets", http.StatusCreated)

	// The old primary has data, so it comes back as a standby, and is the way home.
	must.Do(t, c.Heal(lab.Home))
	c.awaitStreaming(lab.DB1)
	c.drctl("lost", "orders").expect(exitDone, "db1, after")
	c.drctl("switchover", "orders", "--yes").expect(exitDone)
	c.awaitRows(lab.DB1, w.commits().On(lab.DB2.Name))
	w.stop()
	equal(t, "sales in a restore across both moves", c.queryRestored("select count(*) from tickets.sales"), "1")
}

// answers counts, by address, where so many lookups of the application lead.
func (c cluster) answers(lookups int) map[netip.Addr]int {
	c.t.Helper()
	counts := map[netip.Addr]int{}
	resolver := resolve.Resolver{Servers: []netip.AddrPort{c.Address(lab.S3, lab.DNSPort)}, Dial: c.Dialer(lab.Outside)}
	for range lookups {
		address, _ := resolver.Lookup(c.t.Context(), lab.AppName)
		counts[address]++
	}
	return counts
}

func (c cluster) awaitOnly(apps ...lab.Member) {
	c.t.Helper()
	c.await(fmt.Sprintf("DNS to name only %v", apps), func(context.Context) error {
		counts := c.answers(100)
		return lab.Unless(len(counts) == len(apps) && !slices.ContainsFunc(apps, func(m lab.Member) bool { return counts[c.IP(m)] == 0 }), fmt.Sprint(counts))
	})
}

func TestActiveActiveSpreadsByWeightAndDropsAFailedRegion(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Strategy: model.ActiveActive, Edit: func(_ *lab.Lab, topology string) string {
		return strings.Replace(topology, "{sao-paulo: 1,", "{sao-paulo: 3,", 1)
	}})
	// Seven standard deviations each way.
	if home := c.answers(1000)[c.IP(lab.App1)]; home < 650 || home > 850 {
		t.Errorf("%d of 1000 answers name sao-paulo, whose share is 3 in 4", home)
	}
	c.killHosts(lab.App2)
	c.awaitOnly(lab.App1)
	c.drctl("status").expect(exitDone, "leave out fortaleza")
	must.Do(t, c.Start(lab.App2))
	c.awaitOnly(lab.App1, lab.App2)

	c.drctl("switchover", "--region", "fortaleza", "--yes").expect(exitDone)
	c.awaitOnly(lab.App1)
	c.drctl("resume", "--region", "fortaleza", "--yes").expect(exitDone)
	c.awaitOnly(lab.App1, lab.App2)

	c.awaitState(model.Protected)
	c.writeEverywhere().requireFailover(lab.DB1, lab.DB2, c.killRegion(lab.Home))
	c.awaitOnly(lab.App2)
	c.awaitSuccess(2)
	c.drctl("report").expect(exitDone, "failures 1, failovers 1", "MTTR")
}

// BenchmarkStrategies loses the home region under each strategy. The RTO runs to the
// first ticket that is sold through DNS, and the RPO spans the commits that were lost.
func BenchmarkStrategies(b *testing.B) {
	const runs = 3
	for _, strategy := range []model.Strategy{model.BackupRestore, model.PilotLight, model.WarmStandby, model.ActiveActive} {
		var rtos, rpos []time.Duration
		for i := range runs {
			b.Run(fmt.Sprintf("%s/%d", strategy, i+1), func(b *testing.B) {
				rto, rpo := loseHomeUnder(b, strategy)
				rtos, rpos = append(rtos, rto), append(rpos, rpo)
				b.ReportMetric(0, "ns/op")
			})
		}
		if slices.Sort(rtos); len(rtos) > 0 {
			fmt.Printf("Strategy %s, lease %s, %d runs: median RTO %.2f s, worst RTO %.2f s, worst RPO %.2f s\n",
				strategy, benchLease, len(rtos), rtos[len(rtos)/2].Seconds(), slices.Max(rtos).Seconds(), slices.Max(rpos).Seconds())
		}
	}
}

func loseHomeUnder(b *testing.B, strategy model.Strategy) (rto, rpo time.Duration) {
	c := create(b, lab.Options{Lease: benchLease, Strategy: strategy})
	must.Do(b, c.Boot(b.Context()))
	w := c.write(c.Writer())
	// The fault lands at a random moment, also of the archive's cycle of 10 s.
	w.awaitCommit(lab.DB1, time.Now().Add(time.Second))
	if time.Sleep(rand.N(2 * time.Second)); strategy == model.BackupRestore {
		time.Sleep(10*time.Second + rand.N(8*time.Second))
	}
	fault := c.killRegion(lab.Home)
	c.awaitOnly(lab.App2)
	c.awaitHTTP(http.MethodPost, c.Address(lab.App2, lab.AppPort), "/tickets", http.StatusCreated)
	rto = time.Since(fault)
	if lost := w.requireFailover(lab.DB1, lab.DB2, fault).Lost; len(lost) > 0 {
		rpo = fault.Sub(lost[0].Sent)
	}
	return rto, rpo
}
