//go:build e2e

package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/lab"
)

const (
	benchLease = 5 * time.Second
	benchRuns  = 10
	mebibyte   = 1 << 20
)

func standing(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}

// BenchmarkRegionLoss times, in a new lab each time, how long it is from the
// loss of the home region to the first commit of a writer that follows DNS.
func BenchmarkRegionLoss(b *testing.B) {
	for _, leader := range leaderPlaces {
		var outages []time.Duration
		for i := range benchRuns {
			b.Run(fmt.Sprintf("%s/%d", leader.name, i+1), func(b *testing.B) {
				outage := loseRegion(b, leader.place)
				outages = append(outages, outage)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(outage.Seconds(), "outage-s")
			})
		}
		if n := len(outages); n > 0 {
			slices.Sort(outages)
			median, worst := (outages[(n-1)/2]+outages[n/2])/2, outages[n-1]
			medianTarget, worstTarget := benchLease+500*time.Millisecond, benchLease+time.Second
			fmt.Printf("Region loss, %s, lease %s, %d runs: median %.2f s (at most %s: %s), worst %.2f s (at most %s: %s)\n",
				leader.name, benchLease, n, median.Seconds(), medianTarget, standing(median <= medianTarget),
				worst.Seconds(), worstTarget, standing(worst <= worstTarget))
		}
	}
}

func loseRegion(b *testing.B, leader lab.LeaderPlace) time.Duration {
	c := create(b, lab.Options{Lease: benchLease, Leader: leader})
	must(b, c.Boot(b.Context()))
	w := c.write(c.Writer())
	// The fault lands at a random moment of every loop in the cluster.
	w.awaitCommit(lab.DB1, time.Now().Add(time.Second))
	time.Sleep(rand.N(2 * time.Second))
	return w.requireFailover(lab.DB1, lab.DB2, c.killRegion(lab.Home)).Outage
}

// BenchmarkIdleMemory reports the most that any server, and any agent with its
// guard, has resident during half a minute with no clients.
func BenchmarkIdleMemory(b *testing.B) {
	c := create(b, lab.Options{Lease: benchLease})
	must(b, c.Boot(b.Context()))
	var server, node float64
	for range 30 {
		time.Sleep(time.Second)
		for _, m := range c.Of(lab.Server) {
			server = max(server, c.residentMiB(m.Part(lab.Server)))
		}
		for _, m := range c.Of(lab.Agent) {
			node = max(node, c.residentMiB(m.Part(lab.Agent))+c.residentMiB(m.Part(lab.Guard)))
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(server, "server-MiB")
	b.ReportMetric(node, "agent+guard-MiB")
	fmt.Printf("Idle memory: server %.1f MiB (under 50: %s), agent and guard %.1f MiB (under 40: %s)\n",
		server, standing(server < 50), node, standing(node < 40))
}

func (c cluster) residentMiB(part lab.Part) float64 {
	c.t.Helper()
	processes, err := c.Processes(part)
	must(c.t, err, lab.Unless(len(processes) > 0, fmt.Sprintf("%s has no %s", part.Member.Name, part.Kind)))
	resident, err := processes[0].Resident()
	must(c.t, err)
	return float64(resident) / mebibyte
}
