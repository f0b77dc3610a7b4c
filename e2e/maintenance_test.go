//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

const postmasterStart = "select pg_postmaster_start_time()"

func TestParametersGoUpAndDownByRestart(t *testing.T) {
	c := start(t, lab.Options{Durability: model.Sync})
	w := c.writeEverywhere()
	c.applyEdited("max_connections: 50", "max_connections: 40, max_locks_per_transaction: 200, work_mem: 5MB").
		expect(exitDone, "need a restart: max_connections, max_locks_per_transaction; after this, run: drctl restart orders")
	c.awaitWarning("db2: these parameters wait for drctl restart")
	c.drctl("restart", "orders", "--yes").expect(exitDone, "restarted db2, db1, db2")
	for _, node := range c.Of(lab.Agent) {
		equal(t, "the settings of "+string(node.Name), c.sql(node,
			"select current_setting('max_connections'), current_setting('max_locks_per_transaction'), current_setting('work_mem')"), "40|200|5MB")
	}
	c.awaitService(lab.Service, "protected with no warning", func(s summary.ServiceStatus) bool { return s.State == model.Protected && len(s.Warnings) == 0 })
	w.awaitCommit(lab.DB1, time.Now())
	w.awaitCopies(lab.DB1, lab.DB2)

	changed := time.Now()
	c.applyEdited("lease: 3s", "lease: 4s", "durability: sync", "durability: async")
	c.awaitEvent("holds a lease of 4s")
	c.awaitLossless(lab.Member{})
	w.awaitCommit(lab.DB1, time.Now())
	equal(t, "writes that failed for the change of terms", len(w.book.Entries().On(lab.DB1.Name).Since(changed).Failed()), 0)
	c.awaitSuccess(1)
}

func TestDuringAPauseADBACanStopPostgreSQL(t *testing.T) {
	long(t)
	// The stop outlasts the budget, in which both nodes must then start.
	const budget = 8 * time.Second
	c := start(t, lab.Options{RestartBudget: budget})
	w := c.writeEverywhere()
	c.drctl("pause", "orders", "--yes").expect(exitDone)
	for _, node := range []lab.Member{lab.DB2, lab.DB1} {
		_, err := c.RunPostgresTool(t.Context(), node, "pg_ctl", "stop", "-D", c.DataDir(node))
		must.Do(t, err)
	}
	stopped := time.Now()
	must.Do(t, c.Terminate(lab.DB1), c.Start(lab.DB1))
	w.requireNoCommit(lab.DB1, stopped)
	w.requireNoCommit(lab.DB2, stopped)
	time.Sleep(time.Until(stopped.Add(budget + time.Second)))
	equal(t, "PostgreSQL runs", c.Running(lab.DB1.Part(lab.Postgres)) || c.Running(lab.DB2.Part(lab.Postgres)), false)
	c.drctl("status").expect(exitDone, "stopped during the pause")

	c.drctl("resume", "orders", "--yes").expect(exitDone)
	w.awaitCommit(lab.DB1, time.Now().Add(c.Lease.Std()))
	c.awaitState(model.Protected)
	w.awaitCopies(lab.DB1, lab.DB2)
	equal(t, "runs", len(c.runs()), 0)
}

func TestDaemonIsUpgradedOneMemberAtATime(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Durability: model.Sync})
	w := c.writeEverywhere()
	started := c.sql(lab.DB1, postmasterStart) + c.sql(lab.DB2, postmasterStart)
	// As a package does: a new file takes the name, and the guards go on running the old one.
	program, err := os.ReadFile(failoverd)
	must.Do(t, err, c.ReplaceDaemon(append(program, "another build"...)))
	for _, m := range slices.Concat(c.Of(lab.Server), c.Of(lab.Agent)) {
		must.Do(t, c.Terminate(m), c.Start(m), c.Settle(t.Context()))
	}
	w.awaitCommit(lab.DB1, time.Now().Add(c.Lease.Std()))
	equal(t, "failed writes", len(w.book.Entries().On(lab.DB1.Name).Failed()), 0)
	equal(t, "when PostgreSQL started", c.sql(lab.DB1, postmasterStart)+c.sql(lab.DB2, postmasterStart), started)
	equal(t, "runs", len(c.runs()), 0)
	// The new agent still commands the old guard.
	began := time.Now()
	c.drctl("switchover", "orders", "--yes").expect(exitDone)
	w.requireNoLoss(lab.DB1, lab.DB2, began)
}

func TestStandbyAndServiceAreAddedAndRemovedLive(t *testing.T) {
	long(t)
	t.Parallel()
	var standby string
	c := create(t, lab.Options{SecondStandby: true})
	content, err := os.ReadFile(c.TopologyFile())
	for line := range strings.Lines(string(content)) {
		if strings.HasPrefix(strings.TrimSpace(line), "db3:") {
			standby = line
		}
	}
	all := c.Members
	c.Members = slices.DeleteFunc(slices.Clone(all), func(m lab.Member) bool { return m == lab.DB3 })
	must.Do(t, err, os.WriteFile(c.TopologyFile(), bytes.Replace(content, []byte(standby), nil, 1), 0o644), c.Boot(t.Context()))
	w := c.writeEverywhere()

	const service = "services:\n  web: {home: fortaleza}\n"
	c.Members = all
	c.applyEdited("      nodes:\n", "      nodes:\n"+standby, "services:\n", service)
	must.Do(t, c.Start(lab.DB3))
	c.awaitEvent("standbys: db2, db3")
	c.awaitService("web", "there", func(s summary.ServiceStatus) bool { return s.ActiveRegion == lab.Standby })

	c.applyEdited("        db2: {", "        #db2: {", service, "services:\n").expect(exitDone, "db2 keeps its data")
	c.awaitEvent("standbys: db3")
	c.killHosts(lab.DB2)
	_, err = os.Stat(filepath.Join(c.DataDir(lab.DB2), "PG_VERSION"))
	must.Do(t, err)
	c.await("the slot of db2 to go", func(context.Context) error {
		slots := c.sql(lab.DB1, "select slot_name from pg_replication_slots")
		return lab.Unless(slots == "failoverd_db3", "the slots are "+slots)
	})
	equal(t, "failed writes", len(w.book.Entries().On(lab.DB1.Name).Failed()), 0)
	w.awaitCopies(lab.DB3)
	w.requireFailover(lab.DB1, lab.DB3, c.killRegion(lab.Home))
}
