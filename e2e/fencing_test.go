//go:build e2e

package e2e

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// unwaiting is for tests of the fence. Commits that wait for the standby would never show whether that stops the primary.
var unwaiting = lab.Options{Durability: model.Async}

func TestPartitionedPrimaryStopsBeforePromotion(t *testing.T) {
	t.Parallel()
	agent, guard := lab.DB1.Part(lab.Agent), lab.DB1.Part(lab.Guard)
	for name, frozen := range map[string][]lab.Part{
		"nothing frozen":         nil,
		"agent frozen":           {agent},
		"agent and guard frozen": {agent, guard},
	} {
		t.Run(name, func(t *testing.T) {
			needNamespaces(t)
			c := start(t, unwaiting)
			w := c.writeEverywhere()

			fault := time.Now()
			must.Do(t, c.Freeze(frozen...), c.Partition(lab.Home))
			cut := time.Now()
			w.requireFailover(lab.DB1, lab.DB2, fault)
			if len(w.commits().On(lab.DB1.Name).Since(cut)) == 0 {
				t.Error("db1 took no write behind the partition, so its fence was not put to the test")
			}

			mended := time.Now()
			must.Do(t, c.Thaw(frozen...), c.Heal(lab.Home))
			c.awaitAgent(lab.DB1)
			w.requireNoCommit(lab.DB1, mended)
			c.awaitDig(lab.DatabaseName, lab.DB2, lab.S1, lab.S2, lab.S3)
		})
	}
}

// awaitAgent waits for the cluster to hear from a node's agent.
func (c cluster) awaitAgent(node lab.Member) {
	c.t.Helper()
	c.awaitService(lab.Service, "in touch with "+string(node.Name), func(s summary.ServiceStatus) bool {
		return slices.ContainsFunc(s.Nodes, func(n summary.NodeStatus) bool { return n.Name == node.Name && n.Phase != "unreachable" })
	})
}

func TestOldPrimaryTakesNoWriteWhenItComesBack(t *testing.T) {
	t.Parallel()
	for name, bringBack := range map[string]func(cluster){
		"started by its agent": func(c cluster) {
			must.Do(c.t, c.RestartRegion(lab.Home))
			c.awaitAgent(lab.DB1)
		},
		"started by hand": startByHand,
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, unwaiting)
			w := c.writeEverywhere()
			w.requireFailover(lab.DB1, lab.DB2, c.killRegion(lab.Home))

			back := time.Now()
			bringBack(c)
			w.requireNoCommit(lab.DB1, back)
			w.awaitCommit(lab.DB2, time.Now())
		})
	}
}

// startByHand starts db1's PostgreSQL with no agent or guard, and waits until it
// is up and refuses a write.
func startByHand(c cluster) {
	c.killHosts(c.In(lab.Home)...)
	_, err := c.RunPostgresTool(c.t.Context(), lab.DB1, "pg_ctl", "start",
		"--pgdata", c.DataDir(lab.DB1), "--log", filepath.Join(c.ScratchDir(), "by-hand.log"))
	must.Do(c.t, err, c.Heal(lab.Home))
	c.await("db1 to say that it is read-only", func(ctx context.Context) error {
		conn, err := c.Connect(ctx, lab.DB1)
		if err != nil {
			return err
		}
		defer conn.Close(ctx)
		if _, err = conn.Exec(ctx, "insert into sales default values"); err == nil {
			c.t.Fatal("db1 sold a ticket")
		}
		const readOnlyTransaction = "25006"
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == readOnlyTransaction {
			return nil
		}
		return err
	})
}

// s1 and db1 miss the revocation, and s3 forgets it. Were s3 to promise, db1
// would have a majority for its old epoch.
func TestMemberCopiedAfreshDoesNotPromiseARevokedEpoch(t *testing.T) {
	c := start(t, unwaiting)
	w := c.writeEverywhere()
	w.requireFailover(lab.DB1, lab.DB2, c.killRegion(lab.Home))
	c.awaitSuccess(1)

	dark := c.killHosts(lab.S2, lab.S3, lab.DB2)
	c.copyAfresh(lab.S3)
	must.Do(t, c.Start(lab.S3), c.RestartRegion(lab.Home))
	// A new member waits one lease, so watch for longer than that.
	for range 3 {
		w.requireNoCommit(lab.DB1, dark)
	}

	back := time.Now()
	must.Do(t, c.Start(lab.S2, lab.DB2))
	w.awaitCommit(lab.DB2, back)
	c.awaitDig(lab.DatabaseName, lab.DB2, lab.S1, lab.S2, lab.S3)
	w.requireNoCommit(lab.DB1, dark)
}
