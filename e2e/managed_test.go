//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/cloudtest"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

const (
	managedPort = 25432
	ledgerName  = "ledger." + lab.Zone
)

// managedLab has the service ledger beside the lab's own. Its members "one" and "two" are
// real servers, at the addresses of db1 and db2.
type managedLab struct {
	cluster
	cloud    *cloudtest.Cloud
	one, two *pgtest.Server
	home     *cloudtest.Endpoint
}

func startManaged(t *testing.T, driver model.DatabaseDriver, keys string) managedLab {
	long(t)
	aurora, kind, global := driver == model.DriverAurora, "instance", ""
	if aurora {
		kind, global = "cluster", "global_cluster: all"
	}
	m := managedLab{cluster: start(t, lab.Options{Edit: func(l *lab.Lab, topology string) string {
		return inCloud(t, l, topology) + fmt.Sprintf(`  ledger:
    home: sao-paulo
    objectives: {rto: 10m, rpo: 30s}
    records: [{name: %s, target: primary}]
    database:
      driver: %s
      %s
      login: {user: watcher, tls: false}
      regions:
        sao-paulo: {%s: one, endpoint: "%s"}
        fortaleza: {%[4]s: two, endpoint: "%[6]s"}
`, ledgerName, driver, global, kind, l.Address(lab.DB1, managedPort), l.Address(lab.DB2, managedPort)) + keys
	}})}
	m.one = pgtest.Start(t)
	m.one.Exec("create role watcher login", "create schema failoverd authorization watcher", "create table entries as select 1", "grant select on entries to watcher")
	m.two = m.one.Standby()
	m.home = m.expose(lab.Home, m.Address(lab.DB1, managedPort), m.one)
	m.expose(lab.Standby, m.Address(lab.DB2, managedPort), m.two)
	one := &cloudtest.Database{Region: homeAWS, ID: "one", Cluster: aurora, Global: aurora, Writer: aurora, Groups: []string{"sg-00000001"}}
	two := &cloudtest.Database{Region: standbyAWS, ID: "two", Cluster: aurora, Global: aurora, Source: one}
	one.OnPromote, one.OnDemote = promotion(m.one), demotion(t, m.one, m.two)
	two.OnPromote, two.OnDemote = promotion(m.two), demotion(t, m.two, m.one)
	m.cloud = &cloudtest.Cloud{Delay: 300 * time.Millisecond, Global: "all", Databases: []*cloudtest.Database{one, two}, Groups: map[string]*cloudtest.Group{
		"sg-00000001": {Region: homeAWS, Inbound: []string{"10.0.0.0/8"}, OnEmpty: func() { m.home.Closed.Store(true) }},
	}}
	m.serve(cloudAddress(m.Lab), m.cloud)
	m.awaitLedger(model.Protected)
	return m
}

func promotion(server *pgtest.Server) func() { return func() { server.Exec("select pg_promote()") } }

func demotion(t *testing.T, server, next *pgtest.Server) func() {
	return func() {
		server.Stop()
		server.Configure(fmt.Sprintf("primary_conninfo = '%s'", next.DSN("postgres")))
		must.Do(t, os.WriteFile(filepath.Join(server.DataDir, "standby.signal"), nil, 0o644))
		server.Start()
	}
}

func (m managedLab) expose(region model.RegionName, address netip.AddrPort, server *pgtest.Server) *cloudtest.Endpoint {
	var listener net.Listener
	must.Do(m.t, m.At(region, func() (err error) {
		listener, err = net.Listen("tcp", address.String())
		return err
	}))
	return cloudtest.Serve(m.t, listener, server)
}

func (m managedLab) awaitLedger(state model.ServiceState) summary.ServiceStatus {
	m.t.Helper()
	return m.awaitService("ledger", string(state), func(s summary.ServiceStatus) bool { return s.State == state })
}

// killLeaderOnceCalled returns the servers that are left.
func (m managedLab) killLeaderOnceCalled(action string) []lab.Member {
	m.t.Helper()
	leader, err := m.Leader(m.t.Context())
	must.Do(m.t, err)
	m.await(action+" to be called", func(context.Context) error { return lab.Unless(called(m.cloud, action), "it has not been") })
	m.killHosts(leader)
	return m.ServersBut(leader)
}

func TestRDSReplicaIsPromotedAfterItsFenceThroughALostReplyAndALostLeader(t *testing.T) {
	m := startManaged(t, model.DriverRDS, `    failover: {lease: 3s, mode: automatic}
    fencers: [{driver: security-group, groups: {sao-paulo: sg-00000001, fortaleza: sg-00000002}, connection_lifetime: 1s}]
`)
	m.applyEdited("\nservices:", "\ndrills: {try: {service: ledger, kind: rehearsal}}\nservices:")
	m.awaitDig(ledgerName, lab.DB1, lab.S3)
	m.drctl("drill", "run", "try", "--yes").expect(exitDone, "nothing was promoted")
	// A drill outdates the last check. The leader would make another, whose calls to AWS could be taken for the failover's.
	m.drctl("readiness", "ledger").expect(exitDone, "needs the API of sao-paulo", "assumed, since it has never failed over")
	m.drctl("failover", "ledger", "--dry-run").expect(exitDone, "this cannot be undone", "fencers[0] (security-group) must confirm")
	m.drctl("switchover", "ledger", "--yes").expect(exitRefused, "RDS can only promote")
	m.drctl("switchover", "--region", "sao-paulo", "--dry-run").expect(exitDone, "cannot move")

	m.cloud.With(func() {
		m.cloud.Lose = map[string]int{"PromoteReadReplica": 1}
		m.cloud.Databases[1].OnPromote = func() {
			equal(t, "the old primary is fenced at the promotion", m.home.Closed.Load(), true)
			promotion(m.two)()
		}
	})
	before := len(m.cloud.Calls())
	m.one.Kill()
	survivors := m.killLeaderOnceCalled("PromoteReadReplica")
	m.awaitDig(ledgerName, lab.DB2, survivors...)
	m.two.Exec("insert into entries values (2)")
	m.awaitSuccess(2)
	for _, call := range m.cloud.Calls()[before:] {
		if strings.HasPrefix(call, homeAWS) && !strings.Contains(call, "SecurityGroup") {
			t.Errorf("the failover asked the region that it left: %s", call)
		}
	}

	// The old instance is no target, even when it is back.
	m.home.Closed.Store(false)
	m.one.Start()
	m.awaitService("ledger", "warning of the old primary", func(s summary.ServiceStatus) bool {
		return strings.Contains(fmt.Sprint(s.Warnings), "one in sao-paulo would take writes")
	})
	m.drctl("status", "ledger").expect(exitDone, "create a read replica of two", "tcp 5432-5432 from 10.0.0.0/8", "retired")
	m.drctl("failover", "ledger", "--to", "sao-paulo", "--accept-data-loss", "--assume-fenced", "--override", "cooldown", "--yes").expect(exitRefused, "left behind")
	m.drctl("report", "ledger").expect(exitDone, "failures 1, failovers 1")

	// A new replica under a new name protects it again.
	m.expose(lab.Home, m.Address(lab.DB1, managedPort+1), m.two.Standby())
	m.applyEdited(fmt.Sprintf(`one, endpoint: "%s"`, m.Address(lab.DB1, managedPort)), fmt.Sprintf(`three, endpoint: "%s"`, m.Address(lab.DB1, managedPort+1)))
	must.Do(t, m.Start(m.Of(lab.Server)...))
	m.awaitLedger(model.Protected)
}

func TestAuroraSwitchesOverByItselfAndFailsOverOnAPersonsWord(t *testing.T) {
	m := startManaged(t, model.DriverAurora, "    failover: {lease: 3s}\n")
	m.one.Exec("insert into entries values (2)")
	m.drctl("switchover", "ledger", "--yes").expect(exitDone, "no acknowledged commit was lost")
	m.awaitDig(ledgerName, lab.DB2, lab.S3)
	equal(t, "entries after the switchover", pgtest.Value[int](m.two, "select count(*) from entries"), 2)
	m.awaitLedger(model.Protected)

	m.cloud.With(func() { m.cloud.Down = []string{standbyAWS} })
	m.two.Kill()
	equal(t, "the way on", m.awaitLedger(model.Blocked).Refusal.Command, "drctl failover ledger --assume-fenced")
	m.drctl("failover", "ledger", "--yes").expect(exitRefused, "--assume-fenced")
	equal(t, "a failover with no fence", called(m.cloud, "FailoverGlobalCluster"), false)
	m.drctl("failover", "ledger", "--assume-fenced", "--yes").expect(exitDone, "gave their word")
	m.awaitDig(ledgerName, lab.DB1, lab.S3)
	m.one.Exec("insert into entries values (3)")
	m.drctl("report", "ledger").expect(exitDone, "failures 1, failovers 1, switchovers 1")
}

func TestManagedRestoreTestOutlivesItsLeaderAndLeavesNothing(t *testing.T) {
	m := startManaged(t, model.DriverRDS, `    failover: {lease: 3s}
    backup: {verify: {schedule: "0 4 1 1 *", checks: [{name: has-entries, sql: "select count(*) = 1 from entries"}]}}
`)
	restored, address := m.one.Standby(), m.Address(lab.DB1, managedPort+1)
	promotion(restored)()
	m.expose(lab.Home, address, restored)
	m.cloud.With(func() {
		m.cloud.CopyAt, m.cloud.Delay = address.String(), time.Second
		m.cloud.Databases[0].Restorable = pgtest.Value[time.Time](restored, "select at from failoverd.managed_heartbeat").Add(3 * time.Second)
	})
	awaitClean := func(job int) {
		m.await("the copy to be deleted", func(context.Context) error {
			said := m.drctl("events").stdout
			return lab.Unless(strings.Contains(said, fmt.Sprintf("the copy of restore test %d, is gone", job)), said)
		})
		m.cloud.With(func() { equal(t, "databases that are left", len(m.cloud.Databases), 2) })
	}

	m.drctl("backup", "verify", "ledger", "--detach").expect(exitDone)
	m.killLeaderOnceCalled("RestoreDBInstanceToPointInTime")
	awaitClean(1)
	m.drctl("backup", "show", "1").expect(exitDone, "succeeded", "RTO", "check heartbeat", "check has-entries")
	equal(t, "restores", strings.Count(fmt.Sprint(m.cloud.Calls()), "RestoreDBInstance"), 1)
	m.drctl("backup", "run", "ledger").expect(exitUsage, "RDS takes and restores")
	b, _ := m.dashboard("backups")
	b.see("main", "Backups of ledger", "AWS takes and keeps the backups", "1 of 1 passed")
	b.seeOnly("#commands", "backup verify ledger", "backup run", "--into")
	b.fits("managed")

	// A scheduled test whose check fails is cleaned up too.
	restored.Exec("delete from entries")
	m.applyEdited(`"0 4 1 1 *"`, `"@every 5s"`)
	m.awaitService("ledger", "warning of its test", func(s summary.ServiceStatus) bool {
		return strings.Contains(fmt.Sprint(s.Warnings), "has-entries failed")
	})
	m.await("the second copy to be deleted", func(context.Context) error {
		return lab.Unless(strings.Contains(m.drctl("events").stdout, "the copy of restore test 2, is gone"), "it is not")
	})
	m.drctl("backup", "history").expect(exitDone, "schedule", "failed")
}

func TestAuroraDrillGoesThereAndBack(t *testing.T) {
	m := startManaged(t, model.DriverAurora, "    failover: {lease: 3s}\n")
	m.applyEdited("\nservices:", "\ndrills: {try: {service: ledger, kind: switchover, expect: {rto: 30s}}}\nservices:",
		"    failover: {lease: 3s}\n", fmt.Sprintf("    failover: {lease: 3s}\n    probes: [{tcp: {sao-paulo: \"%s\", fortaleza: \"%s\"}}]\n",
			m.Address(lab.App1, lab.AppPort), m.Address(lab.App2, lab.AppPort)))
	m.awaitLedger(model.Protected)
	m.drctl("drill", "run", "try", "--yes").expect(exitDone, "has moved ledger to fortaleza", "has moved ledger to sao-paulo")
	m.one.Exec("insert into entries values (2)")
}
