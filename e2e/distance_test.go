//go:build e2e

package e2e

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
)

// A login takes five round trips or more, which here is longer than slow_after.
func TestRegionsOnOppositeSidesOfTheWorldAreProtected(t *testing.T) {
	long(t)
	needNamespaces(t)
	c := start(t, lab.Options{RoundTrip: 300 * time.Millisecond, Lease: 5 * time.Second, Drills: true,
		Edit: func(_ *lab.Lab, topology string) string {
			return strings.Replace(topology, "expect: {rto: 10s}", "expect: {rto: 30s}", 1)
		}})
	c.awaitLossless(lab.DB2)
	c.awaitProbes(20)
	if s := c.service(); s.State != model.Protected {
		t.Fatalf("it is %s: %s", s.State, s.Reason)
	}
	c.drctl("readiness", "orders").expect(exitDone)

	w := c.write(c.Writer())
	w.awaitCommit(lab.DB1, time.Time{})
	c.drctl("drill", "run", "quarterly", "--yes").expect(exitDone)
	c.awaitLossless(lab.DB2)
	c.awaitState(model.Protected)
	w.awaitCommit(lab.DB2, c.killRegion(lab.Home))
	w.stop()
	w.awaitCopies(lab.DB2)
}

// awaitProbes waits for every server to have made so many calls to the database of each region.
func (c cluster) awaitProbes(calls int) {
	c.t.Helper()
	counts := regexp.MustCompile(`(?m)^failoverd_probe_duration_seconds_count\{kind="postgres".* (\d+)$`)
	for _, server := range []lab.Member{lab.S1, lab.S2, lab.S3} {
		c.await("full histories of the probes", func(context.Context) error {
			enough := slices.DeleteFunc(counts.FindAllStringSubmatch(c.awaitMetrics(server), -1), func(match []string) bool {
				count, _ := strconv.Atoi(match[1])
				return count < calls
			})
			return lab.Unless(len(enough) == 2, "there are too few calls")
		})
	}
}
