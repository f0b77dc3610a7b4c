//go:build e2e

package e2e

import (
	"context"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/proc"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

var throughputPairs = flag.Int("pairs", 6, "how many times pgbench runs with failoverd, and without")

// BenchmarkThroughput runs pgbench on one primary and its standby, in turns under
// failoverd and with nothing but PostgreSQL running.
func BenchmarkThroughput(b *testing.B) {
	c := create(b, lab.Options{Lease: benchLease, Edit: roomyBuffers})
	must.Do(b, c.Boot(b.Context()))
	_, err := c.pgbench(b.Context(), lab.DB1, "--initialize", "--scale=10")
	must.Do(b, err)
	tps := map[bool]sample[float64]{}
	for i := range 2 * *throughputPairs {
		// With, without, without, with: a steady drift favours neither.
		managed := i%4 == 0 || i%4 == 3
		if i%2 == 1 {
			c.restartDatabases(managed)
		}
		tps[managed] = append(tps[managed], c.transactionsPerSecond())
	}
	var changes sample[float64]
	for i, with := range tps[true] {
		changes = append(changes, 100*(with/tps[false][i]-1))
	}
	for managed, name := range map[bool]string{true: "with", false: "without"} {
		fmt.Printf("pgbench %s failoverd, %d runs: median %.0f tps, from %.0f to %.0f\n",
			name, *throughputPairs, tps[managed].median(), slices.Min(tps[managed]), slices.Max(tps[managed]))
	}
	mean, margin := meanWithMargin(changes)
	b.ReportMetric(0, "ns/op")
	fmt.Printf("pgbench under failoverd: %+.1f%% ± %.1f%% (no loss beyond the noise: %s)\n", mean, margin, standing(mean+margin >= 0))
}

// meanWithMargin gives two standard errors as the margin.
func meanWithMargin(s sample[float64]) (mean, margin float64) {
	n := float64(len(s))
	var squares float64
	for _, x := range s {
		mean += x / n
	}
	for _, x := range s {
		squares += (x - mean) * (x - mean)
	}
	return mean, 2 * math.Sqrt(squares/(n-1)/n)
}

// restartDatabases ends all that runs, and starts either the whole lab or the two
// postmasters alone, with the configuration that their agents wrote.
func (c cluster) restartDatabases(managed bool) {
	c.sql(lab.DB1, "checkpoint")
	old, err := c.Processes(lab.DB1.Part(lab.Postgres), lab.DB2.Part(lab.Postgres))
	must.Do(c.t, err, c.Kill(c.AllParts()...))
	// PostgreSQL takes a zombie for a postmaster that still runs.
	c.await("the old processes to be reaped", func(context.Context) error {
		return lab.Unless(!slices.ContainsFunc(old, func(p proc.Process) bool {
			_, err := os.Stat(fmt.Sprint("/proc/", p.PID))
			return err == nil
		}), "some are left")
	})
	if managed {
		must.Do(c.t, c.Start(c.Members...), c.Settle(c.t.Context()))
	} else {
		must.Do(c.t, os.Remove(filepath.Join(c.DataDir(lab.DB1), "standby.signal")))
		for _, node := range c.Of(lab.Agent) {
			must.Do(c.t, c.StartProgram(node, filepath.Join(c.Postgres, "postgres"), "-D", c.DataDir(node)))
		}
	}
	c.await("the standby to stream", func(ctx context.Context) error {
		return answers("streaming")(c.SQL(ctx, lab.DB1, "select state from pg_stat_replication"))
	})
}

func (c cluster) transactionsPerSecond() (tps float64) {
	// The first run warms the buffers.
	for _, length := range []string{"--time=2", "--time=8"} {
		said, err := c.pgbench(c.t.Context(), lab.DB1, "--client=8", "--jobs=2", length)
		found := regexp.MustCompile(`tps = ([\d.]+)`).FindStringSubmatch(said)
		must.Do(c.t, err, lab.Unless(found != nil, said))
		tps, err = strconv.ParseFloat(found[1], 64)
		must.Do(c.t, err)
	}
	return tps
}
