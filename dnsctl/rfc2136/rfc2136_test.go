package rfc2136

import (
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/failoverd/failoverd/dnsctl"
	"github.com/failoverd/failoverd/internal/testkit/dnstest"
	"github.com/failoverd/failoverd/internal/testkit/providertest"
)

const zone = providertest.Zone

func provider(server, zone, name, secret string) dnsctl.Remote {
	return New(Options{Zone: zone, Cluster: providertest.Cluster, Server: server,
		Key: func() (Key, error) { return ParseKey(name, "hmac-sha256", secret) }})
}

func TestAgainstBIND(t *testing.T) {
	bind := dnstest.StartBIND(t, dnstest.Loopback(t), zone, "*.wild A 192.0.2.99\nshop A 192.0.2.1\nshop MX 10 ns")
	server := bind.Address.String()
	keyFile, err := os.ReadFile(bind.KeyFile)
	if err != nil {
		t.Fatal(err)
	}
	remote := provider(server, zone, dnstest.KeyName, string(keyFile))
	providertest.Run(t, providertest.Subject{Provider: remote, Server: server, Silence: bind.Freeze})

	point := func(name, target, want string) error {
		t.Helper()
		failure := remote.Apply(t.Context(), dnsctl.Change{Service: "orders", Epoch: 1,
			Records: []dnsctl.Record{{Name: name, TTL: time.Second, Targets: []string{target}}}})
		if got, err := dnsctl.Lookup(t.Context(), server, name); !slices.Equal(got, []string{want}) {
			t.Errorf("%s is %q (%v), want %s; the change ended with %v", name, got, err, want, failure)
		}
		return failure
	}
	for name, target := range map[string]string{"db.wild." + zone: "192.0.2.1", zone: "192.0.2.2"} {
		if err := point(name, target, target); err != nil {
			t.Error(err)
		}
	}
	if err := point("shop."+zone, "192.0.2.1", "192.0.2.1"); err != nil {
		t.Error(err)
	}
	if err := point("shop."+zone, "lb.example.net", "192.0.2.1"); err == nil || !strings.Contains(err.Error(), "beside its MX record") {
		t.Errorf("a CNAME beside other data: got %v", err)
	}

	for want, other := range map[string]dnsctl.Remote{
		"":                       provider(server, zone, "Failoverd.", " "+bind.Secret+"\r\n"),
		"answered BADSIG":        provider(server, zone, dnstest.KeyName, "d3Jvbmc="),
		"answered BADKEY":        provider(server, zone, "other", bind.Secret),
		"must be the primary of": provider(server, "example.org", dnstest.KeyName, bind.Secret),
		"has no key named other": provider(server, zone, "other", string(keyFile)),
		"neither a secret":       provider(server, zone, dnstest.KeyName, "!"+bind.Secret),
	} {
		err := other.Check(t.Context(), "orders")
		if (err == nil) != (want == "") || (err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), bind.Secret))) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestUnsignedReplyIsNotBelieved(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ended := make(chan error)
	server := &dns.Server{
		Listener: listener, MsgAcceptFunc: func(dns.Header) dns.MsgAcceptAction { return dns.MsgAccept },
		Handler: dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
			_ = w.WriteMsg(new(dns.Msg).SetRcode(query, dns.RcodeNameError))
		}),
	}
	go func() { ended <- server.ActivateAndServe() }()
	defer func() { _, _ = listener.Close(), <-ended }()
	err = provider(listener.Addr().String(), zone, "key", "c2VjcmV0").Check(t.Context(), "orders")
	if err == nil || !strings.Contains(err.Error(), "is not signed") {
		t.Errorf("got %v", err)
	}
}
