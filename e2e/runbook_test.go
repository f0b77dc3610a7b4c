//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// quickDNS keeps a test from waiting for long TTLs.
func quickDNS(topology string) string { return strings.ReplaceAll(topology, "ttl: 5s", "ttl: 1s") }

// outsideURL is where a test serves the cluster.
func outsideURL(l *lab.Lab) string {
	return "http://" + netip.AddrPortFrom(l.ClientIP(), lab.AppPort).String()
}

// inbox is an endpoint that keeps the requests that it has accepted.
type inbox struct {
	cluster
	refusing atomic.Bool
	mu       sync.Mutex
	requests []string
}

func (c cluster) inbox() *inbox {
	in := &inbox{cluster: c}
	c.serve(netip.AddrPortFrom(c.ClientIP(), lab.AppPort), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if in.refusing.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		body, _ := io.ReadAll(r.Body)
		in.mu.Lock()
		defer in.mu.Unlock()
		in.requests = append(in.requests, fmt.Sprintf("%s %s %s", r.Method, r.URL.Path, body))
	}))
	return in
}

// expect waits for a request that has all the phrases.
func (in *inbox) expect(phrases ...string) {
	in.t.Helper()
	in.await(fmt.Sprintf("a request with %q", phrases), func(context.Context) error {
		in.mu.Lock()
		defer in.mu.Unlock()
		return lab.Unless(slices.ContainsFunc(in.requests, func(request string) bool {
			return !slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(request, phrase) })
		}), fmt.Sprintf("there are %q", in.requests))
	})
}

// pagedAt is a channel whose secret is one that every lab's daemon has.
func pagedAt(l *lab.Lab) string {
	return fmt.Sprintf("notifications:\n  pager: {driver: webhook, url: %q, secret_env: HOME}\n", outsideURL(l)+"/page")
}

// noteHook keeps its arguments, the region and the reason.
var noteHook = map[string]string{"note": "#!/bin/sh\nprintf '%s\\n' \"$* $FAILOVERD_REGION $FAILOVERD_REASON\" >>\"$HOME/notes\"\n[ \"$1\" != fail ]\n"}

func (c cluster) awaitNote(line string) {
	c.t.Helper()
	c.await("the note "+line, func(context.Context) error {
		notes, _ := os.ReadFile(filepath.Join(c.ScratchDir(), "notes"))
		return lab.Unless(strings.Contains(string(notes), line), "the notes are: "+string(notes))
	})
}

func (c cluster) requireNoNote(line string) {
	c.t.Helper()
	if notes, _ := os.ReadFile(filepath.Join(c.ScratchDir(), "notes")); strings.Contains(string(notes), line) {
		c.t.Fatalf("the step %s has run; the notes are: %s", line, notes)
	}
}

func (c cluster) awaitApproval() (id string) {
	c.t.Helper()
	c.await("a run that waits for an approval", func(context.Context) error {
		runs := c.runs()
		if len(runs) > 0 {
			id = fmt.Sprint(runs[0].ID)
		}
		return lab.Unless(len(runs) > 0 && runs[0].Waiting, fmt.Sprintf("the runs are %+v", runs))
	})
	return id
}

// serviceOnApps is a service with no database, on the lab's applications.
func serviceOnApps(l *lab.Lab, name, keys string) string {
	return fmt.Sprintf("  %s: {home: sao-paulo, %s probes: [{http: {sao-paulo: \"http://%s/ready\", fortaleza: \"http://%s/ready\"}}],\n"+
		"    records: [{name: %[1]s.%[5]s, ttl: 1s, targets: {sao-paulo: %s, fortaleza: %s}}]}\n",
		name, keys, l.Address(lab.App1, lab.AppPort), l.Address(lab.App2, lab.AppPort), lab.Zone, l.IP(lab.App1), l.IP(lab.App2))
}

const careful = `runbooks:
  careful:
    steps:
      - {id: banner, kind: command, run: note, args: [up, "; echo ran"], harmless: true, undo: {kind: command, run: note, args: [down]}}
      - {id: optional, kind: command, run: note, args: [fail], retries: 0, on_failure: continue, harmless: true}
      - {id: beside, kind: command, run: note, args: [beside], needs: []}
      - {kind: approval, message: is the sale over?, needs: [optional]}
      - {kind: wait, for: 100ms}
      - {kind: drain}
      - {kind: fence}
      - {kind: promote}
      - {kind: sql, sql: "create table moved as select current_setting('cluster_name') as node"}
      - {kind: http, method: POST, url: "URL/warm"}
      - {kind: dns}
      - {kind: runbook, service: web}
      - {kind: verify}
      - {kind: notify, message: all done}
`

func TestOwnRunbookIsUndoneApprovedAndFinishedByTheNextLeader(t *testing.T) {
	c := start(t, lab.Options{Hooks: noteHook, Edit: func(l *lab.Lab, topology string) string {
		return topology + serviceOnApps(l, "web", "depends_on: [orders],") + serviceOnApps(l, "docs", "") + strings.Replace(careful, "URL", outsideURL(l), 1) + pagedAt(l)
	}})
	in, w := c.inbox(), c.writeEverywhere()
	const reason = `"$(echo ran)" <b>`
	move := []string{"switchover", "orders", "--runbook", "careful", "--reason", reason, "--yes", "--detach"}
	c.drctl("failover", "orders", "--runbook", "careful", "--yes").expect(exitUsage, "needs a primary that runs")
	c.drctl(append(move, "--dry-run")...).expect(exitDone, "banner", "healthy-target", "allows", "no such run has succeeded yet")

	c.drctl(move...).expect(exitDone)
	c.drctl("run", "abort", c.awaitApproval(), "--reason", "not yet", "--yes").expect(exitDone, "aborted by admin:admin: not yet")
	c.awaitNote("up ; echo ran fortaleza " + reason)
	c.awaitNote("down fortaleza")
	c.requireNoNote("beside")
	equal(t, "failed writes after an abort", len(w.book.Entries().On(lab.DB1.Name).Failed()), 0)

	// The page waits in Raft while its endpoint is down and the leader dies.
	in.refusing.Store(true)
	c.drctl(move...).expect(exitDone)
	id := c.awaitApproval()
	leader, err := c.Leader(t.Context())
	must.Do(t, err)
	c.killHosts(leader)
	in.refusing.Store(false)
	in.expect("/page", "is the sale over?", "drctl run approve "+id)
	must.Do(t, c.Start(leader))
	c.drctl("run", "approve", id, "--yes", "--dir", c.NodeDir("viewer")).expect(exitFailed, "viewer role may not")
	fault := time.Now()
	c.drctl("run", "approve", id, "--reason", "it is", "--yes", "--dir", c.NodeDir("operator")).expect(exitDone, "approved by operator:operator: it is", "has moved web")
	equal(t, "commits lost", len(w.requireFailover(lab.DB1, lab.DB2, fault).Lost), 0)
	w.stop()
	equal(t, "the node on which the SQL ran", c.sql(lab.DB2, "select node from moved"), "db2")
	c.awaitNote("beside fortaleza")
	in.expect("POST /warm", `"node":"db2"`)
	in.expect("/page", "all done")
	in.expect("/page", `"resolved":true`, "run "+id)

	c.applyEdited("for: 100ms", "for: 200ms")
	c.drctl("runbook", "show", "careful").expect(exitDone, "# version 2", "for: 200ms")
	c.drctl("runbook", "show", "careful", "--version", "1").expect(exitDone, "for: 100ms")
	c.drctl("run", "show", id).expect(exitDone, "careful (version 1)")

	c.drctl("switchover", "docs", "--yes").expect(exitDone)
	c.awaitState(model.Protected)
	c.drctl("switchover", "--region", "fortaleza", "--dry-run").expect(exitDone, "switchover of web", "going by past runs")
	c.drctl("switchover", "--region", "fortaleza", "--yes").expect(exitDone, "no service is left in fortaleza")
	moved := map[model.ServiceName]summary.Run{}
	for _, run := range c.runs()[:3] {
		moved[run.Service] = run
	}
	equal(t, "web waited for orders", moved["web"].Started.Before(moved["orders"].Ended), false)
	equal(t, "docs waited for orders", moved["docs"].Started.Before(moved["orders"].Ended), true)
	c.awaitDig("web."+lab.Zone, lab.App1, lab.S3)
	c.awaitDig(lab.DatabaseName, lab.DB1, lab.S3)
}

const eager = `    runbooks: {failover: eager}
runbooks:
  eager:
    steps:
      - {id: look, kind: command, run: note, args: [look], harmless: true}
      - {id: evict, kind: command, run: note, args: [evict], needs: []}
      - {kind: scale, needs: []}
      - {kind: fence, needs: []}
      - {kind: promote}
      - {kind: dns}
`

func TestApprovalModePreparesAndWaits(t *testing.T) {
	hooks := map[string]string{"scale": scaleHook["scale"], "note": noteHook["note"]}
	c := start(t, lab.Options{Mode: model.Approval, Hooks: hooks, Edit: func(l *lab.Lab, topology string) string {
		return topology + scaleByCommand + eager + pagedAt(l)
	}})
	in, w := c.inbox(), c.writeEverywhere()
	scaled := func(want string) {
		t.Helper()
		c.await("the scaling", func(context.Context) error { return lab.Unless(strings.HasSuffix(c.scaled(), want), c.scaled()) })
	}

	// A primary that comes back needs nobody's decision.
	c.killHosts(lab.DB1)
	c.awaitApproval()
	scaled("orders fortaleza 10\n")
	must.Do(t, c.Start(lab.DB1))
	c.awaitEvent("is well again")
	scaled("orders fortaleza 2\n")
	c.awaitState(model.Protected)

	fault := c.killRegion(lab.Home)
	id := c.awaitApproval()
	in.expect(`"topic":"approval"`, "drctl run approve "+id)
	refusal := c.awaitBlocked(lab.Service, "approval", true)
	w.requireNoCommit(lab.DB2, time.Time{})
	c.awaitNote("look fortaleza")
	c.requireNoNote("evict")
	c.drctl(append(strings.Fields(refusal.Command)[1:], "--yes")...).expect(exitDone)
	w.requireFailover(lab.DB1, lab.DB2, fault)
	c.awaitNote("evict fortaleza")
	c.drctl("events").expect(exitDone, "of run "+id+" is approved (by admin:admin)")
}

func TestTimeoutDecidesAndAServerWithNoLeaderPages(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Mode: model.Approval, Edit: func(l *lab.Lab, topology string) string {
		return strings.Replace(topology, "mode: approval", "mode: approval\n      approval_timeout: 2s\n      on_timeout: abort", 1) + pagedAt(l)
	}})
	in, w := c.inbox(), c.writeEverywhere()
	c.drctl("notify", "test", "pager").expect(exitDone)
	c.killHosts(lab.DB1)
	c.awaitBlocked(lab.Service, "mode", true)
	in.expect(`"topic":"blocked"`, "did not go through")
	w.requireNoCommit(lab.DB2, time.Time{})
	equal(t, "runs", len(c.runs()), 1)
	must.Do(t, c.Start(lab.DB1))
	in.expect(`"topic":"blocked"`, `"resolved":true`)
	c.awaitState(model.Protected)

	c.applyEdited("on_timeout: abort", "on_timeout: approve")
	w.requireFailover(lab.DB1, lab.DB2, c.killHosts(lab.DB1))
	c.awaitEvent("is approved: nobody decided within 2s")

	c.killHosts(lab.S1, lab.S2)
	in.expect(`"topic":"no-leader"`, "s3 has had no leader")
	must.Do(t, c.Start(lab.S1))
	in.expect("s3 has a leader again")
}

func TestLostRegionIsEvacuatedByHand(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Mode: model.Manual, Edit: func(l *lab.Lab, topology string) string {
		return topology + serviceOnApps(l, "web", "depends_on: [orders], failover: {lease: 3s},") + "  stuck: {home: sao-paulo}\n  after: {home: sao-paulo, depends_on: [stuck]}\n"
	}})
	w := c.writeEverywhere()
	fault := c.killRegion(lab.Home)
	c.awaitBlocked(lab.Service, "mode", true)
	c.drctl("failover", "--region", "atlantis", "--yes").expect(exitUsage, "there is no region")
	c.drctl("failover", "--region", "sao-paulo", "--yes").expect(exitFailed, "cannot move", "has moved orders", "has moved web", "step stuck")
	w.requireFailover(lab.DB1, lab.DB2, fault)
	c.awaitDig("web."+lab.Zone, lab.App2, lab.S3)
}
