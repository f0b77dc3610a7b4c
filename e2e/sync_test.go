//go:build e2e

package e2e

import (
	"fmt"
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

// awaitLossless waits for a standby to be the lossless one, or with none for there to be none.
func (c cluster) awaitLossless(node lab.Member) {
	c.t.Helper()
	c.awaitService(lab.Service, fmt.Sprintf("lossless on %q", node.Name), func(s summary.ServiceStatus) bool {
		var lossless model.MemberName
		for _, n := range s.Nodes {
			if n.Lossless {
				lossless = n.Name
			}
		}
		return lossless == node.Name
	})
}

func TestSyncLosesNoCommitUnderAnyFault(t *testing.T) {
	t.Parallel()
	partition := func(frozen ...lab.Kind) func(cluster) time.Time {
		return func(c cluster) time.Time {
			fault := time.Now()
			for _, kind := range frozen {
				must.Do(c.t, c.Freeze(lab.DB1.Part(kind)))
			}
			must.Do(c.t, c.Partition(lab.Home))
			return fault
		}
	}
	for name, fault := range map[string]func(cluster) time.Time{
		"region killed":                  func(c cluster) time.Time { return c.killRegion(lab.Home) },
		"partition":                      partition(),
		"partition, agent and guard too": partition(lab.Agent, lab.Guard),
	} {
		t.Run(name, func(t *testing.T) {
			if strings.HasPrefix(name, "partition") {
				needNamespaces(t)
			}
			c := start(t, lab.Options{})
			c.writeEverywhere().requireNoLoss(lab.DB1, lab.DB2, fault(c))
			c.awaitSuccess(1)
		})
	}
}

func TestStandbyThatMayLackCommitsNeedsConsent(t *testing.T) {
	c := start(t, lab.Options{Durability: model.Sync, SecondStandby: true})
	c.awaitStreaming(lab.DB2, lab.DB3)
	lossless, other := lab.DB2, lab.DB3
	if c.service().Nodes[2].Lossless {
		lossless, other = other, lossless
	}
	w := c.writeEverywhere()
	c.killHosts(other)
	w.awaitCommit(lab.DB1, time.Now())
	fault := c.killHosts(lab.DB1, lossless)
	must.Do(t, c.Start(other))

	c.awaitService(lab.Service, "blocked for what it may lack", func(s summary.ServiceStatus) bool { return s.Refusal != nil && s.Refusal.Rule == "rpo" })
	w.requireNoCommit(other, time.Time{})
	refused := c.drctl("failover", "orders", "--yes").expect(exitRefused, "may lack acknowledged commits", "--accept-data-loss")
	c.follow(refused, "to go ahead").expect(exitDone)
	if verdict := w.requireFailover(lab.DB1, other, fault); len(verdict.Lost) == 0 {
		t.Error("nothing was lost, so the refusal was not put to the test")
	}
}

func TestStandbyThatIsCatchingUpAfterAFallbackIsNotLossless(t *testing.T) {
	c := start(t, lab.Options{Durability: model.Sync})
	w := c.writeEverywhere()
	sender := func() proc.Table { return c.backend(lab.DB1, "select pid from pg_stat_replication") }
	must.Do(t, sender().Signal(syscall.SIGSTOP))
	w.awaitCommit(lab.DB1, time.Now())
	c.awaitLossless(lab.Member{})
	must.Do(t, sender().Signal(syscall.SIGCONT))
	c.awaitLossless(lab.DB2)

	// This time it is connected again, but behind, when the primary dies.
	c.killHosts(lab.DB2)
	w.awaitCommit(lab.DB1, time.Now())
	c.sql(lab.DB1, "create table filler as select generate_series(1, 500000)")
	must.Do(t, c.Freeze(lab.DB1.Part(lab.Postgres)), c.Start(lab.DB2))
	c.killHosts(lab.DB1)
	c.awaitService(lab.Service, "blocked for what it may lack", func(s summary.ServiceStatus) bool {
		return s.Refusal != nil && strings.Contains(s.Refusal.Reason, "may lack acknowledged commits")
	})
	w.requireNoCommit(lab.DB2, time.Time{})

	must.Do(t, c.Start(lab.DB1))
	c.awaitLossless(lab.DB2)
	w.awaitCopies(lab.DB1, lab.DB2)
}

func TestStrictWaitsForAStandbyAndNeverFallsBack(t *testing.T) {
	c := start(t, lab.Options{Durability: model.SyncStrict, SecondStandby: true})
	c.awaitStreaming(lab.DB2, lab.DB3)
	w := c.writeEverywhere()
	fault := c.killRegion(lab.Home)
	promoted, follower := w.awaitAnyCommit(time.Now()), lab.DB3
	w.requireNoLoss(lab.DB1, promoted, fault)
	if promoted == follower {
		follower = lab.DB2
	}
	c.awaitLossless(follower)

	c.killHosts(follower)
	alone := time.Now()
	c.awaitService(lab.Service, "down", func(s summary.ServiceStatus) bool {
		return s.State == model.Down && strings.Contains(s.Reason, "commits wait")
	})
	w.requireNoCommit(promoted, alone)
	c.applyEdited("durability: sync-strict", "durability: sync")
	w.awaitCommit(promoted, time.Now())
}
