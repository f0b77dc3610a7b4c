//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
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

// onHost runs failoverd on a member's host with some input, and expects it to say the phrases.
func (c cluster) onHost(m lab.Member, input string, succeeds bool, phrase string, args ...string) {
	c.t.Helper()
	output, err := c.RunDaemon(c.t.Context(), m, input+"\n", append(args, "--dir", c.NodeDir(m.Name))...)
	if (err == nil) != succeeds || !strings.Contains(output, phrase) {
		c.t.Fatalf("failoverd %v ended with %v, and should say %q:\n%s", args, err, phrase, output)
	}
}

func (c cluster) awaitVoters(want string) {
	c.t.Helper()
	c.await("the voters to be "+want, func(ctx context.Context) error {
		status, err := c.client.Status(ctx)
		var voters []string
		for _, server := range status.Servers {
			if server.Up && server.Voter {
				voters = append(voters, string(server.Name))
			}
		}
		return errors.Join(err, lab.Unless(!status.Stale && strings.Join(voters, " ") == want, fmt.Sprint("they are ", voters)))
	})
}

func TestDeadServerIsReplacedByOneWithAnotherNameAndAddress(t *testing.T) {
	long(t)
	c := start(t, lab.Options{})
	w := c.writeEverywhere()
	c.killHosts(lab.S3)
	s4 := lab.Member{Name: "s4", Kind: lab.Server, Region: lab.Witness, Host: 2}
	replacement := []string{"s3:", "s4:", c.IP(lab.S3).String(), c.IP(s4).String()}
	c.drctl("apply", "--yes", "-f", c.editedTopology(append(replacement, "s2:", "s5:")...)).expect(exitUsage, "a majority of the servers")

	c.applyEdited(replacement...)
	c.drctl("init", "-f", c.TopologyFile(), "--out", filepath.Dir(c.NodeDir("s4"))).expect(exitDone, "s4")
	c.Members[slices.Index(c.Members, lab.S3)] = s4
	for _, m := range slices.Concat(c.Of(lab.Server), c.Of(lab.Agent)) {
		must.Do(t, c.HandOver(c.NodeDir(m.Name)))
	}
	must.Do(t, c.Start(s4), c.Settle(t.Context()))
	c.awaitVoters("s1 s2 s4")
	equal(t, "failed writes", len(w.book.Entries().On(lab.DB1.Name).Failed()), 0)

	// The election and the proof both need the new server.
	w.requireFailover(lab.DB1, lab.DB2, c.killRegion(lab.Home))
	c.awaitDig(lab.DatabaseName, lab.DB2, lab.S2, s4)
}

func TestTwoRegionsSurviveTheLossOfEither(t *testing.T) {
	long(t)
	c := start(t, lab.Options{TwoRegions: true, Mode: model.Manual, Hooks: scaleHook, Edit: appending(scaleByCommand)})
	w := c.writeEverywhere()
	c.killRegion(lab.Standby)
	w.awaitCommit(lab.DB1, time.Now().Add(2*c.Lease.Std()))
	equal(t, "failed writes with the standby's region gone", len(w.book.Entries().On(lab.DB1.Name).Failed()), 0)
	must.Do(t, c.RestartRegion(lab.Standby), c.Settle(t.Context()))
	w.replicated = time.Now()
	w.awaitCopies(lab.DB2)

	fault := c.killRegion(lab.Home)
	c.onHost(lab.S2, "", false, "stop the server first", "recover")
	must.Do(t, c.Terminate(lab.S2))
	c.onHost(lab.S2, "yes", false, "nothing was changed", "recover")
	c.onHost(lab.S2, "s1, s3, db1 are off", true, "drctl failover orders --accept-data-loss", "recover")
	must.Do(t, c.Start(lab.S2))
	c.awaitService(lab.Service, "waiting for a person", func(s summary.ServiceStatus) bool { return s.State == model.Blocked && s.Nodes[1].Phase == "standby" })
	c.drctl("failover", "orders", "--accept-data-loss", "--yes").expect(exitDone)
	w.requireFailover(lab.DB1, lab.DB2, fault)
	c.awaitTrafficTo(lab.DB2, lab.App2, lab.S2)
	equal(t, "the scaling", c.scaled(), "orders fortaleza 10\n")

	// Home returns with a majority of the old servers, and its old primary.
	must.Do(t, c.RestartRegion(lab.Home))
	old := c.ServersBut(lab.S2)
	for _, server := range old {
		c.awaitLog(server, "the cluster was recovered on s2")
	}
	w.requireNoCommit(lab.DB1, fault.Add(time.Second))
	c.killHosts(old...)
	for _, server := range old {
		c.copyAfresh(server)
	}
	c.applyEdited()
	must.Do(t, c.Start(old...))
	c.awaitVoters("s1 s2 s3")
	c.drctl("resume", "--yes").expect(exitDone)
	c.awaitRows(lab.DB1, w.commits().On(lab.DB2.Name))
}

func TestEveryServerIsLostAndAnOldSavedStateIsEnough(t *testing.T) {
	c := start(t, lab.Options{})
	saved := filepath.Join(c.ScratchDir(), "state.json")
	c.drctl("state", "save", saved).expect(exitDone)
	must.Do(t, c.HandOver(saved))
	// The file does not know of this.
	c.drctl("switchover", "orders", "--yes").expect(exitDone)
	c.awaitState(model.Protected)
	w := c.writeEverywhere()

	c.killHosts(c.Of(lab.Server)...)
	for _, server := range c.Of(lab.Server) {
		c.copyAfresh(server)
	}
	c.onHost(lab.S1, "", false, "pass --from", "recover")
	c.onHost(lab.S1, "s2, s3 are off", true, "Agents that answer: db1, db2", "recover", "--from", saved)
	must.Do(t, c.Start(lab.S1))
	c.awaitService(lab.Service, "in a new epoch", func(s summary.ServiceStatus) bool { return s.Epoch > 1000 && s.State == model.Paused })
	c.applyEdited()
	must.Do(t, c.Start(lab.S2, lab.S3))
	c.drctl("resume", "--yes").expect(exitDone)
	must.Do(t, c.Settle(t.Context()))
	w.awaitCommit(lab.DB2, time.Now())
	w.requireNoCommit(lab.DB1, time.Time{})
	w.awaitCopies(lab.DB1, lab.DB2)
	w.requireFailover(lab.DB2, lab.DB1, c.killRegion(lab.Standby))
}

func TestStandbyIsPromotedFromItsOwnHostAndTheClusterAcceptsIt(t *testing.T) {
	c := start(t, lab.Options{})
	w := c.writeEverywhere()
	c.onHost(lab.DB2, "db1 is off", false, "the servers have a leader", "promote")
	c.killHosts(c.Of(lab.Server)...)
	c.onHost(lab.DB2, "db1 is off", false, "db1 answers, and is primary", "promote")

	fault := c.killHosts(lab.DB1)
	c.onHost(lab.DB2, "y", false, "nothing was changed", "promote")
	w.requireNoCommit(lab.DB2, time.Time{})
	c.onHost(lab.DB2, "db1 is off", true, "db2 takes writes", "promote")
	w.requireFailover(lab.DB1, lab.DB2, fault)

	// Everything comes back at once, believing that db1 is the primary.
	back := time.Now()
	must.Do(t, c.Start(c.Members...))
	c.awaitEvent("db2 was promoted on its own host")
	c.awaitTrafficTo(lab.DB2, lab.App2, lab.S1, lab.S2, lab.S3)
	w.requireNoCommit(lab.DB1, back)
	equal(t, "writes that failed on db2", len(w.book.Entries().On(lab.DB2.Name).Since(back).Failed()), 0)
	c.awaitState(model.Protected)
	w.awaitRows(lab.DB1, w.commits().On(lab.DB2.Name))
}
