//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/proc"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// awaitBlocked waits for a rule to block a service, and for drctl to say why.
func (c cluster) awaitBlocked(name model.ServiceName, rule string, writesStopped bool) model.Refusal {
	c.t.Helper()
	refusal := *c.awaitService(name, "blocked by "+rule, func(s summary.ServiceStatus) bool {
		return s.State == model.Blocked && s.Refusal != nil && s.Refusal.Rule == rule && (s.Refusal.WritesStopped || !writesStopped)
	}).Refusal
	if refusal.Reason == "" {
		c.t.Errorf("the rule %s gives no reason", rule)
	}
	c.drctl("status", string(name)).expect(exitDone, "blocked", refusal.Command)
	return refusal
}

// obey runs the command that a refusal offers, which must have the phrase.
func (c cluster) obey(refusal model.Refusal, phrase string) {
	c.t.Helper()
	args, ok := strings.CutPrefix(refusal.Command, "drctl ")
	if !ok || !strings.Contains(args, phrase) {
		c.t.Fatalf("the rule %s offers %q, want a drctl command with %q", refusal.Rule, refusal.Command, phrase)
	}
	c.drctl(append(strings.Fields(args), "--yes")...).expect(exitDone)
}

// requireRefused runs drctl failover and wants a rule to refuse it.
func (c cluster) requireRefused(rule string, args ...string) {
	c.t.Helper()
	c.drctl(slices.Concat([]string{"failover", "--yes", "--json"}, args)...).expect(exitRefused, fmt.Sprintf(`"rule": %q`, rule))
}

// requireNoOverride wants no flag to get a service past a rule.
func (c cluster) requireNoOverride(service model.ServiceName, refusal model.Refusal) {
	c.t.Helper()
	equal(c.t, "the command that overrides "+refusal.Rule, refusal.Command, "")
	c.requireRefused(refusal.Rule, string(service), "--accept-data-loss", "--override", "cooldown", "--override", "all-down")
	if r := c.drctl("failover", string(service), "--yes", "--override", refusal.Rule); r.code != exitUsage {
		r.expect(exitRefused)
	}
	equal(c.t, "runs", len(c.runs()), 0)
}

func TestManualModeWaitsForAPerson(t *testing.T) {
	c := start(t, lab.Options{Mode: model.Manual})
	w := c.writeEverywhere()
	fault := c.killRegion(lab.Home)

	refusal := c.awaitBlocked(lab.Service, "mode", true)
	w.requireNoCommit(lab.DB2, time.Time{})
	c.obey(refusal, "failover orders")
	w.requireFailover(lab.DB1, lab.DB2, fault)
}

func TestPauseHoldsAFailoverBack(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"resume", "failover"} {
		t.Run("until drctl "+command, func(t *testing.T) {
			c := start(t, lab.Options{})
			w := c.writeEverywhere()
			c.drctl("pause", "orders", "--yes").expect(exitDone)
			c.awaitState(model.Paused)
			fault := c.killRegion(lab.Home)

			c.awaitBlocked(lab.Service, "pause", true)
			w.requireNoCommit(lab.DB2, time.Time{})
			c.drctl(command, "orders", "--yes").expect(exitDone)
			w.requireFailover(lab.DB1, lab.DB2, fault)
		})
	}
}

func TestCooldownBlocksUnlessOverriddenOrTheLeaseHasLapsed(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Cooldown: time.Hour})
	move := func(from, to lab.Member, trigger func()) {
		w := c.writeEverywhere()
		defer w.stop()
		fault := time.Now()
		trigger()
		w.requireFailover(from, to, fault)
	}

	move(lab.DB1, lab.DB2, func() { c.drctl("failover", "orders", "--yes").expect(exitDone) })
	c.reclone(lab.DB1)
	c.requireRefused("cooldown", "orders")
	move(lab.DB2, lab.DB1, func() { c.drctl("failover", "orders", "--yes", "--override", "cooldown").expect(exitDone) })
	c.reclone(lab.DB2)
	move(lab.DB1, lab.DB2, func() { c.killRegion(lab.Home) })
	c.awaitSuccess(3)
}

func TestNoHealthyTargetBlocksAndCannotBeOverridden(t *testing.T) {
	long(t)
	c := start(t, lab.Options{})
	w := c.writeEverywhere()
	c.killHosts(lab.DB2)
	c.awaitState(model.Degraded)
	c.killHosts(lab.DB1)

	c.requireNoOverride(lab.Service, c.awaitBlocked(lab.Service, "healthy-target", false))

	// Nothing was revoked, so the primary simply carries on.
	back := time.Now()
	must.Do(t, c.Start(lab.DB1))
	w.awaitCommit(lab.DB1, back)
	w.awaitCopies(lab.DB1)
}

func TestLossBeyondTheRPOBlocksUntilItIsAccepted(t *testing.T) {
	const rpo = shortLease + time.Second
	c := start(t, lab.Options{RPO: rpo, Durability: model.Async})
	w := c.writeEverywhere()

	processes, err := c.Processes(lab.DB1.Part(lab.Postgres))
	must.Do(t, err)
	senders := processes.Where(func(p proc.Process) bool { return strings.Contains(strings.Join(p.Args(), " "), "walsender") })
	must.Do(t, lab.Unless(len(senders) > 0, "db1 has no WAL sender"), senders.Signal(syscall.SIGSTOP))
	w.awaitCommit(lab.DB1, time.Now().Add(rpo+time.Second))
	fault := c.killRegion(lab.Home)

	refusal := c.awaitBlocked(lab.Service, "rpo", true)
	c.requireRefused("rpo", "orders")
	w.requireNoCommit(lab.DB2, time.Time{})
	c.obey(refusal, "--accept-data-loss")

	lost := w.requireFailover(lab.DB1, lab.DB2, fault).Lost
	must.Do(t, lab.Unless(len(lost) > 0, "nothing was lost, so the rule was not put to the test"))
	span := lost[len(lost)-1].Sent.Sub(lost[0].Answered)
	if bound := c.runs()[0].LossBound; bound == nil || bound.Std() < span {
		t.Errorf("the run bounds the loss by %v, but %s of writes are gone", bound, span)
	}
}

func TestResidencyBlocksAndCannotBeOverridden(t *testing.T) {
	long(t)
	const name = "web." + lab.Zone
	// The witness's health listener stands in for an application abroad.
	c := start(t, lab.Options{Edit: func(l *lab.Lab, topology string) string {
		return topology + fmt.Sprintf(`  web:
    home: sao-paulo
    residency: ["BR"]
    failover: {mode: automatic, lease: %s}
    probes:
      - http: {sao-paulo: "http://%s/ready", virginia: "http://%s/livez"}
    records:
      - {name: %s, ttl: 5s, targets: {sao-paulo: %s, virginia: %s}}
`, shortLease, l.Address(lab.App1, lab.AppPort), l.Address(lab.S3, lab.HealthPort), name, l.IP(lab.App1), l.IP(lab.S3))
	}})
	c.awaitDig(name, lab.App1, lab.S2)
	c.killHosts(lab.App1)

	c.requireNoOverride("web", c.awaitBlocked("web", "residency", false))
	c.awaitDig(name, lab.App1, lab.S1, lab.S2, lab.S3)

	c.drctl("apply", "--yes", "-f", c.editedTopology(`["BR"]`, "[BR, US]")).expect(exitDone)
	c.awaitDig(name, lab.S3, lab.S1, lab.S2, lab.S3)
	equal(t, "the epoch of orders, whose database lives", c.service().Epoch, 1)
}

func TestEverythingLookingDownBlocksUntilOverridden(t *testing.T) {
	long(t)
	c := start(t, lab.Options{})
	w := c.writeEverywhere()
	// The probes break on every node at once, and the database is none the worse.
	for _, node := range c.Of(lab.Agent) {
		c.sql(node, "alter system set ssl_min_protocol_version = 'TLSv1'")
		c.alterSystem(node, "set ssl_max_protocol_version = 'TLSv1.1'")
	}
	c.awaitService(lab.Service, "down in every region", func(s summary.ServiceStatus) bool {
		return s.State == model.Degraded && !slices.ContainsFunc(s.Regions, func(r summary.RegionStatus) bool { return r.Database != "down" })
	})
	w.awaitCommit(lab.DB1, time.Now().Add(shortLease))
	fault := c.killRegion(lab.Home)

	refusal := c.awaitBlocked(lab.Service, "all-down", true)
	c.requireRefused("all-down", "orders")
	w.requireNoCommit(lab.DB2, time.Time{})

	// The run cannot be verified until the probes work again, so do not follow it.
	refusal.Command += " --detach"
	c.obey(refusal, "--override all-down")
	w.requireFailover(lab.DB1, lab.DB2, fault)
	c.alterSystem(lab.DB2, "reset all")
	c.awaitSuccess(1)
}

// An application's readiness often depends on the database, so it must not hold the database back.
func TestApplicationsThatAreDownDoNotBlockTheDatabase(t *testing.T) {
	long(t)
	c := start(t, lab.Options{})
	w := c.writeEverywhere()
	c.killHosts(lab.App1, lab.App2)
	c.awaitService(lab.Service, "down in every region", func(s summary.ServiceStatus) bool {
		return s.State == model.Down && !slices.ContainsFunc(s.Regions, func(r summary.RegionStatus) bool { return r.Application != "down" })
	})

	w.requireFailover(lab.DB1, lab.DB2, c.killRegion(lab.Home))
	must.Do(t, c.Start(lab.App2))
	c.awaitSuccess(1)
}
