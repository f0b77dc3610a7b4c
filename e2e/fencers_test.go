//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/cloudtest"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// The AWS regions of the lab's home and standby.
const homeAWS, standbyAWS = "sa-east-1", "sa-east-2"

func cloudAddress(l *lab.Lab) netip.AddrPort { return netip.AddrPortFrom(l.ClientIP(), 14566) }

// inCloud has a lab's regions call the fake that the test serves at [cloudAddress].
func inCloud(t *testing.T, l *lab.Lab, topology string) string {
	return strings.NewReplacer(
		"regions:\n  sao-paulo: {", fmt.Sprintf("aws: {endpoint: \"http://%s\", credentials_file: %q}\nregions:\n  sao-paulo: {aws: {region: %s}, ",
			cloudAddress(l), cloudtest.Credentials(t, l.ScratchDir()), homeAWS),
		"fortaleza: {jurisdiction", "fortaleza: {aws: {region: "+standbyAWS+"}, jurisdiction",
	).Replace(topology)
}

func called(cloud *cloudtest.Cloud, part string) bool {
	return slices.ContainsFunc(cloud.Calls(), func(call string) bool { return strings.Contains(call, part) })
}

func startFenced(t *testing.T) (cluster, *cloudtest.Cloud) {
	long(t)
	c := start(t, lab.Options{Edit: func(l *lab.Lab, topology string) string {
		return inCloud(t, l, topology) + "    fencers: [{driver: ec2, instances: {db1: i-00000001, db2: i-00000002}}]\n"
	}})
	cloud := &cloudtest.Cloud{Delay: 200 * time.Millisecond, Machines: map[string]*cloudtest.Machine{
		"i-00000001": {Region: homeAWS, State: "running"}, "i-00000002": {Region: standbyAWS, State: "running"},
	}}
	c.serve(cloudAddress(c.Lab), cloud)
	return c, cloud
}

func TestFencerIsSkippedAfterASurrenderAndOtherwiseRequired(t *testing.T) {
	c, cloud := startFenced(t)
	c.drctl("switchover", "orders", "--yes").expect(exitDone)
	equal(t, "a switchover stops an instance", called(cloud, "StopInstances"), false)
	c.awaitState(model.Protected)
	c.drctl("readiness").expect(exitDone, "needs the API of fortaleza")

	w := c.writeEverywhere()
	w.awaitCommit(lab.DB2, time.Now())
	cloud.With(func() { cloud.Down = []string{standbyAWS} })
	fault := c.killHosts(lab.DB2)
	equal(t, "the way on", c.awaitState(model.Blocked).Refusal.Command, "drctl failover orders --assume-fenced")
	equal(t, "db1 is in recovery", c.sql(lab.DB1, "select pg_is_in_recovery()"), "t")

	cloud.With(func() { cloud.Down = nil })
	w.awaitCommit(lab.DB1, fault)
	c.awaitSuccess(2)
	c.drctl("run", "show", "2").expect(exitDone, "the lease of db2 has ended", "the instance i-00000002 is stopped")
	c.drctl("status").expect(exitDone, "start the instance i-00000002")
	cloud.With(func() { equal(t, "the new primary's instance", cloud.Machines["i-00000001"].State, "running") })
}

func TestAssumeFencedTakesOverFromAFencerThatCannotBeReached(t *testing.T) {
	c, cloud := startFenced(t)
	cloud.With(func() { cloud.Down = []string{homeAWS} })
	w := c.writeEverywhere()
	fault := c.killRegion(lab.Home)
	c.follow(c.awaitSaid("--assume-fenced", "status"), "to go ahead").expect(exitDone, "the lease of db1 has ended")
	w.requireFailover(lab.DB1, lab.DB2, fault)
	c.drctl("events").expect(exitDone, "gave their word, with --assume-fenced")
}

func TestRunAbortedAfterAFencerActedSaysWhatToUndoAndRollsBack(t *testing.T) {
	c, cloud := startFenced(t)
	cloud.With(func() { cloud.Machines["i-00000001"].Stuck = true })
	w := c.writeEverywhere()
	fault := c.killHosts(lab.DB1)
	c.await("the instance to be stopping", func(context.Context) error { return lab.Unless(called(cloud, "StopInstances"), "it is not") })
	c.drctl("run", "abort", "1", "--yes").expect(exitDone)
	c.drctl("status").expect(exitDone, "to bring it back: start the instance i-00000001")
	must.Do(t, c.Start(lab.DB1))
	w.awaitCommit(lab.DB1, time.Now())
	w.requireNoCommit(lab.DB2, fault)
	equal(t, "the epoch", c.awaitState(model.Protected).Epoch, 2)
}
