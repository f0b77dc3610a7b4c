//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/tickets"
	"github.com/failoverd/failoverd/internal/provider/capacity"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

var leaderPlaces = []struct {
	name  string
	place lab.LeaderPlace
}{{"leader in the region", lab.LeaderAtHome}, {"leader elsewhere", lab.LeaderAway}}

func TestLostHomeRegionFailsOver(t *testing.T) {
	t.Parallel()
	for _, leader := range leaderPlaces {
		t.Run(leader.name, func(t *testing.T) {
			c := start(t, lab.Options{Leader: leader.place})
			c.awaitTrafficTo(lab.DB1, lab.App1, lab.S1, lab.S2, lab.S3)
			w := c.writeEverywhere()

			equal(t, "commits that the default loses", len(w.requireFailover(lab.DB1, lab.DB2, c.killRegion(lab.Home)).Lost), 0)

			c.awaitTrafficTo(lab.DB2, lab.App2, lab.S2, lab.S3)
			c.awaitSuccess(1)
			var status api.Status
			must.Do(t, json.Unmarshal([]byte(c.drctl("status", "--json").expect(exitDone).stdout), &status))
			equal(t, "the epoch", status.Services[0].Epoch, 2)
			equal(t, "the primary", *status.Services[0].Primary, model.Placement{Node: lab.DB2.Name, Region: lab.Standby})
			c.drctl("wait", "orders", "--for", "degraded", "--timeout", "30s").expect(exitDone)
			c.drctl("run", "show", "1").expect(exitDone, "fence", "promote", "verify")
			c.drctl("events").expect(exitDone, "epoch 1 is revoked")
		})
	}
}

// awaitTrafficTo waits for the servers' DNS and route checks to lead to a
// database and an application, and for that application to sell from it.
func (c cluster) awaitTrafficTo(database, app lab.Member, servers ...lab.Member) {
	c.t.Helper()
	c.awaitDig(lab.DatabaseName, database, servers...)
	c.awaitDig(lab.AppName, app, servers...)
	for _, server := range servers {
		health := c.Address(server, lab.HealthPort)
		c.awaitHTTP(http.MethodGet, health, "/readyz", http.StatusOK)
		for _, region := range []model.RegionName{lab.Home, lab.Standby} {
			want := http.StatusServiceUnavailable
			if region == app.Region {
				want = http.StatusOK
			}
			c.awaitHTTP(http.MethodGet, health, fmt.Sprintf("/route/%s/%s", lab.Service, region), want)
		}
	}
	var sale tickets.Sale
	must.Do(c.t, json.Unmarshal([]byte(c.awaitHTTP(http.MethodPost, c.Address(app, lab.AppPort), "/tickets", http.StatusCreated)), &sale))
	equal(c.t, "the node that sold the ticket", sale.Node, string(database.Name))
}

func TestSecondStandbyFollowsTheNewPrimary(t *testing.T) {
	c := start(t, lab.Options{SecondStandby: true})
	w := c.writeEverywhere()

	fault := c.killRegion(lab.Home)
	promoted := w.awaitAnyCommit(time.Now())
	w.requireFailover(lab.DB1, promoted, fault)

	follower := lab.DB3
	if promoted == lab.DB3 {
		follower = lab.DB2
	}
	c.awaitRows(follower, w.commits().On(promoted.Name))
	w.requireNoCommit(follower, time.Time{})
}

// scaleHook records its arguments in the lab's scratch directory.
var scaleHook = map[string]string{"scale": "#!/bin/sh\necho \"$@\" >>\"$(dirname \"$0\")/../../../scratch/scaled\"\n"}

const scaleByCommand = "    capacity:\n      - {driver: command, run: scale, active: 10, standby: 2}\n"

func TestFailoverScalesTheNewRegionUp(t *testing.T) {
	webhook := func(l *lab.Lab) netip.AddrPort { return netip.AddrPortFrom(l.ClientIP(), lab.AppPort) }
	c := start(t, lab.Options{Hooks: scaleHook, Edit: func(l *lab.Lab, topology string) string {
		return topology + scaleByCommand + fmt.Sprintf("      - {driver: webhook, url: \"http://%s/scale\", active: 7, standby: 1}\n", webhook(l))
	}})
	requests := c.serveWebhook(webhook(c.Lab))
	w := c.writeEverywhere()

	w.requireFailover(lab.DB1, lab.DB2, c.killRegion(lab.Home))
	c.awaitSuccess(1)

	c.await("both drivers to scale fortaleza", func(context.Context) error {
		calls, err := os.ReadFile(filepath.Join(c.ScratchDir(), "scaled"))
		called := slices.ContainsFunc(requests(), func(r capacity.Request) bool {
			return r.Service == lab.Service && r.Region == lab.Standby && r.Count == 7
		})
		return errors.Join(err,
			lab.Unless(strings.Contains(string(calls), "orders fortaleza 10\n"), fmt.Sprintf("the command got %q", calls)),
			lab.Unless(called, fmt.Sprintf("the webhook got %+v", requests())))
	})
}

// serveWebhook listens outside, and returns a way to see the requests so far.
func (c cluster) serveWebhook(address netip.AddrPort) func() []capacity.Request {
	c.t.Helper()
	var mu sync.Mutex
	var requests []capacity.Request
	c.serve(address, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request capacity.Request
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		requests = append(requests, request)
	}))
	return func() []capacity.Request {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(requests)
	}
}
