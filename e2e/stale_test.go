//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func TestPrimaryPutBackFromASnapshotIsNotStarted(t *testing.T) {
	c := start(t, lab.Options{Lease: 2 * shortLease, Durability: model.Async})
	w := c.writeEverywhere()
	snapshot := filepath.Join(c.ScratchDir(), "snapshot")
	must.Do(t, c.Freeze(lab.DB1.Part(lab.Postgres)), exec.Command("cp", "-a", c.DataDir(lab.DB1), snapshot).Run(), c.Thaw(lab.DB1.Part(lab.Postgres)))
	w.awaitCommit(lab.DB1, time.Now().Add(time.Second))
	w.replicated = time.Now()
	w.awaitCopies(lab.DB2)

	fault := c.killHosts(lab.DB1)
	must.Do(t, os.RemoveAll(c.DataDir(lab.DB1)), os.Rename(snapshot, c.DataDir(lab.DB1)))
	back := time.Now()
	must.Do(t, c.Start(lab.DB1))

	w.requireFailover(lab.DB1, lab.DB2, fault)
	w.requireNoCommit(lab.DB1, back)
	c.awaitLog(lab.DB1, "older than a standby's")
}

func TestPrimaryThatLostOnlyItsStateGetsANewEpoch(t *testing.T) {
	c := start(t, lab.Options{Mode: model.Manual})
	w := c.writeEverywhere()
	c.killHosts(lab.DB1)
	c.copyAfresh(lab.DB1)
	back := time.Now()
	must.Do(t, c.Start(lab.DB1))

	w.awaitCommit(lab.DB1, back)
	w.awaitCopies(lab.DB1, lab.DB2)
	equal(t, "the epoch", c.awaitState(model.Protected).Epoch, 2)
	equal(t, "runs", len(c.runs()), 0)
}

func TestPersonCanGoBackToTheOldPrimaryWhenTheNewIsLost(t *testing.T) {
	c := start(t, lab.Options{Mode: model.Manual})
	w := c.writeEverywhere()
	fault := c.killHosts(lab.DB1)
	c.awaitBlocked(lab.Service, "mode", true)
	before := w.commits()

	c.drctl("failover", "orders", "--yes", "--detach").expect(exitDone)
	w.requireFailover(lab.DB1, lab.DB2, fault)
	c.awaitSuccess(1)
	c.await("db2 to give up its lease", func(ctx context.Context) error {
		events, err := c.client.Events(ctx, api.EventsQuery{})
		return cmp.Or(err, lab.Unless(slices.ContainsFunc(events, func(e model.Event) bool { return strings.Contains(e.Message, "db2 needs no lease") }), "it has one"))
	})
	c.killHosts(lab.DB2)
	must.Do(t, c.Start(lab.DB1))

	c.awaitService(lab.Service, "down, with db1 stopped", func(s summary.ServiceStatus) bool {
		return s.State == model.Down && s.Nodes[0].Phase == string(model.PhaseStopped) && s.Nodes[1].Phase == "unreachable"
	})
	c.drctl("failover", "orders", "--yes", "--to", "db1", "--override", "cooldown").expect(exitRefused, "--to db1 --accept-data-loss")
	goBack := []string{"failover", "orders", "--yes", "--to", "db1", "--accept-data-loss", "--override", "cooldown"}
	c.drctl(goBack...).expect(exitRefused, "nothing can prove that db2 has stopped")

	c.emptyDataDir(lab.DB2)
	must.Do(t, c.Start(lab.DB2))
	c.awaitService(lab.Service, "without data", func(s summary.ServiceStatus) bool { return strings.Contains(s.Nodes[1].Detail, "is empty") })
	back := time.Now()
	const advice = "lose all that was written since"
	c.goAhead(c.awaitSaid(advice, "status").printed(advice)...).expect(exitDone)
	w.awaitCommit(lab.DB1, back)
	c.awaitRows(lab.DB1, before)
	equal(t, "the timeline of db1", c.sql(lab.DB1, "select left(pg_walfile_name(pg_current_wal_lsn()), 8)"), "00000003")
}

func TestMistakesInTheSettingsAreReportedAndStopNothing(t *testing.T) {
	long(t)
	// No node can try the first topology out, and a mistake that is already there holds no later change up.
	c := start(t, lab.Options{Edit: func(_ *lab.Lab, topology string) string {
		return strings.Replace(topology, "shared_buffers: 16MB", "shared_buffers: 16MB, shared_bufers: 1GB", 1)
	}})
	w := c.writeEverywhere()
	c.drctl("apply", "--yes", "-f", c.editedTopology(`hba: [`, `hba: ["host all all 10.0.0.0/8 trsut", `)).expect(exitUsage, "line 1 of hba")
	c.applyEdited("shared_buffers: 16MB", "shared_buffers: 24MB, work_mem: 7MB")
	c.awaitService(lab.Service, "warned of", func(s summary.ServiceStatus) bool {
		return len(s.Warnings) == 2 && !slices.ContainsFunc(s.Warnings, func(warning string) bool {
			return !strings.Contains(warning, "shared_bufers") || !strings.Contains(warning, "shared_buffers")
		})
	})
	equal(t, "work_mem", c.sql(lab.DB1, "show work_mem"), "7MB")

	c.killHosts(lab.DB2)
	must.Do(t, c.Start(lab.DB2))
	w.awaitCopies(lab.DB2)
	equal(t, "shared_buffers after a restart", c.sql(lab.DB2, "show shared_buffers"), "24MB")
	equal(t, "failed writes on the primary", len(w.book.Entries().On(lab.DB1.Name).Failed()), 0)
}
