//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// earlier is a lab of the programs in FAILOVERD_EARLIER, which make e2e-upgrade builds.
func earlier(t *testing.T, options lab.Options) cluster {
	t.Helper()
	dir := os.Getenv("FAILOVERD_EARLIER")
	if dir == "" {
		t.Skip("FAILOVERD_EARLIER names no directory with the last release's programs")
	}
	t.Parallel()
	options.Failoverd, options.Drctl, options.Lease = filepath.Join(dir, "failoverd"), filepath.Join(dir, "drctl"), 5*time.Second
	return create(t, options)
}

// upgrade follows the manual. Replication and the probes must work in each mix of versions.
func (w *traffic) upgrade() {
	w.t.Helper()
	for _, program := range []string{failoverd, drctl} {
		installed := filepath.Join(w.Dir, "bin", filepath.Base(program))
		must.Do(w.t, os.Remove(installed), os.WriteFile(installed, []byte(w.read(program)), 0o755))
	}
	for _, m := range append(w.Of(lab.Server), lab.DB2, lab.DB1) {
		must.Do(w.t, w.Terminate(m), w.Start(m))
		w.awaitOutcome(time.Now().Add(api.Freshness))
		must.Do(w.t, w.Settle(w.t.Context()))
		w.awaitService(lab.Service, "up for the probes", func(s summary.ServiceStatus) bool {
			return !slices.ContainsFunc(s.Regions, func(r summary.RegionStatus) bool { return r.Database != "up" && r.Database != "" })
		})
		w.awaitCopies(lab.DB2)
	}
	equal(w.t, "runs", len(w.runs()), 0)
}

func TestRollingUpgradeFromTheLastRelease(t *testing.T) {
	c := earlier(t, lab.Options{})
	must.Do(t, c.Boot(t.Context()))
	pinned := c.write(c.PinnedWriter(lab.DB1))
	pinned.upgrade()
	equal(t, "the standby that commits wait for before an apply", c.sql(lab.DB1, "show synchronous_standby_names"), "")
	c.drctl("apply", "--yes", "-f", c.TopologyFile()).expect(exitDone, "durability: async -> sync", "measured now")
	c.awaitLossless(lab.DB2)
	pinned.stop()
	equal(t, "commits lost", len(c.writeEverywhere().requireFailover(lab.DB1, lab.DB2, c.killRegion(lab.Home)).Lost), 0)
}

func TestRollingUpgradeOfAnAdoptedDatabaseAndItsWayBackToItsOwnTLS(t *testing.T) {
	c := earlier(t, lab.Options{Edit: onlyOwnersHBA})
	i := installation{c, true}
	i.makePrimary()
	i.makeStandby(lab.DB2)
	i.join()
	c.drctl("adopt", "orders", "--yes").expect(exitDone, "in place of "+i.path(lab.DB1, "own.pem"))
	c.awaitState(model.Protected)
	pinned := c.write(c.PinnedWriter(lab.DB1))
	pinned.upgrade()
	pinned.stop()

	c.drctl("release", "orders", "--yes").expect(exitDone)
	c.drctl("adopt", "orders", "--yes").expect(exitDone)
	c.awaitState(model.Protected)
	w := c.write(i.verifyingWriter(lab.DB1), i.verifyingWriter(lab.DB2))
	w.awaitCommit(lab.DB1, time.Time{})
	w.requireFailover(lab.DB1, lab.DB2, c.killHosts(lab.DB1))
}
