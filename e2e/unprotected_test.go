//go:build e2e

package e2e

import (
	"context"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func (r result) without(phrases ...string) {
	r.t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(r.stdout+r.stderr, phrase) {
			r.t.Errorf("it says %q:\n%s%s", phrase, r.stdout, r.stderr)
		}
	}
}

// requireAlike waits for readiness to find no difference between the nodes.
func (c cluster) requireAlike() {
	c.t.Helper()
	c.await("the nodes to be alike", func(context.Context) error {
		said := c.drctl("readiness", "orders").stdout
		for _, phrase := range []string{"same settings", "same clients", "sorts text alike", "dictionaries in use", "same rules for time zones", "would accept each"} {
			if !strings.Contains(said, phrase) {
				return lab.Unless(false, said)
			}
		}
		return nil
	})
}

func TestWhatAStandbyDoesNotProtectIsNamedAndNeverCalledSafe(t *testing.T) {
	c := start(t, lab.Options{Drills: true})
	c.awaitLossless(lab.DB2)
	c.requireAlike()

	t.Log("a difference that would break an application")
	c.sql(lab.DB1, "alter system set statement_timeout = '1h'")
	c.sql(lab.DB1, "select pg_reload_conf()")
	c.drctl("readiness", "orders").expect(exitFailed, `statement_timeout is "1h" on db1 and "0" on db2`)
	c.sql(lab.DB1, "alter system reset statement_timeout")
	c.sql(lab.DB1, "select pg_reload_conf()")

	t.Log("a paused replay")
	c.sql(lab.DB2, "select pg_wal_replay_pause()")
	c.awaitService("orders", "degraded", func(s summary.ServiceStatus) bool {
		return s.State == model.Degraded && strings.Contains(s.Reason, "paused")
	})
	c.sql(lab.DB2, "select pg_wal_replay_resume()")
	c.awaitState(model.Protected)

	t.Log("an unlogged table")
	c.sql(lab.DB1, "create unlogged table carts as select generate_series(1, 1000)")
	c.drctl("switchover", "orders", "--yes").expect(exitRefused, "public.carts", "drctl switchover orders --accept-data-loss")
	c.drctl("switchover", "orders", "--at", "in 1h", "--yes").expect(exitRefused, "public.carts", "--accept-data-loss --at")
	c.drctl("switchover", "--region", "sao-paulo", "--yes").expect(exitRefused, "public.carts", "--region sao-paulo")
	c.drctl("drill", "run", "quarterly", "--yes").expect(exitRefused, "public.carts", "--accept-data-loss")
	c.drctl("readiness", "orders").expect(exitDone, "public.carts")
	c.drctl("status").expect(exitDone, "public.carts").without("has every commit")
	c.drctl("failover", "orders", "--dry-run").expect(exitDone, "public.carts").without("loss  none", "nothing would be lost")
	equal(t, "the rows", c.sql(lab.DB1, "select count(*)::text from carts"), "1000")
	c.drctl("switchover", "orders", "--accept-data-loss", "--yes").expect(exitDone, "public.carts").without("loss  none", "no acknowledged commit was lost")
	c.awaitLossless(lab.DB1)
	c.awaitState(model.Protected)

	t.Log("neither that nor commits which do not wait hold up a failover")
	c.sql(lab.DB2, "insert into carts values (1)")
	c.sql(lab.DB2, "create role batch")
	c.sql(lab.DB2, "alter role batch set synchronous_commit = off")
	c.awaitService("orders", "both to be named", func(s summary.ServiceStatus) bool {
		return strings.Contains(s.Reason, "the role batch") && strings.Contains(s.Reason, "public.carts")
	})
	c.awaitMetrics(lab.S3, `service_unprotected{kind="asynchronous",service="orders"} 1`, `service_unprotected{kind="unlogged",service="orders"} 1`)
	c.drctl("status").expect(exitDone, "do not wait for the standby").without("lossless")
	c.await("the alert", func(context.Context) error {
		return lab.Unless(strings.Contains(c.drctl("events").stdout, "the role batch"), "there is none")
	})
	c.killHosts(lab.DB2)
	c.awaitSuccess(2)
	c.drctl("run", "show", "2").expect(exitDone, "at most", "the role batch", "public.carts").without("no acknowledged commit was lost")
	c.drctl("report").expect(exitDone, "the role batch", "public.carts")
	must.Do(t, c.Start(lab.DB2))
	c.awaitState(model.Protected)
	c.requireAlike()
}

func TestSwitchoversThatNobodyWatchesDoNotEmptyUnloggedTables(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Drills: true})
	c.sql(lab.DB1, "create unlogged table carts (id int)")

	t.Log("the table fills while the run is under way")
	c.sql(lab.DB2, "select pg_wal_replay_pause()")
	c.sql(lab.DB1, "create table behind ()")
	c.drctl("switchover", "orders", "--yes", "--detach").expect(exitDone)
	c.sql(lab.DB1, "insert into carts values (1)")
	c.sql(lab.DB2, "select pg_wal_replay_resume()")
	c.await("the run to end", func(context.Context) error { return lab.Unless(c.runs()[0].Status != model.RunRunning, "it runs") })
	c.drctl("run", "show", "1").expect(exitDone, "rolled back", "public.carts")
	equal(t, "the rows", c.sql(lab.DB1, "select count(*)::text from carts"), "1")

	t.Log("a drill's consent holds for its way back, and a scheduled switchover keeps its own")
	c.awaitState(model.Protected)
	c.drctl("drill", "run", "quarterly", "--accept-data-loss", "--yes").expect(exitDone, "public.carts")
	c.awaitState(model.Protected)
	c.sql(lab.DB1, "insert into carts values (1)")
	c.drctl("switchover", "orders", "--at", "in 1s", "--accept-data-loss", "--yes").expect(exitDone)
	c.awaitService("orders", "the move", func(s summary.ServiceStatus) bool {
		return s.State == model.Protected && s.Primary.Node == lab.DB2.Name
	})

	t.Log("the topology consents once")
	c.awaitState(model.Protected)
	c.sql(lab.DB2, "insert into carts values (1)")
	c.applyEdited("mode: automatic", "mode: automatic\n      accept_unlogged_loss: true").expect(exitDone)
	c.drctl("switchover", "orders", "--yes").expect(exitDone, "public.carts")
}

// The primary cannot finish its stop while its background writer is frozen, so each fault strikes in the drain.
func TestTargetThatIsLostInADrainStopsWritesForLessThanAFailover(t *testing.T) {
	long(t)
	// Most of the time is a restart of PostgreSQL, which takes several seconds on a busy host.
	const lease = 10 * time.Second
	c, target := start(t, lab.Options{Lease: lease}), lab.Parts(lab.DB2)
	for _, fault := range []struct {
		name         string
		strike, mend func() error
	}{
		{"frozen", func() error { return c.Freeze(target...) }, func() error { return c.Thaw(target...) }},
		{"killed", func() error { return c.Kill(target...) }, func() error { return c.Start(lab.DB2) }},
	} {
		c.awaitLossless(lab.DB2)
		c.awaitState(model.Protected)
		w := c.write(c.PinnedWriter(lab.DB1))
		w.awaitCommit(lab.DB1, time.Time{})
		holder := c.backend(lab.DB1, "select pid from pg_stat_activity where backend_type = 'background writer'")
		must.Do(t, holder.Signal(syscall.SIGSTOP))
		c.drctl("switchover", "orders", "--yes", "--detach").expect(exitDone)
		c.await("writes to stop", func(context.Context) error { return lab.Unless(len(w.book.Entries().Failed()) > 0, "they go on") })
		struck := time.Now()
		must.Do(t, fault.strike(), holder.Signal(syscall.SIGCONT))
		w.awaitCommit(lab.DB1, time.Now())
		w.stop()

		stopped := w.commits().Since(struck)[0].Answered.Sub(struck)
		t.Logf("%s: writes resumed %s after the fault", fault.name, stopped.Round(time.Millisecond))
		if stopped >= lease {
			t.Errorf("%s: that is no sooner than a failover, with a lease of %s", fault.name, lease)
		}
		equal(t, "the run", c.runs()[0].Status, model.RunRolledBack)
		must.Do(t, fault.mend())
		w.awaitCopies(lab.DB1, lab.DB2)
	}
}
