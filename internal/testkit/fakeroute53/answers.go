//go:build unix

package fakeroute53

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/failoverd/failoverd/internal/testkit/dnstest"
)

// checkTimeout stands in for a health checker's intervals: each query checks afresh.
const checkTimeout = 200 * time.Millisecond

// hostTTL is that of the hosts outside the zone, and so of an alias.
const hostTTL = 1

// Answer serves the zone over UDP until the test ends. It also has the addresses
// of some hosts outside the zone, for aliases.
func (f *Fake) Answer(t testing.TB, at dnstest.Place, hosts map[string]string) {
	t.Helper()
	var conn net.PacketConn
	if err := at.At(func() (err error) {
		conn, err = net.ListenPacket("udp", at.Address.String())
		return err
	}); err != nil {
		t.Fatal(err)
	}
	checker := &http.Client{Timeout: checkTimeout, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, network, address string) (conn net.Conn, err error) {
			err = at.At(func() error {
				conn, err = new(net.Dialer).DialContext(ctx, network, address)
				return err
			})
			return conn, err
		},
	}}
	started, ended := make(chan struct{}), make(chan error, 1)
	server := &dns.Server{PacketConn: conn, NotifyStartedFunc: func() { close(started) }, Handler: dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		reply := new(dns.Msg).SetReply(query)
		reply.Authoritative = true
		reply.Answer, reply.Rcode = f.answer(query.Question[0], hosts, checker)
		_ = w.WriteMsg(reply)
	})}
	go func() { ended <- server.ActivateAndServe() }()
	<-started
	t.Cleanup(func() { _, _ = server.Shutdown(), <-ended })
}

func (f *Fake) answer(question dns.Question, hosts map[string]string, checker *http.Client) (answer []dns.RR, rcode int) {
	name, kind := canonical(question.Name), dns.TypeToString[question.Qtype]
	add := func(ttl uint32, kind, value string) {
		if record, err := dns.NewRR(fmt.Sprintf("%s %d %s %s", question.Name, ttl, kind, value)); err == nil {
			answer = append(answer, record)
		}
	}
	if address, known := hosts[name[:len(name)-1]]; known {
		if kind == "A" {
			add(hostTTL, kind, address)
		}
		return answer, dns.RcodeSuccess
	}
	sets, checks := f.inSync(name)
	if len(sets) == 0 {
		return nil, dns.RcodeNameError
	}
	if sets = slices.DeleteFunc(sets, func(set recordSet) bool { return set.Type != kind && set.Type != "CNAME" }); len(sets) == 0 {
		return nil, dns.RcodeSuccess
	}
	set := choose(sets, func(set recordSet) bool {
		c := checks[set.HealthCheckID].HealthCheckConfig
		if c.Type == "" {
			return true
		}
		response, err := checker.Get("http://" + net.JoinHostPort(cmp.Or(c.IPAddress, c.FullyQualifiedDomainName), strconv.Itoa(c.Port)) + c.ResourcePath)
		return err == nil && response.Body.Close() == nil && response.StatusCode < http.StatusBadRequest
	})
	if alias := set.AliasTarget; alias != nil {
		target := canonical(alias.DNSName)
		add(hostTTL, set.Type, hosts[target[:len(target)-1]])
	}
	for _, record := range set.Records {
		add(*set.TTL, set.Type, record.Value)
	}
	return answer, dns.RcodeSuccess
}

func (f *Fake) inSync(name string) (sets []recordSet, checks map[string]healthCheck) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, v := range f.versions {
		if !time.Now().Before(v.inSync) {
			sets = v.sets
		}
	}
	checks = map[string]healthCheck{}
	for _, check := range f.checks {
		checks[check.ID] = check
	}
	return slices.DeleteFunc(slices.Clone(sets), func(set recordSet) bool { return set.Name != name }), checks
}

// choose follows the routing policy. Of a failover pair it takes the secondary only if that alone is healthy.
func choose(sets []recordSet, healthy func(recordSet) bool) recordSet {
	if primary := slices.IndexFunc(sets, func(set recordSet) bool { return set.Failover == "PRIMARY" }); primary >= 0 && len(sets) == 2 {
		if healthy(sets[primary]) || !healthy(sets[1-primary]) {
			return sets[primary]
		}
		return sets[1-primary]
	}
	var shares []recordSet
	for _, set := range sets {
		if set.Weight != nil {
			shares = append(shares, slices.Repeat([]recordSet{set}, *set.Weight)...)
		}
	}
	if len(shares) > 0 {
		return shares[rand.N(len(shares))]
	}
	return sets[0]
}
