package dnsctl_test

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/dnsctl"
	"github.com/failoverd/failoverd/dnsctl/authoritative"
)

func TestLookup(t *testing.T) {
	server, err := authoritative.Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(t.Context()) }()
	t.Cleanup(func() { <-ended })
	server.SetZones([]string{"dr.test"}, nil)
	server.SetTrusted("orders", true)
	server.SetCurrent(true)
	if err := server.Apply(t.Context(), dnsctl.Change{Service: "orders", Records: []dnsctl.Record{
		{Name: "db.dr.test", Targets: []string{"::1", "127.0.0.2"}},
		{Name: "app.dr.test", Targets: []string{"LB.other.test."}},
		{Name: "nowhere.dr.test"},
	}}); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"DB.dr.test":      "127.0.0.2 ::1",
		"app.dr.test.":    "lb.other.test",
		"nowhere.dr.test": "the server answered SERVFAIL",
		"absent.dr.test":  "the server answered NXDOMAIN",
		"other.test":      "the server answered REFUSED",
		"dr.test":         "the name has no address",
	} {
		targets, err := dnsctl.Lookup(t.Context(), server.Addr(), name)
		got := strings.Join(targets, " ")
		if err != nil {
			got = strings.TrimPrefix(err.Error(), "look up "+name+" at "+server.Addr()+": ")
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestLookupOfASilentServerEndsWithItsContext(t *testing.T) {
	silent, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _, _ = silent.ReadFrom(make([]byte, 512))
		cancel()
	}()
	if _, err := dnsctl.Lookup(ctx, silent.LocalAddr().String(), "db.dr.test"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
