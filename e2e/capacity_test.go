//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/capacitytest"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func within(desired, least, most int) model.Size {
	return model.Size{Desired: desired, Bounded: true, Min: least, Max: most}
}

// outsideAt is an address of the test's own that the lab can reach.
func outsideAt(l *lab.Lab, port uint16) netip.AddrPort { return netip.AddrPortFrom(l.ClientIP(), port) }

// withGroups makes a lab in which each of the two regions has a fake Auto Scaling group.
func withGroups(t *testing.T, options lab.Options, capacity string) (c cluster, home, standby *capacitytest.Fleet) {
	long(t)
	t.Parallel()
	options.Edit = func(l *lab.Lab, topology string) string {
		const region = `%s: {jurisdiction: BR, aws: {region: %[1]s, endpoint: "http://%s", credentials_file: %q}}`
		credentials := filepath.Join(l.ScratchDir(), "aws")
		return strings.NewReplacer(
			"sao-paulo: {jurisdiction: BR}", fmt.Sprintf(region, lab.Home, outsideAt(l, 8101), credentials),
			"fortaleza: {jurisdiction: BR}", fmt.Sprintf(region, lab.Standby, outsideAt(l, 8102), credentials),
		).Replace(topology) + "    readiness: {every: 2s}\n    capacity: [" + capacity + "]\n"
	}
	c = create(t, options)
	must.Do(t, os.WriteFile(filepath.Join(c.ScratchDir(), "aws"), []byte("[default]\naws_access_key_id=testing\naws_secret_access_key=testing\n"), 0o644))
	home, standby = capacitytest.NewFleet(within(6, 3, 12), time.Second), capacitytest.NewFleet(within(2, 1, 4), 2*time.Second)
	c.serve(outsideAt(c.Lab, 8101), home.ASG())
	c.serve(outsideAt(c.Lab, 8102), standby.ASG())
	must.Do(t, c.Boot(t.Context()))
	return c, home, standby
}

func (c cluster) awaitSize(fleet *capacitytest.Fleet, want model.Size) {
	c.t.Helper()
	c.await("a size of "+want.String(), func(context.Context) error { return lab.Unless(fleet.Size() == want, "it is "+fleet.Size().String()) })
}

func (c cluster) awaitReadinessToSay(phrase string) {
	c.t.Helper()
	c.await("readiness to say "+phrase, func(context.Context) error {
		said := c.drctl("readiness", "--json").stdout
		return lab.Unless(strings.Contains(said, phrase), said)
	})
}

func TestGroupTakesOverWhatHomeRanAndIsPutBack(t *testing.T) {
	c, home, standby := withGroups(t, lab.Options{Leader: lab.LeaderAtHome, Drills: true}, "{driver: asg, group: web, active: home, standby: 1}")

	// A rehearsal finds a missing permission, and changes no size.
	standby.ReadOnly.Store(true)
	if run := c.drill("rehearsal", exitFailed); !strings.Contains(run.Error, "could not resize the group web in fortaleza") {
		t.Errorf("the rehearsal says %q", run.Error)
	}
	standby.ReadOnly.Store(false)
	c.drill("rehearsal", exitDone)
	equal(t, "the standby's size after a rehearsal", standby.Size(), within(2, 1, 4))

	// Readiness holds the standby to what home runs now.
	home.Autoscale(9)
	standby.Limit(3)
	standby.Autoscale(4)
	c.awaitReadinessToSay("could run only 3 of the 9 of capacity[0]: " + capacitytest.NoRoom)
	standby.Autoscale(2)
	standby.Limit(0)

	// The region takes its API and the leader with it.
	w := c.writeEverywhere()
	home.Hang.Store(true)
	standby.Throttle.Store(3)
	w.requireFailover(lab.DB1, lab.DB2, c.killRegion(lab.Home))
	equal(t, "the failover", c.awaitRunEnd(3).Status, model.RunSucceeded)
	w.stop()
	equal(t, "instances ready at its end", standby.Ready(), 9)
	standby.Autoscale(1)
	equal(t, "the size under an autoscaler", standby.Size(), within(9, 9, 9))

	home.Autoscale(3)
	home.Hang.Store(false)
	must.Do(t, c.RestartRegion(lab.Home))
	c.awaitStreaming(lab.DB1)
	c.drctl("switchover", "orders", "--to", "sao-paulo", "--yes").expect(exitDone)
	equal(t, "the standby's size after the failback", standby.Size(), within(2, 1, 4))
	c.awaitSize(home, within(9, 3, 12))

	// A planned move leaves home at its standby size, until the service is back.
	c.awaitStreaming(lab.DB2)
	c.drctl("switchover", "orders", "--to", "fortaleza", "--yes").expect(exitDone)
	equal(t, "home's size while it waits", home.Size(), within(1, 1, 12))
	c.awaitStreaming(lab.DB1)
	c.drctl("switchover", "orders", "--to", "sao-paulo", "--yes").expect(exitDone)
	c.awaitSize(home, within(9, 3, 12))
	equal(t, "the standby's size in the end", standby.Size(), within(2, 1, 4))
}

func TestNextLeaderPutsBackWhatAnAbortedRunRaised(t *testing.T) {
	c, home, standby := withGroups(t, lab.Options{}, "{driver: asg, group: web, active: 8}")
	standby.Limit(3)
	c.drctl("switchover", "orders", "--to", "fortaleza", "--yes", "--detach").expect(exitDone)
	c.awaitSize(standby, within(8, 8, 8))

	leader, err := c.Leader(t.Context())
	must.Do(t, err)
	c.killHosts(leader)
	_, err = c.Leader(t.Context(), c.ServersBut(leader)...)
	must.Do(t, err)
	c.drctl("run", "abort", "1", "--yes").expect(exitDone)
	c.awaitSize(standby, within(2, 1, 4))
	equal(t, "calls to the region that it would have left", home.Calls.Load(), 0)
}

func TestPrometheusQueryJudgesARegionButItsLossDoesNot(t *testing.T) {
	long(t)
	t.Parallel()
	c := create(t, lab.Options{Edit: func(l *lab.Lab, topology string) string {
		return strings.Replace(topology, "    probes:\n", fmt.Sprintf("    probes:\n      - {prometheus: {sao-paulo: \"http://%s\"}, query: errors, below: 0.05}\n", outsideAt(l, 9090)), 1)
	}})
	var value atomic.Pointer[string]
	value.Store(new("0.01"))
	c.serve(outsideAt(c.Lab, 9090), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if now := value.Load(); now != nil {
			fmt.Fprintf(w, `{"status":"success","data":{"resultType":"vector","result":[{"metric":{},"value":[1,%q]}]}}`, *now)
			return
		}
		<-r.Context().Done()
	}))
	must.Do(t, c.Boot(t.Context()))
	health := func(s summary.ServiceStatus) string {
		for _, region := range s.Regions {
			if region.Name == lab.Home {
				return region.Application
			}
		}
		return ""
	}
	value.Store(nil)
	c.awaitService(lab.Service, "degraded with no data", func(s summary.ServiceStatus) bool {
		if health(s) == "down" {
			t.Fatal("a Prometheus that hangs makes the region down")
		}
		return health(s) == "degraded"
	})
	value.Store(new("0.5"))
	c.awaitService(lab.Service, "down by its query", func(s summary.ServiceStatus) bool { return health(s) == "down" })
}
