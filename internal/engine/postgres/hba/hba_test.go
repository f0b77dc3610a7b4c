package hba

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"testing"
)

// Package logins compares the verdicts with a real server's. These are the cases that need a network of their own.

type network struct{}

func (network) LookupAddr(_ context.Context, address string) ([]string, error) {
	if address == "192.0.2.9" {
		return nil, errors.New("no such host")
	}
	return []string{"App.Example.test.", "alias.test."}, nil
}

func (network) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr("::ffff:192.0.2.1")}, nil
}

func (network) InterfaceAddrs() ([]net.Addr, error) {
	return []net.Addr{&net.IPNet{IP: net.ParseIP("192.0.2.1"), Mask: net.CIDRMask(24, 32)}}, nil
}

func TestAddressesAndLinesThatAreNotUnderstood(t *testing.T) {
	for _, c := range []struct {
		line, from string
		want       Method
	}{
		{"host all all app.example.TEST md5", "192.0.2.1", MD5},
		{"host all all .example.test md5", "::ffff:192.0.2.1", MD5},
		{"host all all example.test md5", "192.0.2.1", Trust},
		{"host all all alias.test md5", "192.0.2.1", Trust},
		{"host all all .example.test md5", "192.0.2.2", Trust},
		{"host all all .example.test md5", "192.0.2.9", Trust},
		{`host all all "all" md5`, "192.0.2.1", Trust},
		{"host all all samehost md5", "192.0.2.1", MD5},
		{"host all all samehost md5", "192.0.2.2", Trust},
		{"host all all samenet md5", "192.0.2.2", MD5},
		{"host all all samenet md5", "198.51.100.1", Trust},
		{"host all all fe80::/10 md5", "fe80::1%eth0", MD5},
		{"host all all 2001:db8:: ffff:ffff:: md5", "2001:db8::5", MD5},
		{"host all all 10.1/8 reject", "192.0.2.1", Unclear},
		{"host all all 010.0.0.0 255.0.0.0 reject", "192.0.2.1", Unclear},
		{"host all all 10.0.0.0/33 reject", "192.0.2.1", Unclear},
		{"host other all 10.1/8 reject", "192.0.2.1", Trust},
		{"host all @names all reject", "192.0.2.1", Unclear},
		{"include more.conf", "192.0.2.1", Unclear},
	} {
		rules := Parse(c.line+"\nhost all all all trust", 16)
		client := Connection{User: "app", Database: "shop", Address: netip.MustParseAddr(c.from)}
		if got, err := rules.Match(t.Context(), client, World{Network: network{}}); err != nil || got.Method != c.want {
			t.Errorf("%s, from %s: got %q and %v, want %q", c.line, c.from, got.Method, err, c.want)
		}
	}
}
