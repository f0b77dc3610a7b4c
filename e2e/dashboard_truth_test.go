//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// openReport shows the auditor's report.
func (b browser) openReport() {
	b.t.Helper()
	file := filepath.Join(b.t.TempDir(), "report.html")
	b.drctl("report", "--html", file).expect(exitDone)
	b.do(chromedp.Navigate("file://" + file))
}

// search types into the box of the audit trail, in place of what it holds.
func (b browser) search(words string) {
	b.t.Helper()
	b.eval("document.getElementById('filter').select()")
	b.do(chromedp.SendKeys("#filter", words))
	b.see(fmt.Sprintf("body:has(#filter[value=%q]) h1", words), "Audit trail")
}

func TestDashboardChecksAChangeAtOnceAndShowsFailingBackups(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Backups: true})
	c.awaitBackups(1)
	b, address := c.dashboard("")
	b.see(".verdict", "Yes Every", "Readiness was checked")

	t.Log("an RTO that cannot be met")
	c.applyEdited("rto: 1m", "rto: 8500ms")
	b.see(".verdict", "No Losing")
	b.see("#services", "these checks fail: rto checked")
	b.paste("readiness orders").expect(exitFailed, "above the objective")
	c.applyEdited("rto: 8500ms", "rto: 1m")
	b.see(".verdict", "Yes Every")

	t.Log("no repository takes anything")
	setMode := func(mode os.FileMode) {
		for _, name := range lab.Repositories {
			must.Do(t, filepath.WalkDir(c.RepositoryDir(name), func(path string, entry os.DirEntry, err error) error {
				if err == nil && entry.IsDir() {
					_ = os.Chmod(path, mode) // The archiver may have removed it.
				}
				return nil
			}))
		}
	}
	setMode(0o555)
	t.Cleanup(func() { setMode(0o755) })
	c.endSegment(lab.DB1, createSeats)
	c.drctl("backup", "run", "orders").expect(exitFailed)
	b.see("#actions", "orders has trouble with its backups")
	b.do(chromedp.Navigate(address + "backups"))
	b.see("#actions", "Needs a person", "failed", "WAL does not reach main", "WAL does not reach mirror")
	b.see("#window", "main takes no new WAL", "mirror takes no new WAL")
	b.fits("failing-backups")
	setMode(0o755)
	b.paste("backup run orders").expect(exitDone)
	b.see("#window", "main restorable", "mirror restorable")
	b.seeOnly("main", "Last backup", "Needs a person", "WAL does not reach")

	c.drctl("report").expect(exitDone, "WAL does not reach main", "changes of the topology", "admin:admin")
	b.openReport()
	b.see("body", "Gaps in the archive or backups", "WAL does not reach mirror", "Changes of the topology", "topology version 3")
}

func TestDashboardShowsWhatAPartitionLost(t *testing.T) {
	long(t)
	needNamespaces(t)
	// With so little WAL kept, the old primary cannot catch up after its rewind, and so sets its data aside.
	c := start(t, lab.Options{Durability: model.Async, Leader: lab.LeaderAtHome, Edit: func(_ *lab.Lab, topology string) string {
		return strings.Replace(quickDNS(topology), "parameters: {", "parameters: {wal_keep_size: 0, max_slot_wal_keep_size: 32MB, ", 1)
	}})
	b, address := c.dashboard("")
	c.sql(lab.DB1, "create unlogged table carts as select 1")
	b.see("#services", "a failover could lose", "public.carts")
	b.see(".verdict", "Yes Every")

	w := c.writeEverywhere()
	fault := time.Now()
	must.Do(t, c.Partition(lab.Home))
	w.requireFailover(lab.DB1, lab.DB2, fault)
	w.stop()
	c.awaitSuccess(1)
	b.see("#regions", "Server s1 unreachable")
	b.see(".verdict", "No Losing")
	b.seeOnly("#services", "db1 does not report", "diverged")
	b.fits("partition")
	c.drctl("readiness").expect(exitFailed, "NOT ready")
	c.recycleWAL(lab.DB2)

	must.Do(t, c.Heal(lab.Home))
	c.awaitState(model.Protected)
	b.see(".verdict", "Yes Every")
	c.drctl("status").expect(exitDone).without("checks failed")

	count := fmt.Sprintf("%d transactions", c.lost().Count)
	c.drctl("run", "show", "1").expect(exitDone, "lost: "+count)
	c.drctl("run", "list").expect(exitDone, count+" lost")
	c.drctl("report").expect(exitDone, "lost: "+count)
	for path, phrase := range map[string]string{"runs": count + " lost", "drills": "lost: " + count, "services/orders": count + " lost"} {
		b.do(chromedp.Navigate(address + path))
		b.see("main", phrase)
	}
	b.do(chromedp.Navigate(address + "runs/1"))
	b.see("#loss", count, "at most")
	b.see("#unprotected", "public.carts")
	b.see("#steps", "leave 1 s for DNS caches")
	b.paste("lost orders").expect(exitDone, "tickets.ledger")
	b.fits("lost")
	b.openReport()
	b.see("body", "lost: "+count, "not protected")

	kept := c.awaitKept(1)[0]
	b.do(chromedp.Navigate(address + "services/orders"))
	b.see("#kept", kept.Path, "no lost commits")
	b.see("#readiness", "Ready")
	b.fits("kept")
	b.paste("remove-kept orders").expect(exitDone, "freed")
	b.seeOnly("main", "Readiness", "Kept data directories")
}

func TestDashboardTellsWhatRunsDidAndFindsThemLater(t *testing.T) {
	long(t)
	c := start(t, lab.Options{Mode: model.Approval, Durability: model.Async, Drills: true, Edit: func(_ *lab.Lab, topology string) string {
		return strings.Replace(quickDNS(topology), "expect: {rto: 10s}", "expect: {rto: 25s}, steady: {for: 2s}", 1)
	}})
	b, address := c.dashboard("")

	t.Log("a failover that is rolled back")
	c.killHosts(lab.DB1)
	c.awaitApproval()
	must.Do(t, c.Start(lab.DB1))
	c.awaitRunEnd(1)
	b.do(chromedp.Navigate(address + "runs/1"))
	b.see("#loss", "none nothing was promoted")
	b.seeOnly("main", "Run 1", "at most", "within the RTO")

	t.Log("a drill that is aborted at once, and one with an objective of its own")
	c.awaitState(model.Protected)
	c.drctl("drill", "run", "quarterly", "--yes", "--detach", "--reason", "for the auditor").expect(exitDone)
	c.drctl("run", "abort", "2", "--yes", "--reason", "wrong day")
	equal(t, "the drill", c.awaitRunEnd(2).Status, model.RunAborted)
	b.do(chromedp.Navigate(address + "runs/2"))
	b.seeOnly("main", "aborted", "within the RTO")
	b.do(chromedp.Navigate(address + "drills"))
	c.awaitState(model.Protected)
	b.paste("drill run quarterly").expect(exitDone)
	b.see(`#drills tr[data-key="3"]`, "met", "of 25 s", "by admin:admin")
	b.seeOnly(`#drills tr[data-key="2"]`, "measured no failover, by admin:admin", "0 s of")
	b.fits("drills")
	b.do(chromedp.Navigate(address + "runs/3"))
	b.see("#meter", "of 25 s within the RTO")
	c.drctl("report").expect(exitDone, "of 25s", "by admin:admin: aborted by")
	c.drctl("drill", "list").expect(exitDone, "admin:admin")

	t.Log("more events than the servers keep of any kind")
	// An open page would fetch itself again after each.
	b.do(chromedp.Navigate("about:blank"))
	for i := range 2200 {
		must.Do(t, c.client.Pause(t.Context(), api.PauseRequest{Service: lab.Service, Paused: i%2 == 0}))
	}
	b.do(chromedp.Navigate(address + "audit"))
	b.seeOnly(".events", "automation paused", "quarterly")
	b.search("quarterly")
	b.see(".events", "run 2 is the drill quarterly", "for the auditor")
	b.search("run 3")
	b.seeOnly(".events", "run 3 is the drill", "run 2", "run 4", "automation")
	b.search("no such words")
	b.see("main", "No event that the servers keep matches")
	c.drctl("events", "--search", "wrong day").expect(exitDone, "run 2 is cut short", "admin:admin")
	b.do(chromedp.Navigate(address+"runs"), chromedp.SendKeys("#filter", "run 3"))
	b.seeOnly("tbody tr", "3 · drill", "2 ·", "4 ·")
}
