//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/failoverd/failoverd/dnsctl"
	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/standin"
)

const (
	scaleRuns      = 3
	scaleTarget    = crowdLease + 3*time.Second
	scaleMemoryMiB = 150
)

// BenchmarkScale loses the region that has every service's primary and the Raft
// leader, in a new lab each time.
func BenchmarkScale(b *testing.B) {
	for _, size := range []int{2, 20, 50, 200} {
		var moved, ended []time.Duration
		var memory, cores float64
		for i := range scaleRuns {
			b.Run(fmt.Sprintf("%d-services/%d", size, i+1), func(b *testing.B) {
				c := startCrowd(b, size)
				if err := c.settle(); err != nil {
					fmt.Printf("Scale, %d services: MISSED, before any fault: %v\n", size, err)
					b.SkipNow()
				}
				idle := c.idleCores()
				peak := peakMiB(b, c.process(lab.S1))
				b.ReportMetric(peak, "first-leader-MiB")
				took, done := c.loseHome()
				for _, server := range c.ServersBut(lab.S1) {
					peak = max(peak, peakMiB(b, c.process(server)))
				}
				moved, ended, memory, cores = append(moved, took), append(ended, done), max(memory, peak), max(cores, idle)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(took.Seconds(), "all-moved-s")
				b.ReportMetric(done.Seconds(), "runs-ended-s")
				b.ReportMetric(peak, "server-MiB")
				b.ReportMetric(idle, "idle-cores")
			})
		}
		if n := len(moved); n > 0 {
			slices.Sort(moved)
			fmt.Printf("Scale, %d services, %d runs: all moved in median %.2f s, worst %.2f s (at most %s: %s); runs ended by %.2f s; "+
				"a server's peak %.0f MiB (under %d: %s), and %.2f cores at rest\n",
				size, n, moved[n/2].Seconds(), moved[n-1].Seconds(), scaleTarget, standing(moved[n-1] <= scaleTarget), slices.Max(ended).Seconds(),
				memory, scaleMemoryMiB, standing(memory < scaleMemoryMiB), cores)
		}
	}
}

// idleCores is how much processor the busiest server uses while nothing happens.
func (c *crowd) idleCores() float64 {
	// Its random length puts what follows at any moment of the cluster's loops.
	span := 4*time.Second + rand.N(time.Second)
	before := map[lab.Member]time.Duration{}
	for _, server := range c.Members {
		before[server] = processorTime(c.t, c.process(server))
	}
	time.Sleep(span)
	var most time.Duration
	for _, server := range c.Members {
		most = max(most, processorTime(c.t, c.process(server))-before[server])
	}
	return most.Seconds() / span.Seconds()
}

// loseHome returns how long it was until every service had a new primary that
// both servers named, and until the last run had ended.
func (c *crowd) loseHome() (moved, ended time.Duration) {
	leader, err := c.Leader(c.t.Context())
	must.Do(c.t, err, lab.Unless(leader.Region == lab.Home, "the leader has left the server that formed the cluster"))
	equal(c.t, "runs before the fault", len(c.allRuns()), 0)
	began := time.Now()
	must.Do(c.t, c.standIns[lab.Home].Signal(syscall.SIGSTOP))
	c.killRegion(lab.Home)

	// Nothing can have moved yet, and looking would take the processor from the servers.
	time.Sleep(time.Until(began.Add(crowdLease * 4 / 5)))
	for _, server := range c.ServersBut(lab.S1) {
		for i := range c.size {
			c.await(string(server.Name)+" to name the new primary of "+string(crowdService(i)), func(ctx context.Context) error {
				return c.At(lab.Outside, func() error {
					hosts, err := dnsctl.Lookup(ctx, c.nameServer(server).String(), crowdRecord(crowdService(i)))
					return lab.Unless(slices.Equal(hosts, []string{c.IP(lab.DB2).String()}), fmt.Sprint(hosts, err))
				})
			})
		}
	}
	named := time.Since(began)
	must.Do(c.t, c.awaitAll("end its run", func(s summary.ServiceStatus) bool { return s.Run == 0 && s.Epoch == 2 }))
	runs := c.allRuns()
	equal(c.t, "runs", len(runs), c.size)
	last := slices.MaxFunc(runs, func(a, b summary.Run) int { return a.Ended.Compare(b.Ended) })
	var steps []string
	for _, step := range last.Steps {
		steps = append(steps, fmt.Sprintf("%s %.2f+%.2f", step.ID, step.Started.Sub(began).Seconds(), step.Duration.Std().Seconds()))
	}
	c.t.Logf("the last run began %.2f s after the fault: %s", last.Started.Sub(began).Seconds(), strings.Join(steps, ", "))
	for _, run := range runs {
		equal(c.t, "the run of "+string(run.Service), run.Status, model.RunSucceeded)
		ended = max(ended, run.Ended.Sub(began))
	}
	return max(named, time.Since(began)-monotonic.Now().Sub(c.lastFirstWrite())), ended
}

func (c *crowd) allRuns() []summary.Run {
	runs, err := c.client.Runs(c.t.Context(), "")
	must.Do(c.t, err)
	return runs
}

// lastFirstWrite is when the last new primary began to write. Each must have
// waited for the end of the old one's lease.
func (c *crowd) lastFirstWrite() (last fencing.Instant) {
	leaseEnd, firstWrite := map[model.ServiceName]fencing.Instant{}, map[model.ServiceName]fencing.Instant{}
	for _, event := range c.told() {
		if event.Kind == standin.Extended && event.Epoch == 1 {
			leaseEnd[event.Service] = event.Deadline
		} else if event.Kind == standin.Writing && event.Epoch == 2 {
			firstWrite[event.Service], last = event.At, max(last, event.At)
		}
	}
	equal(c.t, "new primaries", len(firstWrite), c.size)
	for service, at := range firstWrite {
		if at <= leaseEnd[service] {
			c.t.Errorf("the new primary of %s wrote %s before the old lease had ended", service, leaseEnd[service].Sub(at))
		}
	}
	return last
}
