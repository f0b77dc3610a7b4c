//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	chrome "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// ui starts drctl ui with somebody's credentials, and returns its address and the file that it gave to the browser.
func (c cluster) ui(as model.MemberName) (cmd *exec.Cmd, address, file string) {
	c.t.Helper()
	opener := filepath.Join(c.t.TempDir(), "browser")
	must.Do(c.t, os.WriteFile(opener, []byte("#!/bin/sh\necho \"$*\" >\"$0.part\" && mv \"$0.part\" \"$0.args\"\n"), 0o755))
	cmd = exec.CommandContext(c.t.Context(), drctl, "ui", "--json", "--dir", c.NodeDir(as))
	cmd.Env, cmd.Stderr = append(os.Environ(), "BROWSER="+opener, "TMPDIR="+c.t.TempDir()), os.Stderr
	output, err := cmd.StdoutPipe()
	must.Do(c.t, err)
	must.Do(c.t, c.At(lab.Outside, cmd.Start))
	c.t.Cleanup(func() { _ = cmd.Wait() })
	var said struct{ URL string }
	must.Do(c.t, json.NewDecoder(output).Decode(&said))
	c.await("the browser to be opened", func(context.Context) error {
		args, err := os.ReadFile(opener + ".args")
		file = strings.TrimSpace(string(args))
		return err
	})
	return cmd, said.URL, file
}

func TestDashboardFollowsAFailoverAndSaysWhenItIsStale(t *testing.T) {
	c := start(t, lab.Options{Mode: model.Approval, Leader: lab.LeaderAtHome, Backups: true, Drills: true, Edit: func(_ *lab.Lab, topology string) string {
		return strings.Replace(quickDNS(topology), "expect: {rto: 10s}", "steady: {for: 500ms}", 1)
	}})
	b := c.browse()
	ui, address, file := c.ui("viewer")
	info, err := os.Stat(file)
	must.Do(t, err)
	equal(t, "who may read the browser's one argument", info.Mode(), 0o600)
	parsed, err := url.Parse(address)
	must.Do(t, err)
	c.drctl("ui", "--no-open", "--port", parsed.Port()).expect(exitFailed, "choose another --port")

	b.do(chromedp.EmulateViewport(1280, 400), chromedp.Navigate("file://"+file))
	b.see("#answer", "Yes, with a person's help")
	b.see("#services", "orders protected", "db1 primary s1 up, s2 up, s3 up", "db2 standby lag", "ready predicted RTO")
	equal(t, "what an empty state says beside a service", b.see(".empty"), "")

	b.do(chromedp.Navigate(address + "audit"))
	b.keepsTheReadersPlace()
	c.awaitBackups(1)
	c.drill("quarterly", exitDone)
	c.awaitState(model.Protected)
	b.do(chromedp.Navigate(address + "backups"))
	b.see("#window", "main restorable Any moment from")
	b.see("#tests .plot", "Recovery time (RTO) 2 of 2 passed")
	b.do(chromedp.Navigate(address + "drills"))
	b.see("#drills .plot", "Recovery time (RTO) 1 of 1 passed")

	b.do(chromedp.Navigate(address))
	c.killRegion(lab.Home)
	b.see("#actions", "orders awaits an approval")
	b.see("#regions", "Server s1 unreachable")
	b.see("#services", "s2 down, s3 down", "down for")
	b.see("#actions", "Add --dir with those of an operator")
	approve := b.copyFirstCommand()
	b.do(chromedp.Click("#services .follow a"))
	b.see("#steps", "outage goes on", "promote pending")
	first := b.see("#meter .large", "s")
	c.await("the time against the RTO to grow", func(context.Context) error { return lab.Unless(b.see("#meter .large") != first, "it stands still") })
	run := strings.TrimPrefix(b.eval("location.href"), address)
	b.eval("window.notReloaded = true")
	c.drctl(append(strings.Fields(approve)[1:], "--yes")...).expect(exitDone)
	b.see("#run-status", "succeeded")
	b.see("#steps", "outage ended", "promote done")
	equal(t, "the page that saw it end", b.eval("window.notReloaded"), "true")

	b.fitsAPhoneInLightAndDark(address, map[string]string{
		"services/orders": "To fix", "runs": "failover", run: "promote", "drills": "Real failovers", "backups": "Any moment", "audit": "hostile", "": "db2 primary",
	})

	b.do(chromedp.Navigate(address))
	b.see(".verdict", "No Losing fortaleza would put orders at risk")
	b.see(".pulse", "Live")
	c.killHosts(lab.S3)
	b.see("#notice", "The servers have no leader", "what s2 last knew")
	b.see("#answer", "Not known")
	c.killHosts(lab.S2)
	b.see("#notice", "No server answers", "s old")
	b.see("#services", "db2 primary")
	must.Do(t, c.Start(lab.S2, lab.S3))
	b.see(".pulse", "Live")

	must.Do(t, ui.Process.Signal(os.Interrupt), ui.Wait())
	b.see("#gone", "drctl ui does not answer", "s old")
	b.see("#answer", "Not known")
	b.see("#services", "db2 primary")
	_, err = os.Stat(file)
	equal(t, "the file with the secret is gone", os.IsNotExist(err), true)
}

// keepsTheReadersPlace has new events, with markup in them, arrive above a reader of the audit trail.
func (b browser) keepsTheReadersPlace() {
	const hostile = `hostile <img src=x onerror="document.title='obeyed'">`
	const place = "[document.activeElement.id, document.activeElement.value, getSelection().containsNode(row, true) && getSelection().toString(), Math.round(row.getBoundingClientRect().top / 4)]"
	b.see(".events", "topology")
	b.do(chromedp.SendKeys("#filter", "UTC"))
	b.see(`body:has(#filter[value="UTC"]) .events`, "topology")
	b.eval("(window.row = document.querySelector('tbody tr:nth-child(3) .text'), row.scrollIntoView({block: 'start'}), getSelection().selectAllChildren(row))")
	before := b.eval(place)
	b.drctl("pause", "orders", "--reason", hostile, "--yes").expect(exitDone)
	b.drctl("resume", "orders", "--yes").expect(exitDone)
	b.see(".events", hostile)
	equal(b.t, "focus, filter, selection and place", b.eval(place), before)
	equal(b.t, "images among the events", b.eval("document.querySelectorAll('main img').length"), "0")
	b.eval("document.getElementById('filter').select()")
	b.do(chromedp.SendKeys("#filter", "hostile"))
	b.seeOnly(".events", hostile, "topology")
}

func (b browser) copyFirstCommand() string {
	_, err := chromedp.CallBrowser(b.ctx, chrome.SetPermission, chrome.SetPermissionParams{Permission: &chrome.PermissionDescriptor{Name: "clipboard-read"}, Setting: "granted"})
	must.Do(b.t, err)
	b.do(chromedp.Click("#actions .copy"))
	b.see("#said", "Copied")
	return b.eval("navigator.clipboard.readText()")
}

// fitsAPhoneInLightAndDark takes each page with a phrase that shows it to be whole.
func (b browser) fitsAPhoneInLightAndDark(address string, pages map[string]string) {
	for path, phrase := range pages {
		b.do(chromedp.Navigate(address + path))
		b.see("main", phrase)
		b.fits("page-" + path)
		equal(b.t, "what /"+path+" fetched from elsewhere", b.eval(fmt.Sprintf("performance.getEntriesByType('resource').map(e => e.name).filter(name => !name.startsWith(%q))", address)), "")
	}
	const isDark = "getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 128"
	for scheme, want := range map[string]string{"light": "false", "dark": "true"} {
		b.prefer(scheme)
		equal(b.t, "a dark page for one who prefers "+scheme, b.eval(isDark), want)
	}
}
