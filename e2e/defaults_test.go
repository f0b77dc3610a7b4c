//go:build e2e

package e2e

import (
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// measuredCost reads, from a plan, what waiting for the standby adds to a commit.
func measuredCost(t *testing.T, plan string) time.Duration {
	t.Helper()
	found := regexp.MustCompile(`measured now, that adds ([\d.]+) ms to each`).FindStringSubmatch(plan)
	must.Do(t, lab.Unless(found != nil, "the plan has no measured cost:\n"+plan))
	milliseconds, err := strconv.ParseFloat(found[1], 64)
	must.Do(t, err)
	return time.Duration(milliseconds * float64(time.Millisecond))
}

func TestApplySaysWhatWaitingCostsAndAsksForConsent(t *testing.T) {
	long(t)
	needNamespaces(t)
	const roundTrip = 40 * time.Millisecond
	c := start(t, lab.Options{Durability: model.Async, RoundTrip: roundTrip, Backups: true})

	plan := c.drctl("apply", "--dry-run", "-f", c.editedTopology("      durability: async\n", "")).
		expect(exitDone, "durability: async -> sync", "the commits of orders will wait for db2 in fortaleza")
	t.Log(plan.stderr)
	if cost := measuredCost(t, plan.stderr); cost < roundTrip {
		t.Errorf("a commit is said to cost %s, and a round trip takes %s", cost, roundTrip)
	}
	equal(t, "the standby that commits wait for after a dry run", c.sql(lab.DB1, "show synchronous_standby_names"), "")
	c.applyEdited("      durability: async\n", "")
	c.awaitService(lab.Service, "lossless", func(s summary.ServiceStatus) bool { return s.Nodes[1].Lossless })

	risky := c.editedTopology("parameters: {", "parameters: {FSYNC: n, ", "[main, mirror]", "[main]")
	c.drctl("apply", "--dry-run", "-f", risky).expect(exitDone, "needs --accept-corruption-risk", "needs --accept-backup-loss")
	c.drctl("apply", "--yes", "-f", risky).expect(exitRefused, "turns fsync off", "the repository mirror")
	c.drctl("apply", "--yes", "-f", risky, "--accept-backup-loss").expect(exitRefused, "--accept-corruption-risk --accept-backup-loss")
	equal(t, "fsync after the refusals", c.sql(lab.DB1, "show fsync"), "on")
	c.drctl("apply", "--yes", "-f", risky, "--accept-corruption-risk", "--accept-backup-loss").expect(exitDone)
	c.drctl("events").expect(exitDone, "with --accept-corruption-risk: orders turns fsync off", "with --accept-backup-loss: orders is no")

	// The default goes on alone when its only standby dies.
	w := c.write(c.PinnedWriter(lab.DB1))
	w.awaitCommit(lab.DB1, time.Time{})
	c.killHosts(lab.DB2)
	w.awaitCommit(lab.DB1, time.Now())
}
