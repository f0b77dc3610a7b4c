//go:build e2e

package e2e

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/proc"
	"github.com/failoverd/failoverd/internal/platform/monotonic"
	"github.com/failoverd/failoverd/internal/testkit/dnstest"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/standin"
)

const (
	floodCallers = 500
	floodLength  = 8 * time.Second
	dnsRounds    = 3
	dnsRound     = 3 * time.Second
)

var floodServices = flag.Int("flood.services", 20, "how many services the servers have in BenchmarkDNS and BenchmarkFlood")

// dnsResult is what dnsperf found.
type dnsResult struct{ sent, answered, perSecond, meanSeconds float64 }

// dnsperf asks for every service's name in turn, and requires that each reply is a success.
func (c *crowd) dnsperf(server lab.Member, port uint16, length time.Duration, flags ...string) (result dnsResult) {
	var names string
	for i := range c.size {
		names += crowdRecord(crowdService(i)) + " A\n"
	}
	file := filepath.Join(c.t.TempDir(), "names")
	must.Do(c.t, os.WriteFile(file, []byte(names), 0o600))
	cmd := exec.Command("dnsperf", append(flags, "-s", c.IP(server).String(), "-p", strconv.Itoa(int(port)), "-d", file, "-t", "1", "-l", fmt.Sprint(length.Seconds()))...)
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	must.Do(c.t, c.At(lab.Outside, cmd.Start))
	must.Do(c.t, cmd.Wait())
	_, summary, _ := strings.Cut(output.String(), "Statistics:")
	var successes float64
	for label, figure := range map[string]*float64{
		"Queries sent:": &result.sent, "Queries completed:": &result.answered, "NOERROR": &successes,
		"Queries per second:": &result.perSecond, "Average Latency (s):": &result.meanSeconds,
	} {
		_, rest, _ := strings.Cut(summary, label)
		if _, err := fmt.Sscan(rest, figure); err != nil {
			c.t.Fatalf("dnsperf gave no %q: %s", label, summary)
		}
	}
	equal(c.t, "answers that are a success", successes, result.answered)
	return result
}

// BenchmarkDNS puts the same names in a live server and in BIND on the same host, and asks each in turns.
func BenchmarkDNS(b *testing.B) {
	const bindPort = 5399
	c := startCrowd(b, *floodServices)
	must.Do(b, c.settle())
	var records string
	for i := range c.size {
		records += fmt.Sprintf("%s A %s\n", crowdService(i), c.IP(lab.DB1))
	}
	bind := dnstest.StartBIND(b, dnstest.Place{Address: c.Address(lab.S2, bindPort), At: func(do func() error) error { return c.At(lab.S2.Region, do) }}, lab.Zone, records)
	named, _ := proc.Find(bind.PID())
	servers := []struct {
		name                  string
		port                  uint16
		process               proc.ID
		rates, costs, latency []float64
	}{{name: "failoverd", port: lab.DNSPort, process: c.process(lab.S2)}, {name: "BIND", port: bindPort, process: named.ID}}
	for range dnsRounds {
		for i := range servers {
			s := &servers[i]
			before := processorTime(b, s.process)
			flatOut := c.dnsperf(lab.S2, s.port, dnsRound, "-q", "100")
			s.costs = append(s.costs, (processorTime(b, s.process)-before).Seconds()/flatOut.answered)
			s.rates = append(s.rates, flatOut.perSecond)
			s.latency = append(s.latency, c.dnsperf(lab.S2, s.port, time.Second, "-Q", "1000").meanSeconds)
		}
	}
	b.ReportMetric(0, "ns/op")
	median := func(all []float64) float64 { return slices.Sorted(slices.Values(all))[len(all)/2] }
	for _, s := range servers {
		fmt.Printf("DNS, %s, median of %d: %.0f answers a second (%.0f to %.0f), %.1f µs of processor each; mean latency %.0f µs at 1,000 a second\n",
			s.name, dnsRounds, median(s.rates), slices.Min(s.rates), slices.Max(s.rates), median(s.costs)*1e6, median(s.latency)*1e6)
	}
}

// BenchmarkFlood floods the leader in one way after another. It times the
// leader's own answer to each renewal, which a majority would otherwise hide, and an admin's status.
func BenchmarkFlood(b *testing.B) {
	c := startCrowd(b, *floodServices, "-time-renewals")
	must.Do(b, c.settle())
	queries := func(flags ...string) func() string {
		return func() string {
			result := c.dnsperf(lab.S1, lab.DNSPort, floodLength, flags...)
			return fmt.Sprintf("%.0f sent, %.0f answered", result.sent, result.answered)
		}
	}
	for _, flood := range []struct {
		name string
		run  func() string
	}{
		{"none", func() string { time.Sleep(floodLength); return "nothing sent" }},
		{"DNS over UDP", queries("-q", "65000", "-c", "8")},
		{"DNS over TCP", queries("-m", "tcp", "-q", "10000", "-c", "256")},
		{"status", func() string { return c.floodAPI(api.RouteStatus, false) }},
		{"report", func() string { return c.floodAPI(api.RouteEvidence, false) }},
		{"status, each on a new connection", func() string { return c.floodAPI(api.RouteStatus, true) }},
	} {
		ctx, stop := context.WithCancel(b.Context())
		admin := make(chan time.Duration, 1)
		go func() { admin <- c.slowestStatus(ctx) }()
		began := monotonic.Now()
		outcome := flood.run()
		ended := monotonic.Now()
		stop()
		// A renewal that hangs is told of when it is given up.
		time.Sleep(crowdLease / 2)
		took, left := c.renewals(began, ended)
		const interval = crowdLease / fencing.RenewalsPerLease
		worst := took[len(took)-1]
		fmt.Printf("Flood, %s (%s): %d renewals took median %.1f ms, 99%% %.1f ms, worst %.1f ms (before the next is due: %s); "+
			"least lease left %.2f s; the admin's slowest status %.0f ms; the leader's peak %.0f MiB\n",
			flood.name, outcome, len(took), took[len(took)/2].Seconds()*1e3, took[len(took)*99/100].Seconds()*1e3, worst.Seconds()*1e3,
			standing(worst < interval), left.Seconds(), (<-admin).Seconds()*1e3, peakMiB(b, c.process(lab.S1)))
	}
	b.ReportMetric(0, "ns/op")
	leader, err := c.Leader(b.Context())
	must.Do(b, err)
	equal(b, "the leader", leader.Name, lab.S1.Name)
	equal(b, "runs", len(c.allRuns()), 0)
}

// floodAPI calls a route as a viewer, from callers that ignore Retry-After.
func (c *crowd) floodAPI(route api.Route, reconnect bool) string {
	viewer, err := nodedir.Open(c.NodeDir("viewer"))
	must.Do(c.t, err)
	client := http.Client{Transport: &http.Transport{
		DialContext: c.Dialer(lab.Outside), DisableKeepAlives: reconnect, MaxIdleConnsPerHost: floodCallers,
		TLSClientConfig: viewer.Credentials.ClientTLS(model.Identity{Role: model.RoleServer, Name: lab.S1.Name}),
	}}
	defer client.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(c.t.Context(), floodLength)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, route.Method, "https://"+string(viewer.Servers[lab.S1.Name])+route.Path, nil)
	must.Do(c.t, err)
	var served, shed, failed atomic.Int64
	var callers sync.WaitGroup
	for range floodCallers {
		callers.Go(func() {
			for ctx.Err() == nil {
				reply, err := client.Do(request.Clone(ctx))
				if err == nil {
					_, err = io.Copy(io.Discard, reply.Body)
					_ = reply.Body.Close()
				}
				switch {
				case ctx.Err() != nil:
				case err == nil && reply.StatusCode == http.StatusOK:
					served.Add(1)
				case err == nil && reply.StatusCode == http.StatusServiceUnavailable && reply.Header.Get("Retry-After") != "":
					shed.Add(1)
				default:
					failed.Add(1)
				}
			}
		})
	}
	callers.Wait()
	return fmt.Sprintf("%d served, %d shed, %d failed", served.Load(), shed.Load(), failed.Load())
}

func (c *crowd) slowestStatus(ctx context.Context) (slowest time.Duration) {
	client, err := c.Client(lab.S1)
	for ; err == nil && ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		began := time.Now()
		_, err = client.Status(c.t.Context())
		slowest = max(slowest, time.Since(began))
	}
	if err != nil {
		c.t.Errorf("the admin's status: %v", err)
	} else {
		client.Close()
	}
	return slowest
}

// renewals returns, in order, how long the leader took over those of a period,
// and the least that was left of any lease when it was extended.
func (c *crowd) renewals(from, to fencing.Instant) (took []time.Duration, left time.Duration) {
	left = crowdLease
	deadlines := map[model.ServiceName]fencing.Instant{}
	for _, event := range c.told() {
		during := event.At >= from && event.At.Add(-event.Took) <= to
		if event.Kind == standin.Answered && event.Grantor == lab.S1.Name && during {
			took = append(took, event.Took)
		} else if event.Kind == standin.Extended {
			if during {
				left = min(left, deadlines[event.Service].Sub(event.At))
			}
			deadlines[event.Service] = event.Deadline
		}
	}
	must.Do(c.t, lab.Unless(len(took) > 0, "no renewal reached the leader"))
	slices.Sort(took)
	return took, left
}
