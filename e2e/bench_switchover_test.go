//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// BenchmarkSwitchoverUnderLoad moves one lab back and forth under pgbench, and times the gap
// between the last commit of one primary and the first of the next, for a writer that follows DNS.
func BenchmarkSwitchoverUnderLoad(b *testing.B) {
	const target = time.Second
	c := create(b, lab.Options{Lease: benchLease, Edit: roomyBuffers})
	must.Do(b, c.Boot(b.Context()))
	_, err := c.pgbench(b.Context(), lab.DB1, "--initialize", "--scale=10")
	must.Do(b, err)
	var gaps timings
	for from, to := lab.DB1, lab.DB2; len(gaps) < benchRuns; from, to = to, from {
		gaps = append(gaps, c.timeSwitchover(from, to))
	}
	b.ReportMetric(0, "ns/op")
	fmt.Printf("Switchover under pgbench, %s (at most %s: %s)\n", sumUp(gaps), target, standing(slices.Max(gaps) <= target))
}

func roomyBuffers(_ *lab.Lab, topology string) string {
	return strings.Replace(topology, "shared_buffers: 16MB", "shared_buffers: 128MB", 1)
}

func (c cluster) pgbench(ctx context.Context, node lab.Member, args ...string) (string, error) {
	return c.RunPostgresTool(ctx, node, "pgbench", append(args, "-h", filepath.Join(c.NodeDir(node.Name), "run"),
		"-p", strconv.Itoa(lab.PostgresPort), "-U", "postgres", "postgres")...)
}

func (c cluster) timeSwitchover(from, to lab.Member) time.Duration {
	c.awaitState(model.Protected)
	var load sync.WaitGroup
	defer load.Wait()
	// It runs flat out until the primary stops, which ends it with an error.
	load.Go(func() { _, _ = c.pgbench(c.t.Context(), from, "--client=8", "--jobs=2", "--time=60", "--no-vacuum") })
	w := c.write(c.Writer())
	defer w.stop()
	w.awaitCommit(from, time.Now().Add(3*time.Second+rand.N(time.Second)))
	began := time.Now()
	c.drctl("switchover", "orders", "--to", string(to.Name), "--yes").expect(exitDone)
	w.requireNoLoss(from, to, began)
	before := w.commits().On(from.Name)
	return w.commits().On(to.Name)[0].Answered.Sub(before[len(before)-1].Answered)
}
