//go:build e2e

package e2e

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func TestNextLeaderFinishesTheSameRun(t *testing.T) {
	t.Parallel()
	for _, step := range []string{"revoke", "fence", "promote", "first-write", "scale", "dns-database", "dns", "verify"} {
		for _, failpoint := range []string{"before-" + step, "after-" + step} {
			t.Run(failpoint, func(t *testing.T) {
				if !slices.Contains([]string{"after-revoke", "after-fence", "after-promote", "before-dns"}, failpoint) {
					long(t)
				}
				killLeaderAt(t, failpoint)
			})
		}
	}
}

func killLeaderAt(t *testing.T, failpoint string) {
	c := start(t, lab.Options{Hooks: scaleHook, Edit: func(_ *lab.Lab, topology string) string { return topology + scaleByCommand }})
	w := c.writeEverywhere()
	must.Do(t, os.WriteFile(filepath.Join(c.ScratchDir(), failpoint), nil, 0o644))

	// Only the primary's host is lost, so that a majority outlives the leader.
	fault := time.Now()
	must.Do(t, c.Freeze(lab.Parts(lab.DB1)...))
	var survivors []lab.Member
	c.await("the leader to die "+failpoint, func(context.Context) error {
		survivors = slices.DeleteFunc(c.Of(lab.Server), func(m lab.Member) bool { return !c.Running(m.Part(lab.Server)) })
		return lab.Unless(len(survivors) == 2, "it is not so that one server has died")
	})

	w.requireFailover(lab.DB1, lab.DB2, fault)
	c.awaitSuccess(1)
	c.awaitDig(lab.DatabaseName, lab.DB2, survivors...)
	c.awaitDig(lab.AppName, lab.App2, survivors...)

	equal(t, "the timeline of db2", c.sql(lab.DB2, "select left(pg_walfile_name(pg_current_wal_lsn()), 8)"), "00000002")
	equal(t, "the epoch", c.service().Epoch, 2)
	events, err := c.client.Events(t.Context(), api.EventsQuery{Service: lab.Service})
	must.Do(t, err)
	equal(t, "grants of an epoch", len(slices.DeleteFunc(events, func(e model.Event) bool { return e.Kind != "grant" })), 1)
}
