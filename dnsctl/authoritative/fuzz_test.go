package authoritative

import (
	"bytes"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/failoverd/failoverd/dnsctl"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// serveForFuzzing vouches for every name, so SERVFAIL can only be a panic that was recovered.
func serveForFuzzing(f *testing.F) *Server {
	server, err := Listen("127.0.0.1:0")
	if err != nil {
		f.Fatal(err)
	}
	var many []string
	for i := range 100 {
		many = append(many, fmt.Sprintf("192.0.2.%d", i+1))
	}
	server.SetZones([]string{"dr.test"}, []NameServer{{"s1", "127.0.1.1"}, {"s2", "ns.other.test"}})
	records := []dnsctl.Record{record("db.dr.test", "192.0.2.1"), record("a.b.dr.test", "lb.other.test"), record("many.dr.test", many...)}
	if err := server.Apply(f.Context(), change(1, records...)); err != nil {
		f.Fatal(err)
	}
	server.SetTrusted("orders", true)
	server.SetCurrent(true)
	ended := make(chan error, 1)
	ctx := f.Context()
	go func() { ended <- server.Serve(ctx) }()
	f.Cleanup(func() { <-ended })
	return server
}

func FuzzQuery(f *testing.F) {
	for _, query := range []*dns.Msg{
		question("dB.dr.test.", dns.TypeA), question("db.dr.test.", dns.TypeAAAA).SetEdns0(4096, true), question("a.b.dr.test.", dns.TypeANY),
		question("many.dr.test.", dns.TypeA), question("many.dr.test.", dns.TypeA).SetEdns0(65535, false), question("dr.test.", dns.TypeNS),
		question(`db\.dr.test.`, dns.TypeA), question(strings.Repeat(`\255.`, 120)+"dr.test.", dns.TypeSOA), question(".", dns.TypeAXFR),
		new(dns.Msg).SetUpdate("dr.test."), new(dns.Msg).SetReply(question("db.dr.test.", dns.TypeA)), {},
	} {
		query.Id = 1
		packet, err := query.Pack()
		if err != nil {
			f.Fatal(err)
		}
		f.Add(packet)
		f.Add(packet[:len(packet)-1])
	}
	// A name that points at itself, and more questions than there are bytes.
	f.Add([]byte("\x00\x01\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\xc0\x0c\x00\x01\x00\x01"))
	f.Add([]byte("\x00\x01\x00\x00\xff\xff\xff\xff\xff\xff\xff\xff\x00\x00\x01\x00\x01"))
	server := serveForFuzzing(f)
	f.Fuzz(func(t *testing.T, packet []byte) {
		conn, err := net.Dial("udp", server.Addr())
		must.Do(t, err)
		defer conn.Close()
		packet = packet[:min(len(packet), maxUDPSize)]
		_, err = conn.Write(packet)
		must.Do(t, err)
		// What has a whole header and is no response gets a reply.
		if len(packet) >= 12 && packet[2]&0x80 == 0 {
			reply := make([]byte, dns.MaxMsgSize)
			must.Do(t, conn.SetDeadline(time.Now().Add(time.Minute)))
			n, err := conn.Read(reply)
			must.Do(t, err)
			checkReply(t, packet, reply[:n])
		}
		if got := exchange(t, server, "udp", question("db.dr.test.", dns.TypeA)); len(got.Answer) != 1 {
			t.Errorf("a good query then gets %s", summarize(got))
		}
	})
}

func checkReply(t *testing.T, packet, data []byte) {
	var query, reply dns.Msg
	must.Do(t, reply.Unpack(data))
	readable, limit := query.Unpack(packet) == nil, dns.MinMsgSize
	if options := query.IsEdns0(); readable && options != nil {
		limit = min(max(limit, int(options.UDPSize())), maxUDPSize)
	}
	ours := readable && len(query.Question) == 1 && dns.IsSubDomain("dr.test.", query.Question[0].Name)
	switch {
	case !reply.Response || !bytes.Equal(data[:2], packet[:2]) || reply.Rcode == dns.RcodeServerFailure:
		t.Errorf("this is no answer to it: %s", &reply)
	case len(data) > limit:
		t.Errorf("the reply has %d bytes, and the client takes %d", len(data), limit)
	case !ours && (reply.Authoritative || len(reply.Answer)+len(reply.Ns) > 0):
		t.Errorf("it answers for a name that is not its own: %s", &reply)
	case reply.Authoritative && (len(reply.Question) != 1 || reply.Question[0] != query.Question[0]):
		t.Errorf("it answers another question: %s", &reply)
	case reply.Rcode == dns.RcodeNameError && strings.EqualFold(query.Question[0].Name, "db.dr.test."):
		t.Errorf("it denies a name that exists: %s", &reply)
	}
}
