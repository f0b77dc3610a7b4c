//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/fakeroute53"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

const balancers = "targets: {sao-paulo: lb-a.example.net, fortaleza: lb-b.example.net}, alias: {sao-paulo: ZA, fortaleza: ZB}"

// bootRoute53 boots a lab with records in an imitation of Route 53, before whose API front may stand.
func bootRoute53(t *testing.T, options lab.Options, front func(http.Handler) http.Handler, records func(*lab.Lab) []string) (cluster, *fakeroute53.Fake) {
	t.Helper()
	options.Edit = func(l *lab.Lab, topology string) string {
		return withCorp(quickDNS(topology), fmt.Sprintf(
			`provider: route53, aws: {endpoint: %q, credentials_file: aws}, name_servers: ["%s:%d"], resolvers: ["%[2]s:%[3]d"], check_every: 1s`,
			outsideURL(l), l.ClientIP(), corpPort), records(l)...)
	}
	c := create(t, options)
	fake := fakeroute53.New(corp, 500*time.Millisecond)
	fake.Answer(t, c.outside(corpPort), map[string]string{"lb-a.example.net": c.IP(lab.App1).String(), "lb-b.example.net": c.IP(lab.App2).String()})
	c.serve(c.outside(lab.AppPort).Address, front(fake))
	c.giveServers("aws", "[default]\naws_access_key_id = testing\naws_secret_access_key = testing\n")
	must.Do(t, c.Boot(t.Context()))
	return c, fake
}

// startRoute53 has there the database's name, and an alias of the application at the apex. Both get any further keys.
func startRoute53(t *testing.T, keys func(*lab.Lab) string, front func(http.Handler) http.Handler) (cluster, *fakeroute53.Fake) {
	t.Helper()
	long(t)
	t.Parallel()
	c, fake := bootRoute53(t, lab.Options{Drills: true}, front, func(l *lab.Lab) []string {
		return []string{fmt.Sprintf("{name: %s, ttl: 1s, target: primary%s}", corpDatabase, keys(l)), fmt.Sprintf("{name: %s, ttl: 1s, %s%s}", corp, balancers, keys(l))}
	})
	c.awaitCorp(corpDatabase, lab.DB1)
	c.awaitCorp(corp, lab.App1)
	return c, fake
}

func noKeys(*lab.Lab) string                 { return "" }
func directly(api http.Handler) http.Handler { return api }
func down(string) *fakeroute53.Error         { return fakeroute53.Unavailable }

func TestRunStaysIncompleteUntilTheDNSAPIReturns(t *testing.T) {
	c, fake := startRoute53(t, noKeys, directly)
	c.drctl("drill", "run", "rehearsal", "--yes").expect(exitDone, "failoverd-canary-orders."+corp)
	c.drctl("readiness").expect(exitDone)
	w := c.writeEverywhere()

	// Lists that time out change nothing.
	var lists atomic.Int32
	fake.Intercept(func(operation string) *fakeroute53.Error {
		// The ownership record is read, and the list after it fails.
		if operation == "ListResourceRecordSets" && lists.Add(1)%2 == 0 {
			return &fakeroute53.Error{Status: http.StatusGatewayTimeout, Code: "RequestTimeout"}
		}
		return nil
	})
	c.awaitWarning("RequestTimeout")
	equal(t, "the database's name", c.corpSays(corpDatabase), c.IP(lab.DB1).String())
	equal(t, "the alias", c.corpSays(corp), c.IP(lab.App1).String())

	// The writer that follows the built-in zone is not held up.
	fake.Intercept(down)
	fault := c.killRegion(lab.Home)
	w.requireFailover(lab.DB1, lab.DB2, fault)
	id := c.runs()[0].ID
	c.await("the run to say what it waits for", func(ctx context.Context) error {
		run, err := c.client.Run(ctx, id)
		if err != nil {
			return err
		}
		return lab.Unless(run.Status == model.RunRunning && strings.Contains(stepOf(run, "dns").Detail, "ServiceUnavailable"), fmt.Sprintf("it is %+v", run))
	})
	c.drctl("status").expect(exitDone, "failing-over", "the records in corp.example.com cannot be kept up")
	equal(t, "the database's name", c.corpSays(corpDatabase), c.IP(lab.DB1).String())

	returned, before := time.Now(), fake.Changes()
	fake.Intercept(nil)
	equal(t, "the run", c.awaitRunEnd(id).Status, model.RunSucceeded)
	t.Logf("the run ended %s after the API returned", time.Since(returned).Round(time.Millisecond))
	equal(t, "the database's name", c.corpSays(corpDatabase), c.IP(lab.DB2).String())
	equal(t, "the alias", c.corpSays(corp), c.IP(lab.App2).String())
	if batches := fake.Changes() - before; batches > 2 {
		t.Errorf("the move took %d batches", batches)
	}
	if reported := c.reportedRTO(); reported < returned.Sub(fault) {
		t.Errorf("the report gives an RTO of %s, though DNS was wrong for %s", reported, returned.Sub(fault))
	}
}

func TestFrozenLeadersLateDNSWriteIsRejected(t *testing.T) {
	var armed atomic.Bool
	held, released, outcome := make(chan struct{}), make(chan struct{}), make(chan string, 1)
	c, _ := startRoute53(t, noKeys, func(api http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			// This is the write that moves the database's name.
			if !bytes.Contains(body, []byte("<Name>"+corpDatabase)) || !armed.Swap(false) {
				api.ServeHTTP(w, r)
				return
			}
			close(held)
			select {
			case <-released:
			case <-t.Context().Done():
			}
			reply := httptest.NewRecorder()
			api.ServeHTTP(reply, r)
			outcome <- reply.Body.String()
			w.WriteHeader(reply.Code)
			_, _ = reply.Body.WriteTo(w)
		})
	})
	leader, err := c.Leader(t.Context())
	must.Do(t, err)
	armed.Store(true)
	c.drctl("switchover", "orders", "--to", "fortaleza", "--yes", "--detach").expect(exitDone)
	c.await("the leader's write", func(context.Context) error { return lab.Unless(!armed.Load(), "none has come") })
	<-held
	must.Do(t, c.Freeze(leader.Part(lab.Server)))
	c.awaitSuccess(1)
	c.awaitService(lab.Service, "followed by its old primary", func(s summary.ServiceStatus) bool {
		return strings.HasPrefix(s.Reason, "without "+string(leader.Name)) || s.State == model.Protected
	})
	c.drctl("switchover", "orders", "--to", "sao-paulo", "--yes").expect(exitDone)

	close(released)
	must.Do(t, c.Thaw(leader.Part(lab.Server)))
	if reply := <-outcome; !strings.Contains(reply, "InvalidChangeBatch") || !strings.Contains(reply, "_failoverd") {
		t.Errorf("the late write got %s", reply)
	}
	must.Do(t, c.Settle(t.Context()))
	equal(t, "the database's name", c.corpSays(corpDatabase), c.IP(lab.DB1).String())
}

func TestHealthChecksFailOverWhileTheDNSAPIIsDown(t *testing.T) {
	c, fake := startRoute53(t, func(l *lab.Lab) string {
		return fmt.Sprintf(`, health_checks: {sao-paulo: "%s", fortaleza: "%s"}`, l.Address(lab.S1, lab.HealthPort), l.Address(lab.S2, lab.HealthPort))
	}, directly)
	if measured := c.drill("quarterly", exitDone).Drill.Measured; measured == nil || measured.Down == 0 {
		t.Errorf("the drill's client saw no move: %+v", measured)
	}
	c.awaitState(model.Protected)

	fake.Intercept(down)
	c.killRegion(lab.Home)
	c.awaitCorp(corpDatabase, lab.DB2)
	equal(t, "the run", c.awaitRunEnd(c.runs()[0].ID).Status, model.RunSucceeded)
	equal(t, "the alias", c.corpSays(corp), c.IP(lab.App2).String())

	// Once the API is back, the new region is the one that is answered when no check passes.
	before := fake.Changes()
	fake.Intercept(nil)
	c.await("the pair to change places", func(context.Context) error { return lab.Unless(fake.Changes() > before, "nothing has changed") })
	c.killHosts(lab.S2)
	c.awaitCorp(corpDatabase, lab.DB2)
	equal(t, "health checks", fake.HealthChecks(), 4)
}

func TestWeightedRecordInRoute53LeavesOutALostRegion(t *testing.T) {
	long(t)
	t.Parallel()
	c, _ := bootRoute53(t, lab.Options{Strategy: model.ActiveActive}, directly, func(l *lab.Lab) []string {
		return []string{fmt.Sprintf("{name: %s, ttl: 1s, %s, weights: {sao-paulo: 1, fortaleza: 1}}", corp, balancers)}
	})
	c.awaitCorp(corp, lab.App1)
	c.awaitCorp(corp, lab.App2)
	c.killRegion(lab.Home)
	c.awaitSuccess(1)
	c.await("only fortaleza to be answered", func(context.Context) error {
		for range 40 {
			if address := c.corpSays(corp); address != c.IP(lab.App2).String() {
				return fmt.Errorf("%s is answered too", address)
			}
		}
		return nil
	})
}
