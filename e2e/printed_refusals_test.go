//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// ownRunbooks have a step that passes only once its file has been made, or an approval.
const ownRunbooks = `runbooks:
  gentle:
    steps: [{kind: drain}, {kind: fence}, {kind: promote}, {kind: dns}, {kind: command, run: mended, retries: 0}]
  asking:
    steps: [{kind: approval}, {kind: drain}, {kind: fence}, {kind: promote}, {kind: dns}]
  blunt:
    steps: [{kind: fence}, {kind: promote}, {kind: dns}]
`

func startWithOwnRunbooks(t *testing.T, options lab.Options) (c cluster, mend func()) {
	options.Hooks = map[string]string{"mended": "#!/bin/sh\nrm \"$HOME/mended\"\n"}
	options.Edit = func(_ *lab.Lab, topology string) string { return quickDNS(topology) + ownRunbooks }
	c = start(t, options)
	return c, func() { must.Do(t, os.WriteFile(filepath.Join(c.ScratchDir(), "mended"), nil, 0o644)) }
}

// awaitMoved waits until the service is protected on a node, and returns the latest run.
func (c cluster) awaitMoved(node lab.Member) summary.Run {
	c.t.Helper()
	c.awaitService(lab.Service, "protected on "+string(node.Name), func(s summary.ServiceStatus) bool {
		return s.State == model.Protected && s.Primary.Node == node.Name
	})
	return c.runs()[0]
}

func TestCommandsThatRefusalsPrintCompleteWhatWasAskedFor(t *testing.T) {
	long(t)
	c, mend := startWithOwnRunbooks(t, lab.Options{Drills: true, Cooldown: time.Hour})
	c.sql(lab.DB1, "create unlogged table carts (id int)")
	fill := func(node lab.Member) { c.sql(node, "insert into carts values (1)") }

	t.Log("a switchover by a runbook, whose last step fails twice")
	fill(lab.DB1)
	failed := c.goAhead("switchover", "orders", "--runbook", "gentle").expect(exitFailed, "step command")
	c.follow(failed, "to go on from the failed step").expect(exitFailed)
	mend()
	c.cures("to finish it", "status")
	equal(t, "the runbook", c.awaitMoved(lab.DB2).Runbook, "gentle")

	t.Log("a scheduled switchover, one of a region, and a drill")
	fill(lab.DB2)
	scheduled := c.goAhead("switchover", "orders", "--at", "in 1h").expect(exitDone)
	equal(t, "it is an hour away", time.Until(c.service().Scheduled.At) > 50*time.Minute, true)
	c.follow(scheduled, "to cancel").expect(exitDone)
	equal(t, "what is scheduled", c.service().Scheduled, nil)
	c.goAhead("switchover", "--region", "fortaleza").expect(exitDone, "no service is left in fortaleza")
	c.awaitMoved(lab.DB1)
	fill(lab.DB1)
	c.goAhead("drill", "run", "quarterly").expect(exitDone)
	c.awaitMoved(lab.DB1)

	t.Log("a table that fills while a switchover by a runbook waits for its approval")
	c.drctl("switchover", "orders", "--runbook", "asking", "--yes", "--detach").expect(exitDone)
	waiting := c.drctl("run", "show", c.awaitApproval()).expect(exitDone)
	fill(lab.DB1)
	again := c.follow(waiting, "to go ahead").expect(exitFailed, "rolled back", "public.carts").printed("to go ahead")
	c.drctl(append(again, "--detach")...).expect(exitDone)
	c.awaitApproval()
	c.follow(c.drctl("status"), "to go ahead").expect(exitDone)
	equal(t, "the runbook", c.awaitMoved(lab.DB2).Runbook, "asking")
	c.drctl("switchover", "orders", "--yes").expect(exitDone)
	c.awaitMoved(lab.DB1)

	t.Log("a pause within a pause, and credentials that are issued twice")
	c.drctl("pause", "--yes").expect(exitDone)
	c.follow(c.drctl("resume", "orders", "--yes").expect(exitFailed), "to resume it").expect(exitDone)
	c.drctl("pause", "orders", "--yes").expect(exitDone)
	c.follow(c.drctl("resume", "--yes"), "has a pause of its own").expect(exitDone)
	c.awaitMoved(lab.DB1)
	issue := func() result {
		return c.drctl("credentials", "issue", "on-call", "--role", "viewer", "--out", filepath.Join(t.TempDir(), "on-call"), "--yes")
	}
	issue().expect(exitDone)
	c.follow(issue().expect(exitFailed), "to replace them").expect(exitDone)
	issue().expect(exitDone)

	t.Log("failovers within the cooldown")
	c.drctl("failover", "orders", "--yes").expect(exitDone)
	c.awaitMoved(lab.DB2)
	c.goAhead("failover", "orders", "--runbook", "blunt").expect(exitDone)
	equal(t, "the runbook", c.awaitMoved(lab.DB1).Runbook, "blunt")
	c.goAhead("failover", "--region", "sao-paulo", "--to", "fortaleza").expect(exitDone, "no service is left in sao-paulo")
	c.awaitMoved(lab.DB2)

	t.Log("a topology that needs consent")
	c.goAhead("apply", "-f", c.editedTopology("parameters: {", "parameters: {full_page_writes: off, ")).expect(exitDone, "applied 1 change")

	t.Log("a released database")
	c.drctl("release", "orders", "--yes").expect(exitDone)
	c.cures("to manage it again", "status")
	c.awaitMoved(lab.DB2)

	t.Log("a switchover from a primary that is gone")
	c.drctl("pause", "orders", "--yes").expect(exitDone)
	c.killHosts(lab.DB2)
	c.awaitBlocked(lab.Service, "pause", true)
	refused := c.drctl("switchover", "orders", "--to", "db1", "--yes").expect(exitRefused, "failover orders --to db1")
	c.follow(refused, "to leave it all the same").expect(exitDone, "orders is on db1")
}

func TestCommandsThatTheDashboardOffersWorkWhenPasted(t *testing.T) {
	long(t)
	c, mend := startWithOwnRunbooks(t, lab.Options{Backups: true})
	c.awaitBackups(1)
	c.sql(lab.DB1, createSeats)
	b, address := c.dashboard("backups")
	b.paste("restore orders --into restored").expect(exitDone, "pg_ctl")
	_, err := os.Stat(filepath.Join(c.ScratchDir(), "restored", "PG_VERSION"))
	must.Do(t, err)

	b.do(chromedp.Navigate(address))
	for _, which := range [][]string{{"orders"}, nil} {
		c.drctl(append([]string{"pause", "--yes"}, which...)...).expect(exitDone)
		b.see("#actions", map[bool]string{true: "paused for every service", false: "orders is paused"}[which == nil])
		b.paste(" resume").expect(exitDone)
		c.awaitState(model.Protected)
	}

	decide := func(verb string) summary.Run {
		c.drctl("switchover", "orders", "--runbook", "asking", "--yes", "--detach").expect(exitDone)
		b.paste(fmt.Sprintf("run %s %s", verb, c.awaitApproval())).expect(exitDone)
		return c.awaitRunEnd(c.runs()[0].ID)
	}
	equal(t, "the run that is given up", decide("abort").Status, model.RunAborted)
	c.awaitMoved(lab.DB1)
	equal(t, "the run that is approved", decide("approve").Status, model.RunSucceeded)
	c.awaitMoved(lab.DB2)

	c.drctl("switchover", "orders", "--runbook", "gentle", "--yes").expect(exitFailed)
	mend()
	b.paste("run retry 3").expect(exitDone)
	equal(t, "the run that is retried", c.awaitMoved(lab.DB1).Status, model.RunSucceeded)
}
