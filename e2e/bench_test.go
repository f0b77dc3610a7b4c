//go:build e2e

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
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

// BenchmarkIdleMemory reports the most that any server, and any agent with its
// guard, has resident during half a minute with no clients.
func BenchmarkIdleMemory(b *testing.B) {
	c := create(b, lab.Options{Lease: benchLease})
	must.Do(b, c.Boot(b.Context()))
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
	must.Do(c.t, err, lab.Unless(len(processes) > 0, fmt.Sprintf("%s has no %s", part.Member.Name, part.Kind)))
	resident, err := processes[0].Resident()
	must.Do(c.t, err)
	return float64(resident) / mebibyte
}
