package server

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/config"
	"github.com/failoverd/failoverd/internal/core/commands"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/peer/lease"
	"github.com/failoverd/failoverd/internal/server/proxies"
	"github.com/failoverd/failoverd/internal/server/runs"
	"github.com/failoverd/failoverd/internal/testkit/must"
	"github.com/failoverd/failoverd/runbooks"
)

const deskProxies = `proxies: {front: {region: a, listen: [{address: "127.0.0.1:8", service: orders}]}}
`

// withProxy runs a test on a leader whose service orders has the proxy front. Time passes only while everything waits.
func withProxy(t *testing.T, test func(*testing.T, *desk)) {
	synctest.Test(t, func(t *testing.T) {
		k := newDesk(t)
		topology, err := config.Parse("f.yaml", []byte(deskTopology+deskProxies))
		must.Do(t, err)
		k.commit(commands.SetTopology{Topology: topology, IfVersion: k.store.Get().TopologyVersion})
		k.member.Grantor.Store(lease.NewGrantor(t.TempDir(), lease.Member{}, k.Now, slog.New(slog.DiscardHandler)))
		go k.store.RunAnnouncements(t.Context())
		go k.router.Run(t.Context())
		test(t, k)
	})
}

func (k *desk) commit(command commands.Command) {
	_, err := k.store.Propose(k.t.Context(), "", command)
	must.Do(k.t, err)
}

func ask[Out any](k *desk, who model.MemberName, route api.Route, in any) (out Out) {
	body, err := json.Marshal(in)
	reply := k.call(who, route, body)
	if err != nil || reply.Code != http.StatusOK || json.Unmarshal(reply.Body.Bytes(), &out) != nil {
		k.t.Errorf("%s: %v: %d %s", route.Path, err, reply.Code, reply.Body)
	}
	return out
}

func (k *desk) orders(tag string) api.ProxyOrders {
	return ask[api.ProxyOrders](k, "front", api.RouteProxyOrders, api.ProxyQuestion{Tag: tag})
}

func (k *desk) tell(report api.ProxyReport) { ask[api.Empty](k, "front", api.RouteProxyReport, report) }

func copyOn(host string) api.ProxyReport {
	return api.ProxyReport{
		Copy: api.ProxyCopy{ID: host, Host: host}, Services: map[model.ServiceName]api.ProxyLoad{"orders": {Epoch: 1, Sessions: 5}},
	}
}

// follow is a copy of the proxy, which acts on each answer until the test ends.
func (k *desk) follow(act func(api.ProxyOrders)) {
	ctx, stop := context.WithCancel(k.t.Context())
	done := make(chan struct{})
	k.t.Cleanup(func() { stop(); <-done })
	go func() {
		defer close(done)
		for orders := k.orders(""); ctx.Err() == nil; orders = k.orders(orders.Tag) {
			act(orders)
		}
	}()
}

func (k *desk) startSwitchover() runs.Execution {
	run := ask[summary.Run](k, "admin", api.RouteSwitchover.With("orders"), api.SwitchoverRequest{AcceptDataLoss: true})
	return runs.Execution{ID: run.ID, Log: k.log, Store: k.store, Peers: k.executor.Peers, Observations: k.observations, Proxies: k.proxies}
}

func timed(do func()) time.Duration {
	began := time.Now()
	do()
	return time.Since(began)
}

func TestAProxyGetsItsOwnRoutesAndHearsOfAChangeAtOnce(t *testing.T) {
	withProxy(t, func(t *testing.T, k *desk) {
		first := k.orders("")
		route := first.Routes["orders"]
		if len(first.Routes) != 1 || route.Primary != "db1" || route.Nodes["db1"].Lag != nil || route.Nodes["db2"].Lag == nil ||
			!strings.HasPrefix(route.State, "protected: ") || !first.Current {
			t.Errorf("got %+v", first)
		}
		if took := timed(func() { k.orders(first.Tag) }); took != api.ProxyWait {
			t.Errorf("with nothing new it answered after %s", took)
		}
		id := k.startSwitchover().ID
		for _, command := range []commands.Command{commands.Drain{Run: id}, commands.Revoke{Run: id}} {
			tag, answered := k.orders("").Tag, make(chan api.ProxyOrders)
			go func() { answered <- k.orders(tag) }()
			synctest.Wait()
			k.commit(command)
			if took := timed(func() { route = (<-answered).Routes["orders"] }); took > time.Millisecond || route.Draining != id {
				t.Errorf("%T: got %+v after %s", command, route, took)
			}
		}
		if !route.Revoked {
			t.Errorf("got %+v", route)
		}
		for _, route := range []api.Route{api.RouteProxyOrders, api.RouteProxyReport, api.RouteProxyAnswer} {
			if reply := k.call("stranger", route, nil); reply.Code != http.StatusForbidden {
				t.Errorf("%s for a proxy that is not in the topology: got %d %s", route.Path, reply.Code, reply.Body)
			}
		}
	})
}

func TestAHoldWaitsOnlyForLiveCopiesAndNeverPastTheDrainTime(t *testing.T) {
	withProxy(t, func(t *testing.T, k *desk) {
		run, _ := k.startSwitchover().Look()
		expect := func(when string, want time.Duration) {
			t.Helper()
			if took := timed(func() { k.proxies.Hold(t.Context(), run, "db1")() }); took != want {
				t.Errorf("%s it took %s, want %s", when, took, want)
			}
			if holds := k.orders("").Holds; len(holds) > 0 {
				t.Errorf("%s it left %v", when, holds)
			}
		}
		expect("with no copy", 0)
		ready := copyOn("ready")
		k.tell(ready)
		k.follow(func(orders api.ProxyOrders) { ready.Ready = orders.Holds; k.tell(ready) })
		expect("with a copy that is ready", 0)
		k.tell(copyOn("silent"))
		expect("with a silent copy", model.DefaultDrain)
		synctest.Wait()
		k.now += fencing.Instant(api.Freshness)
		k.tell(copyOn("ready"))
		expect("once the silent copy is no longer live", 0)

		at := slices.IndexFunc(run.Runbook.Steps, func(step runbooks.Step) bool { return step.Kind == runbooks.Drain })
		if got := run.Runbook.Steps[at].Deadline; got != runbooks.Deadline(runbooks.Drain)+model.DefaultDrain {
			t.Errorf("the deadline of drain is %s", got)
		}
	})
}

func TestADrainHoldsSessionsWithNoGapAndTheTimelineCountsThem(t *testing.T) {
	withProxy(t, func(t *testing.T, k *desk) {
		e, report := k.startSwitchover(), copyOn("app1")
		run, view := e.Look()
		k.tell(report)
		var seen []string
		k.follow(func(orders api.ProxyOrders) {
			seen = append(seen, fmt.Sprintf("hold=%t draining=%t", len(orders.Holds) > 0, orders.Routes["orders"].Draining != 0))
			if len(orders.Holds) > 0 && report.Ready == nil {
				time.Sleep(100 * time.Millisecond)
				if k.store.Get().Service("orders").Draining != 0 {
					t.Error("the primary stops while a transaction is open")
				}
				report.Ready, report.Runs = orders.Holds, map[model.RunID]api.SessionTally{run.ID: {Held: 5, Pending: 5}}
				k.tell(report)
			}
		})
		synctest.Wait()
		// No agent answers, so the step fails once the primary has been told to stop.
		line, _ := k.engines.Of(view.Spec).Drain(t.Context(), e)
		synctest.Wait()
		want := []string{"hold=false draining=false", "hold=true draining=false", "hold=true draining=true", "hold=false draining=true"}
		if !slices.Equal(slices.Compact(seen), want) || !strings.HasSuffix(line, "; 5 sessions held") {
			t.Errorf("got %q and %q", seen, line)
		}

		took := timed(func() { line = k.proxies.Settled(t.Context(), run, "") })
		if took != proxies.SettleWait || line != "5 sessions held, 0 carried, 0 ended, 5 not yet settled" {
			t.Errorf("got %q after %s", line, took)
		}
		settled := copyOn("app1")
		settled.Runs = map[model.RunID]api.SessionTally{run.ID: {Held: 5, Carried: 2, Ended: map[string]int{"has temporary tables": 2, "listens": 1}}}
		time.AfterFunc(time.Second, func() { k.tell(settled) })
		took = timed(func() { line = k.proxies.Settled(t.Context(), run, "db2 is up") })
		if took != time.Second || line != "db2 is up; 5 sessions held, 2 carried, 3 ended (2 have temporary tables, 1 listens)" {
			t.Errorf("got %q after %s", line, took)
		}
		if run.Service = "web"; k.proxies.Settled(t.Context(), run, k.proxies.Held(run, "done")) != "done" {
			t.Error("a service with no proxy is told of sessions")
		}
	})
}

func TestAPlanSaysWhatWouldBecomeOfTheSessions(t *testing.T) {
	withProxy(t, func(t *testing.T, k *desk) {
		k.tell(copyOn("app1"))
		k.follow(func(orders api.ProxyOrders) {
			for _, survey := range orders.Surveys {
				found := []api.ProxySession{{Node: "db1", PID: 1}, {Node: "db1", PID: 2}, {Node: "db1", PID: 3}, {Node: "db2", PID: 4}}
				if survey.Examine {
					found[1].Obstacle, found[2].Unexamined = "has temporary tables", true
				}
				ask[api.Empty](k, "front", api.RouteProxyAnswer, api.ProxyAnswer{Survey: survey.ID, Copy: copyOn("app1").Copy, Sessions: found})
			}
		})
		const rest = " would be carried, 1 would end (1 has temporary tables), 1 is in a transaction"
		for route, want := range map[*api.Route]string{
			new(api.RouteSwitchover.With("orders")): "1 session" + rest, new(api.RouteStartDrill.With("move")): "1 session" + rest,
			new(api.RouteRestart.With("orders")): "2 sessions" + rest,
		} {
			plan := ask[summary.Run](k, "admin", *route, map[string]bool{"dry_run": true})
			if plan.Sessions == nil || plan.Sessions.Summary != want || !slices.Contains(plan.Warnings, "1 session would end (1 has temporary tables)") {
				t.Errorf("%s: got %+v and %q", route.Path, plan.Sessions, plan.Warnings)
			}
		}
		k.tell(copyOn("silent"))
		var found api.Sessions
		took := timed(func() { found = ask[api.Sessions](k, "admin", api.RouteSessions.With("orders"), nil) })
		if took != 2*time.Second || len(found.Sessions) != 4 || found.Sessions[1].Host != "app1" || found.Sessions[1].Obstacle != "" ||
			found.Omitted != 5 || !slices.Equal(found.Silent, []string{"front on silent"}) {
			t.Errorf("got %+v after %s", found, took)
		}
		if reply := k.call("viewer", api.RouteSessions.With("orders"), nil); reply.Code != http.StatusForbidden {
			t.Errorf("a viewer got %d %s", reply.Code, reply.Body)
		}
	})
}

func TestTheStatusShowsLiveCopiesAndWhatIsWrongWithThem(t *testing.T) {
	withProxy(t, func(t *testing.T, k *desk) {
		expect := func(copies int, want ...string) api.Status {
			t.Helper()
			status := ask[api.Status](k, "viewer", api.RouteStatus, nil)
			got := slices.DeleteFunc(status.Services[0].Warnings, func(warning string) bool { return !strings.Contains(warning, "proxy") })
			if len(status.Proxies) != 1 || len(status.Proxies[0].Copies) != copies || !slices.Equal(got, want) {
				t.Fatalf("got %+v and %q", status.Proxies, got)
			}
			return status
		}
		pass := func(d time.Duration) { synctest.Wait(); k.now += fencing.Instant(d) }
		const absent = "no copy of the proxy front is known to take clients"
		expect(0, absent)
		report := copyOn("app1")
		report.Services["orders"] = api.ProxyLoad{}
		k.tell(report)
		expect(1)
		pass(api.ProxyWait)
		report.Troubles = []string{"it cannot listen"}
		k.tell(report)
		expect(1, "the proxy front on app1: it cannot listen", "the proxy front on app1: it follows epoch 0, and orders is in epoch 1")
		pass(api.Freshness)
		expect(0, absent)

		long := strings.Repeat("x", 10_000)
		report = copyOn("app1")
		report.Copy.Host, report.Troubles, report.Services["web"] = long, slices.Repeat([]string{long}, 100), api.ProxyLoad{Sessions: 1}
		k.tell(report)
		kept := k.proxies.Status(k.store.Get())[0].Copies[0]
		if size := len(fmt.Sprint(kept)); size > 4000 || len(kept.Services) != 1 {
			t.Errorf("it keeps %d bytes, and %v", size, kept.Services)
		}
	})
}

func TestAServerRemembersOnlySoManyCopies(t *testing.T) {
	withProxy(t, func(t *testing.T, k *desk) {
		report := func(n int) error {
			_, err := k.proxies.Report(t.Context(), api.Request[api.ProxyReport]{Caller: model.Identity{Name: "front"}, Body: copyOn(fmt.Sprint(n))})
			return err
		}
		const limit = 2000
		for n := range limit {
			must.Do(t, report(n))
		}
		if err := report(limit); model.CodeOf(err) != model.CodeTooLarge {
			t.Errorf("got %v", err)
		}
		must.Do(t, report(0))
		synctest.Wait()
		k.now += fencing.Instant(api.Freshness)
		must.Do(t, report(limit))
	})
}

func TestARestartHoldsANodesSessionsForAsLongAsItIsAway(t *testing.T) {
	withProxy(t, func(t *testing.T, k *desk) {
		run := ask[summary.Run](k, "admin", api.RouteRestart.With("orders"), nil)
		ctx, stop := context.WithCancel(t.Context())
		go k.executor.Execute(ctx, run.ID)
		// No agent answers, so the standby, which is first, is never back.
		time.Sleep(2 * model.DefaultDrain)
		if holds := k.orders("").Holds; len(holds) != 1 || holds[0].Run != run.ID || holds[0].Node != "db2" {
			t.Errorf("got %v", holds)
		}
		stop()
		synctest.Wait()
		if holds := k.orders("").Holds; len(holds) > 0 {
			t.Errorf("a leader that has given the run up still asks for %v", holds)
		}
	})
}
