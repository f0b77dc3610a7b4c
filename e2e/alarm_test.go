//go:build e2e

package e2e

import (
	"context"
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/agent/guard"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
	"github.com/failoverd/failoverd/internal/platform/watch"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

var (
	alarmFor  = flag.Duration("alarm.for", 0, "how long the tests of false alarms hold each hardship; 0 skips them")
	alarmStep = flag.Duration("alarm.step", time.Minute, "how long they hold each level on the way to the one that is too much")
)

const defaultLease = 5 * time.Second

// startForAlarms boots a lab with the default lease, for a test that runs alone.
func startForAlarms(t *testing.T, options lab.Options) cluster {
	t.Helper()
	if *alarmFor == 0 {
		t.Skip("skipped: make alarms runs this test")
	}
	needNamespaces(t)
	options.Lease = defaultLease
	c := create(t, options)
	must.Do(t, c.Boot(t.Context()))
	return c
}

// withConnections gives a lab's databases the memory and the slots for many clients.
func withConnections(count int) func(*lab.Lab, string) string {
	return func(_ *lab.Lab, topology string) string {
		return strings.Replace(topology, "shared_buffers: 16MB, max_connections: 50", fmt.Sprintf("shared_buffers: 128MB, max_connections: %d", count), 1)
	}
}

// vigil is what became of a healthy primary in a time of hardship.
type vigil struct {
	lasted time.Duration
	// alarm is empty if the primary neither stopped nor was moved.
	alarm string
	// margin is the least that was left of its lease, understated by any delay of the test itself.
	margin          time.Duration
	commits, failed int
}

func (v vigil) String() string {
	if v.alarm != "" {
		return fmt.Sprintf("gave way after %s: %s", v.lasted.Round(time.Second), v.alarm)
	}
	return fmt.Sprintf("no alarm in %s; at least %.2f s of the lease was left; %d commits, %d failed writes",
		v.lasted.Round(time.Second), v.margin.Seconds(), v.commits, v.failed)
}

// keepVigil watches a primary through a hardship, which must return when its
// context ends. The guard is asked, since the hardship may keep the servers from knowing.
func (c cluster) keepVigil(primary lab.Member, limit time.Duration, hardship func(context.Context)) vigil {
	c.t.Helper()
	runs := len(c.runs())
	guardOf := guard.NewClient(filepath.Join(c.NodeDir(primary.Name), "state", "guard"))
	first, err := guardOf.Status(c.t.Context())
	must.Do(c.t, err)
	w := c.write(c.PinnedWriter(primary))
	w.awaitCommit(primary, time.Time{})

	ctx, cancel := context.WithTimeout(c.t.Context(), limit)
	over := make(chan struct{})
	go func() { defer close(over); hardship(ctx) }()
	v, began := vigil{margin: defaultLease}, time.Now()
	// The last look comes after the time is up.
	for more := true; more && v.alarm == ""; {
		more = watch.Sleep(ctx, 50*time.Millisecond, nil)
		status, err := guardOf.Status(c.t.Context())
		if err != nil || status.Stopping || status.PostmasterPID != first.PostmasterPID {
			v.alarm = "the primary stopped itself"
		} else {
			v.margin = min(v.margin, max(0, status.Grant.Deadline.Sub(monotonic.Now())))
		}
	}
	v.lasted = time.Since(began)
	cancel()
	<-over
	w.stop()
	v.commits, v.failed = len(w.commits().Since(began)), len(w.book.Entries().Failed())
	if after := c.runs(); len(after) > runs {
		v.alarm = "a failover began: " + after[len(after)-runs-1].Reason
	}
	return v
}

func (c cluster) requireCalm(what string, v vigil) {
	c.t.Helper()
	fmt.Printf("%s: %s\n", what, v)
	if v.alarm != "" || v.commits == 0 {
		c.t.Fatalf("%s must raise no alarm, and let the primary commit", what)
	}
}

func (c cluster) packetLoss(percent int) func(context.Context) {
	return func(ctx context.Context) {
		err := c.Network.SetLoss(percent)
		<-ctx.Done()
		if err != nil || c.Network.SetLoss(0) != nil {
			c.t.Errorf("cannot set or end the loss: %v", err)
		}
	}
}

func TestNoAlarmAtPacketLoss(t *testing.T) {
	c := startForAlarms(t, lab.Options{RoundTrip: farApart})
	c.requireCalm("10% loss each way", c.keepVigil(lab.DB1, *alarmFor, c.packetLoss(10)))
}

func TestAlarmLevelOfPacketLoss(t *testing.T) {
	c := startForAlarms(t, lab.Options{RoundTrip: farApart})
	w := c.writeEverywhere()
	for percent := 15; percent < 100; percent += 5 {
		v := c.keepVigil(lab.DB1, *alarmStep, c.packetLoss(percent))
		fmt.Printf("%d%% loss each way: %s\n", percent, v)
		if v.alarm != "" {
			break
		}
	}
	must.Do(t, c.Settle(t.Context()))
	equal(t, "the time in which two nodes took writes", w.book.Entries().Overlap(), 0)
}
