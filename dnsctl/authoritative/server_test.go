package authoritative

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/failoverd/failoverd/dnsctl"
	"github.com/failoverd/failoverd/fencing"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

func serve(t *testing.T) *Server {
	t.Helper()
	server, err := Listen("127.0.0.1:0")
	must.Do(t, err)
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(t.Context()) }()
	t.Cleanup(func() { must.Do(t, <-ended) })
	return server
}

func record(name string, targets ...string) dnsctl.Record {
	return dnsctl.Record{Name: name, TTL: 3 * time.Second, Targets: targets}
}

func change(epoch fencing.Epoch, records ...dnsctl.Record) dnsctl.Change {
	return dnsctl.Change{Service: "orders", Epoch: epoch, Records: records}
}

// serveRecords returns a current server that trusts the records.
func serveRecords(t *testing.T, records ...dnsctl.Record) *Server {
	t.Helper()
	server := serve(t)
	server.SetZones([]string{"dr.test"}, []NameServer{{"s1", "127.0.1.1"}, {"s2", "ns.other.test"}, {"s3", "0.0.0.0"}})
	must.Do(t, server.Apply(t.Context(), change(2, records...)))
	server.SetTrusted("orders", true)
	server.SetCurrent(true)
	return server
}

func exchange(t *testing.T, server *Server, network string, query *dns.Msg) *dns.Msg {
	t.Helper()
	reply, _, err := (&dns.Client{Net: network, Timeout: 10 * time.Second}).Exchange(query, server.Addr())
	must.Do(t, err)
	return reply
}

func question(name string, kind uint16) *dns.Msg { return new(dns.Msg).SetQuestion(name, kind) }

// summarize writes a reply's code, flags and records on one line.
func summarize(reply *dns.Msg) string {
	line := dns.RcodeToString[reply.Rcode]
	if reply.Authoritative {
		line += " aa"
	}
	if reply.RecursionAvailable {
		line += " ra"
	}
	for i, section := range [][]dns.RR{reply.Answer, reply.Ns, reply.Extra} {
		for _, each := range section {
			line += []string{" | ", " | authority ", " | extra "}[i] + strings.Join(strings.Fields(each.String()), " ")
		}
	}
	return line
}

func expect(t *testing.T, server *Server, name string, kind uint16, want string) {
	t.Helper()
	for _, network := range []string{"udp", "tcp"} {
		if got := summarize(exchange(t, server, network, question(name, kind))); got != want {
			t.Errorf("%s %s over %s:\n got %s\nwant %s", name, dns.TypeToString[kind], network, got, want)
		}
	}
}

const soa = "IN SOA s1.dr.test. hostmaster.dr.test. 1 3600 600 604800 5"

func TestAnswers(t *testing.T) {
	server := serveRecords(t, record("db.dr.test", "127.0.0.2"), record("both.dr.test", "127.0.0.3", "::1"),
		record("app.eu.dr.test", "LB.other.test"), record("nowhere.dr.test"))
	for _, test := range []struct {
		name string
		kind uint16
		want string
	}{
		{"dB.Dr.tEst.", dns.TypeA, "NOERROR aa | dB.Dr.tEst. 3 IN A 127.0.0.2"},
		{"db.dr.test.", dns.TypeAAAA, "NOERROR aa | authority dr.test. 3 " + soa},
		{"both.dr.test.", dns.TypeAAAA, "NOERROR aa | both.dr.test. 3 IN AAAA ::1"},
		{"app.eu.dr.test.", dns.TypeA, "NOERROR aa | app.eu.dr.test. 3 IN CNAME lb.other.test."},
		{"eu.dr.test.", dns.TypeA, "NOERROR aa | authority dr.test. 5 " + soa},
		{"dr.test.", dns.TypeA, "NOERROR aa | authority dr.test. 5 " + soa},
		{"absent.dr.test.", dns.TypeA, "NXDOMAIN aa | authority dr.test. 5 " + soa},
		{"nowhere.dr.test.", dns.TypeA, "SERVFAIL"},
		{"dr.test.", dns.TypeSOA, "NOERROR aa | dr.test. 5 " + soa},
		{"dr.test.", dns.TypeNS, "NOERROR aa | dr.test. 300 IN NS s1.dr.test. | dr.test. 300 IN NS ns.other.test." +
			" | dr.test. 300 IN NS s3.dr.test. | extra s1.dr.test. 300 IN A 127.0.1.1"},
		{"s1.dr.test.", dns.TypeA, "NOERROR aa | s1.dr.test. 300 IN A 127.0.1.1"},
		{"s3.dr.test.", dns.TypeA, "SERVFAIL"},
		{"xdr.test.", dns.TypeA, "REFUSED"},
		{"test.", dns.TypeNS, "REFUSED"},
		{".", dns.TypeNS, "REFUSED"},
		{"dr.test.", dns.TypeAXFR, "REFUSED"},
	} {
		expect(t, server, test.name, test.kind, test.want)
	}
}

func TestServerInDoubtDeniesNothing(t *testing.T) {
	server := serve(t)
	expect(t, server, "db.dr.test.", dns.TypeA, "SERVFAIL")
	server.SetZones([]string{"dr.test"}, []NameServer{{"s1", "127.0.1.1"}})
	must.Do(t, server.Apply(t.Context(), change(1, record("db.dr.test", "127.0.0.2"))))
	expect(t, server, "db.dr.test.", dns.TypeA, "SERVFAIL")
	expect(t, server, "db.dr.test.", dns.TypeAAAA, "SERVFAIL")
	server.SetTrusted("orders", true)
	expect(t, server, "db.dr.test.", dns.TypeA, "NOERROR aa | db.dr.test. 3 IN A 127.0.0.2")
	expect(t, server, "absent.dr.test.", dns.TypeA, "SERVFAIL")
	server.SetCurrent(true)
	server.SetTrusted("orders", false)
	expect(t, server, "db.dr.test.", dns.TypeA, "SERVFAIL")
	server.Remove("orders")
	expect(t, server, "db.dr.test.", dns.TypeA, "NXDOMAIN aa | authority dr.test. 5 "+soa)
}

func TestApplyIsAtomicAndOrderedByEpoch(t *testing.T) {
	server := serveRecords(t, record("db.dr.test", "127.0.0.2"), record("old.dr.test", "127.0.0.2"))
	moved := record("db.dr.test", "127.0.0.3")
	if err := server.Apply(t.Context(), change(1, moved)); !errors.Is(err, dnsctl.ErrStaleEpoch) {
		t.Errorf("a lower epoch gave %v", err)
	}
	for _, bad := range []dnsctl.Record{
		moved, record("a..dr.test"), record("a.dr.test", "one.test", "127.0.0.1"), record("a.dr.test", ""), {Name: "a.dr.test", TTL: -1},
	} {
		if server.Apply(t.Context(), change(3, moved, bad)) == nil {
			t.Errorf("%+v was accepted", bad)
		}
	}
	expect(t, server, "db.dr.test.", dns.TypeA, "NOERROR aa | db.dr.test. 3 IN A 127.0.0.2")

	same := change(2, moved)
	must.Do(t, server.Apply(t.Context(), same))
	expect(t, server, "db.dr.test.", dns.TypeA, "NOERROR aa | db.dr.test. 3 IN A 127.0.0.3")
	expect(t, server, "old.dr.test.", dns.TypeA, "NXDOMAIN aa | authority dr.test. 5 "+soa)
	if allocations := testing.AllocsPerRun(100, func() { _ = server.Apply(t.Context(), same) }); allocations > 0 {
		t.Errorf("repeating a change makes %v allocations", allocations)
	}
	moved.Targets[0] = "127.0.0.4"
	must.Do(t, server.Apply(t.Context(), same))
	expect(t, server, "db.dr.test.", dns.TypeA, "NOERROR aa | db.dr.test. 3 IN A 127.0.0.4")
}

func TestLargeAnswerNeedsEDNSOrTCP(t *testing.T) {
	large := record("db.dr.test")
	for i := range 50 {
		large.Targets = append(large.Targets, fmt.Sprintf("127.0.0.%d", i+1))
	}
	server := serveRecords(t, large)
	if !exchange(t, server, "udp", question("db.dr.test.", dns.TypeA)).Truncated {
		t.Error("a plain reply was not truncated")
	}
	query := question("db.dr.test.", dns.TypeA).SetEdns0(4096, false)
	if reply := exchange(t, server, "udp", query); len(reply.Answer) != 50 || reply.IsEdns0() == nil {
		t.Errorf("with EDNS0: %s", reply)
	}
	query.IsEdns0().SetVersion(1)
	if reply := exchange(t, server, "udp", query); reply.Rcode != dns.RcodeBadVers {
		t.Errorf("with EDNS1: %s", reply)
	}
	if targets, err := dnsctl.Lookup(t.Context(), server.Addr(), "db.dr.test"); err != nil || len(targets) != 50 {
		t.Errorf("Lookup found %v, %v", targets, err)
	}
}

func TestOddMessagesAreSurvived(t *testing.T) {
	server := serveRecords(t, record("db.dr.test", "127.0.0.2"))
	conn, err := net.Dial("udp", server.Addr())
	must.Do(t, err)
	defer conn.Close()
	for _, packet := range []string{"x", "\x00\x01\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00", "a packet that is not DNS"} {
		_, err := conn.Write([]byte(packet))
		must.Do(t, err)
	}
	if got := summarize(exchange(t, server, "udp", new(dns.Msg))); got != "FORMERR" {
		t.Errorf("no question: %s", got)
	}
	if got := summarize(exchange(t, server, "udp", new(dns.Msg).SetUpdate("dr.test."))); got != "REFUSED" {
		t.Errorf("update: %s", got)
	}
	expect(t, server, "db.dr.test.", dns.TypeA, "NOERROR aa | db.dr.test. 3 IN A 127.0.0.2")
}

type capture struct {
	dns.ResponseWriter
	reply *dns.Msg
}

func (c *capture) WriteMsg(reply *dns.Msg) error {
	c.reply = reply
	return nil
}

func TestPanicBecomesServerFailure(t *testing.T) {
	var client capture
	handler(func(dns.Question, *dns.Msg) int { panic("on purpose") }).ServeDNS(&client, question("dr.test.", dns.TypeA))
	if got := summarize(client.reply); got != "SERVFAIL" {
		t.Errorf("got %s", got)
	}
}

func TestServerOnEveryAddressRepliesFromTheOneAsked(t *testing.T) {
	server, err := Listen("0.0.0.0:0")
	must.Do(t, err)
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(t.Context()) }()
	t.Cleanup(func() { must.Do(t, <-ended) })
	_, port, _ := net.SplitHostPort(server.Addr())
	// The client's socket is connected, so it takes no reply from another address.
	_, _, err = (&dns.Client{Timeout: 10 * time.Second}).Exchange(question("dr.test.", dns.TypeA), "127.0.0.2:"+port)
	must.Do(t, err)
}

func TestFloodStartsNoGoroutineForEachQuery(t *testing.T) {
	server := serveRecords(t, record("db.dr.test", "127.0.0.2"))
	expect(t, server, "db.dr.test.", dns.TypeA, "NOERROR aa | db.dr.test. 3 IN A 127.0.0.2")
	before := runtime.NumGoroutine()
	// No query can end meanwhile.
	server.mu.Lock()
	for range 3 * maxTCPClients {
		for _, network := range []string{"udp", "tcp"} {
			conn, err := dns.Dial(network, server.Addr())
			must.Do(t, err)
			must.Do(t, errors.Join(conn.WriteMsg(question("db.dr.test.", dns.TypeA)), conn.Close()))
		}
	}
	grown := runtime.NumGoroutine() - before
	server.mu.Unlock()
	if grown > maxTCPClients {
		t.Errorf("the flood holds %d goroutines", grown)
	}
	if reply := exchange(t, server, "tcp", question("db.dr.test.", dns.TypeA)); len(reply.Answer) != 1 {
		t.Errorf("after the flood: %s", summarize(reply))
	}
}

func TestAddressIsHeldUntilServeReturns(t *testing.T) {
	server, err := Listen("127.0.0.1:0")
	must.Do(t, err)
	if _, err := Listen(server.Addr()); err == nil || !strings.HasPrefix(err.Error(), "listen for DNS on "+server.Addr()) {
		t.Errorf("got %v", err)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	must.Do(t, server.Serve(ended))
	again, err := Listen(server.Addr())
	must.Do(t, err)
	must.Do(t, again.Serve(ended))
}
