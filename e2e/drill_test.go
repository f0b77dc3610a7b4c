//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// drill runs one to its end.
func (c cluster) drill(name string, code int) (run summary.Run) {
	c.t.Helper()
	c.awaitState(model.Protected)
	must.Do(c.t, json.Unmarshal([]byte(c.drctl("drill", "run", name, "--yes", "--accept-data-loss", "--json").expect(code).stdout), &run))
	c.t.Logf("%s %s: %s %+v", name, run.Status, run.Error, run.Drill.Measured)
	return run
}

func (c cluster) awaitRunEnd(id model.RunID) (run summary.Run) {
	c.t.Helper()
	c.await("the run to end", func(ctx context.Context) (err error) {
		run, err = c.client.Run(ctx, id)
		return cmp.Or(err, lab.Unless(run.Status != model.RunRunning, fmt.Sprintf("it is %+v", run)))
	})
	return run
}

// oneWriter fails the test if the ledger shows one node committing within a spell of another's.
func (w *traffic) oneWriter() (spells int) {
	w.t.Helper()
	commits := w.commits()
	for i := 1; i < len(commits); i++ {
		if before, after := commits[i-1], commits[i]; before.Node != after.Node {
			if spells++; after.Answered.Sub(before.Answered) < 10*time.Millisecond {
				w.t.Errorf("two writers: %+v and %+v", before, after)
			}
		}
	}
	return spells + 1
}

func TestDrillsOfEachDepthBecomeEvidence(t *testing.T) {
	c := start(t, lab.Options{Drills: true, Hooks: scaleHook, Edit: func(_ *lab.Lab, topology string) string {
		return quickDNS(topology) + scaleByCommand + "    readiness: {checks: [{name: seats, kind: sql, sql: select count(*) = 0 from tickets.sales}]}\n"
	}})
	w := c.writeEverywhere()
	c.drctl("readiness").expect(exitDone, "orders is ready", "it has never had a drill", "to fix:", "check:seats", "predicted RTO")

	hook := filepath.Join(c.NodeDir("s3"), "hooks", "scale")
	must.Do(t, os.Rename(hook, hook+".gone"))
	c.drctl("readiness", "orders").expect(exitFailed, "NOT ready", "on s3, capacity[0]")
	c.drctl("drill", "run", "rehearsal", "--yes").expect(exitFailed, "drill rehearsal failed", "on s3, capacity[0]", "a copy of db2")
	must.Do(t, os.Rename(hook+".gone", hook))
	c.drctl("drill", "run", "rehearsal", "--yes").expect(exitDone, "a copy of db2", "failoverd-canary-orders", "fortaleza is scaled to 2", "measured no failover")
	equal(t, "failed writes in a rehearsal", len(w.book.Entries().On(lab.DB1.Name).Failed()), 0)
	equal(t, "the epoch after a rehearsal", c.service().Epoch, 1)

	moved := c.drill("quarterly", exitDone).Drill.Measured
	equal(t, "outages and lost writes of a switchover and back", [2]int{len(moved.Outages), moved.Lost}, [2]int{2, 0})

	killed := c.drill("lose-primary", exitDone).Drill.Measured
	equal(t, "writes lost with the primary", killed.Lost, 0)
	equal(t, "an outage of most of a lease", killed.RTO.Std() > c.Lease.Std()/2, true)
	w.awaitCommit(lab.DB1, time.Now())
	equal(t, "spells of one writer", w.oneWriter(), 5)

	c.drctl("drill", "list").expect(exitDone, "game-day", "passed, RTO")
	t.Log(c.drctl("readiness").expect(exitDone, "the game-day lose-primary passed", "the median of its last 4 moves").stdout)
	var evidence summary.Evidence
	must.Do(t, json.Unmarshal([]byte(c.drctl("report", "--json").expect(exitDone).stdout), &evidence))
	sums := evidence.Services[0].Sums
	equal(t, "downtime", sums.Down.Std() > c.Lease.Std()/2 && sums.Down.Std() < 2*(killed.Down+moved.Down).Std(), true)
	sums.Down = 0
	equal(t, "the report's counts", sums, model.Sums{Drills: 2, Rehearsals: 2, Unsuccessful: 1})
	t.Log(c.drctl("report", "orders").expect(exitDone, "(rehearsal)", "not measured", "planned outage", "nines").stdout)
	c.drctl("report", "--html", "-").expect(exitDone, "<!doctype html>", "client failing")
}

// gameDays gives a lab drills with faults, by name.
func gameDays(drills ...string) func(*lab.Lab, string) string {
	return func(l *lab.Lab, topology string) string {
		topology = quickDNS(topology) + "    allow_faults: [kill, freeze, isolate, kill-leader, latency, cut, command]\ndrills:\n"
		for _, drill := range drills {
			name, keys, _ := strings.Cut(drill, ": ")
			topology += fmt.Sprintf("  %s: {service: orders, kind: game-day, steady: {for: 500ms}, %s}\n", name, keys)
		}
		return topology
	}
}

func TestEveryFaultOfThePrimaryAndTheLeader(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Durability: model.Async, Edit: gameDays(
		"freeze: fault: {kind: freeze}", "isolate: fault: {kind: isolate}", "leader: fault: {kind: kill-leader, duration: 6s}, expect: {rto: 0s}")})
	w := c.writeEverywhere()
	c.drctl("drill", "run", "freeze", "--yes").expect(exitRefused, "can lose up to", "--accept-data-loss")
	c.drill("freeze", exitDone)
	equal(t, "an isolated primary loses writes", c.drill("isolate", exitDone).Drill.Measured.Lost > 0, true)
	before, err := c.Leader(t.Context())
	must.Do(t, err)
	equal(t, "downtime with no leader", c.drill("leader", exitDone).Drill.Measured.Down, 0)
	c.awaitEvent("injects the fault kill-leader on " + string(before.Name))
	equal(t, "spells of one writer", w.oneWriter(), 5)
}

func TestDrillIsCutShortAndItsFaultEndsWithNobodyThere(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Mode: model.Manual, Hooks: noteHook, Edit: gameDays(
		"burn: fault: {kind: kill, duration: 10m}, expect: {rto: 2s}", "hook: fault: {kind: command, run: note, args: [x], duration: 10m}", "alone: fault: {kind: freeze, duration: 8s}")})
	w := c.writeEverywhere()
	begin := func(name string) (run summary.Run) {
		c.awaitState(model.Protected)
		must.Do(t, json.Unmarshal([]byte(c.drctl("drill", "run", name, "--yes", "--accept-data-loss", "--detach", "--json").expect(exitDone).stdout), &run))
		injected := regexp.MustCompile(fmt.Sprintf(`injects a fault".* run=%d `, run.ID))
		c.await("db1 to inject the fault", func(context.Context) error {
			return lab.Unless(injected.MatchString(c.read(c.LogFile(lab.DB1))), "it has not")
		})
		return run
	}
	aborted := func(run summary.Run, why string) {
		t.Helper()
		if run.Status != model.RunAborted || !strings.Contains(run.Error, why) {
			t.Fatalf("got %+v, want it aborted: %s", run, why)
		}
		w.awaitCommit(lab.DB1, time.Now())
	}

	// Nobody fails a manual service over, so the outage outlasts the hypothesis.
	aborted(c.drill("burn", exitFailed), "the error budget burns")

	run := begin("hook")
	c.drctl("drill", "run", "burn", "--yes").expect(exitFailed, "only one runs at a time")
	c.drctl("run", "abort", fmt.Sprint(run.ID), "--reason", "enough", "--yes").expect(exitDone, "cleaning up")
	aborted(c.awaitRunEnd(run.ID), "enough")
	c.awaitNote("stop x")

	run = begin("hook")
	c.killHosts(lab.S2)
	aborted(c.awaitRunEnd(run.ID), "a real incident: the server s2")
	c.drctl("drill", "run", "hook", "--yes").expect(exitRefused, "not in a steady state")
	must.Do(t, c.Start(lab.S2), c.Settle(t.Context()))

	begin("alone")
	c.killHosts(c.Of(lab.Server)...)
	w.awaitCommit(lab.DB1, time.Now().Add(time.Second))
}

func TestScheduledDrillDelaysAndCutsThroughARealToxiproxy(t *testing.T) {
	long(t)
	program, err := filepath.Abs("../.tools/toxiproxy/server")
	must.Do(t, err)
	t.Parallel()
	const apiPort, proxyPort = 18474, 18475
	c := create(t, lab.Options{Mode: model.Manual, Edit: func(l *lab.Lab, topology string) string {
		fault := fmt.Sprintf("toxiproxy: \"http://%s\", proxy: app, duration: 4s", l.Address(lab.App1, apiPort))
		return strings.Replace(gameDays("slow: expect: {rto: 0s}, fault: {kind: latency, latency: 300ms, "+fault+"}",
			"cut: accept_data_loss: true, expect: {rto: 30s, error_rate: 1%}, fault: {kind: cut, "+fault+"}")(l, topology),
			l.Address(lab.App1, lab.AppPort).String(), l.Address(lab.App1, proxyPort).String(), 1)
	}})
	proxies := filepath.Join(t.TempDir(), "proxies.json")
	must.Do(t, os.WriteFile(proxies, fmt.Appendf(nil, `[{"name": "app", "listen": "%s", "upstream": "%s", "enabled": true}]`,
		c.Address(lab.App1, proxyPort), c.Address(lab.App1, lab.AppPort)), 0o600))
	proxy := exec.CommandContext(t.Context(), program, "-host", c.IP(lab.App1).String(), "-port", fmt.Sprint(apiPort), "-config", proxies)
	must.Do(t, c.At(lab.Home, proxy.Start))
	t.Cleanup(func() { _ = proxy.Wait() })
	must.Do(t, c.Boot(t.Context()))

	// Each attempt is a write and a request, so the delay shows in how few there are.
	slow := c.drill("slow", exitDone).Drill.Measured
	equal(t, "fewer writes than with no delay", slow.Writes < int((slow.Observed.Std()-2*time.Second)/(50*time.Millisecond)), true)

	c.applyEdited("cut: {service", "cut: {schedule: \"@every 5s\", service")
	c.awaitEvent("is the drill cut")
	cut := c.runs()[0]
	c.applyEdited("schedule: \"@every 5s\", ", "")
	cut = c.awaitRunEnd(cut.ID)
	equal(t, "who started it, and how it ended", cut.By+" "+string(cut.Status), "schedule failed")
	equal(t, "the cause", strings.Contains(cut.Error, "error rate") && cut.Drill.Measured.RTO.Std() > 3*time.Second, true)
	equal(t, "toxics left", strings.TrimSpace(c.awaitHTTP(http.MethodGet, c.Address(lab.App1, apiPort), "/proxies/app/toxics", http.StatusOK)), "[]")
}

func TestAGameDayEndsItsFaultWhenTheOnlyStandbyReallyDies(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Mode: model.Manual, Edit: gameDays("frozen: fault: {kind: freeze, duration: 10m}, expect: {rto: 10m}")})
	w := c.writeEverywhere()
	c.awaitState(model.Protected)
	c.drctl("drill", "run", "frozen", "--yes", "--accept-data-loss", "--detach").expect(exitDone)
	c.awaitLog(lab.DB1, "injects a fault")
	w.awaitCommit(lab.DB1, c.killHosts(lab.DB2).Add(time.Second))
	if run := c.awaitRunEnd(1); !strings.Contains(run.Error, "a real incident: orders has no standby left") {
		t.Errorf("the drill is %s: %s", run.Status, run.Error)
	}
}
