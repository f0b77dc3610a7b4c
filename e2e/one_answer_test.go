//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/lab"
)

// pager is a channel's other end, which can refuse what it is sent.
type pager struct {
	mu      sync.Mutex
	refuses bool
	taken   strings.Builder
}

func (p *pager) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.refuses {
		http.Error(w, "invalid routing key", http.StatusBadRequest)
	} else {
		_, _ = io.Copy(&p.taken, r.Body)
	}
}

func (p *pager) refuse(refuses bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refuses = refuses
}

func (p *pager) pages() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.taken.String()
}

func TestStatusReadinessAndPagesGiveOneAnswer(t *testing.T) {
	// Long enough to look at the time between a primary's silence and its loss.
	const lease = 10 * time.Second
	c := start(t, lab.Options{Mode: model.Manual, Lease: lease, Edit: func(l *lab.Lab, topology string) string {
		return quickDNS(topology) +
			fmt.Sprintf("notifications:\n  pager: {driver: pagerduty, url: %q, secret_env: HOME, on: [all]}\n", outsideURL(l))
	}})
	p := new(pager)
	c.serve(netip.AddrPortFrom(c.ClientIP(), lab.AppPort), p)
	awaitPage := func(phrase string) {
		t.Helper()
		c.await("a page that says "+phrase, func(context.Context) error { return lab.Unless(strings.Contains(p.pages(), phrase), p.pages()) })
	}
	c.awaitLossless(lab.DB2)
	// The first news may have been sent before the pager listened.
	c.awaitSaid("pager would be paged", "readiness").expect(exitDone)

	t.Log("a change is checked with nobody asking, and a channel that refuses the news has failed")
	awaitPage("orders is ready to fail over")
	p.refuse(true)
	c.applyEdited("rto: 1m", "rto: 11s")
	c.awaitWarning("ago: rto")
	status := c.awaitSaid("notifications to pager fail", "status")
	c.drctl("readiness").expect(exitFailed, "notifications to pager fail", "400").without("would be paged")
	c.awaitMetrics(lab.S3, `notification_channel_failed{channel="pager",cluster="boxoffice"} 1`)
	c.follow(status, "mend that, and then").expect(exitFailed, "400")
	p.refuse(false)
	c.follow(status, "mend that, and then").expect(exitDone)
	c.applyEdited("rto: 11s", "rto: 1m")
	c.drctl("status").expect(exitDone).without("notifications to pager fail", "checks failed")
	c.awaitSaid("its readiness checks passed", "status")

	t.Log("the primary is lost")
	c.drctl("wait", "orders", "--for", "protected", "--timeout", "30s").expect(exitDone)
	c.killHosts(lab.DB1)
	c.drctl("wait", "orders", "--for", "protected", "--timeout", "1s").expect(exitFailed)
	c.awaitService(lab.Service, "down", func(s summary.ServiceStatus) bool { return s.State == model.Down })
	c.drctl("readiness").expect(exitDone, "orders is down", "orders is ready to fail over")
	awaitPage("orders is down")
	refusal := c.awaitBlocked(lab.Service, "mode", true)
	readiness := c.drctl("readiness").expect(exitDone, "orders is blocked", refusal.Command, "orders is ready to fail over")
	awaitPage("to go ahead: " + refusal.Command)
	c.follow(readiness, "to go ahead").expect(exitDone)
	c.awaitSaid("db1 does not report", "status").without("diverged")
	equal(t, "a page that it was not ready", strings.Contains(p.pages(), "not ready"), false)
}
