package hba

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Network is what the server's host knows of addresses.
type Network interface {
	LookupAddr(ctx context.Context, address string) ([]string, error)
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
	InterfaceAddrs() ([]net.Addr, error)
}

// HostNetwork is this host's. Its zero value uses the usual resolver.
type HostNetwork struct{ *net.Resolver }

// InterfaceAddrs is [net.InterfaceAddrs].
func (HostNetwork) InterfaceAddrs() ([]net.Addr, error) { return net.InterfaceAddrs() }

// hosts is a line's address.
type hosts func(context.Context, *origin) (bool, error)

// parseHosts reads an address of one field or two, and returns the fields that follow. There are none if it is not understood.
func parseHosts(fields [][]token) (_ hosts, rest [][]token) {
	t := fields[0][0]
	text, length, slash := strings.Cut(t.text, "/")
	address, notNumeric := netip.ParseAddr(text)
	switch {
	case len(fields[0]) != 1, notNumeric != nil && slash:
		return nil, nil
	case t.is("all"):
		return func(context.Context, *origin) (bool, error) { return true, nil }, fields[1:]
	case t.is("samehost"), t.is("samenet"):
		return func(_ context.Context, o *origin) (bool, error) { return o.local(t.is("samenet")) }, fields[1:]
	case notNumeric != nil:
		return func(ctx context.Context, o *origin) (bool, error) { return o.named(ctx, text) }, fields[1:]
	}
	var mask []byte
	if rest = fields[1:]; slash {
		if bits, err := strconv.Atoi(length); err == nil {
			mask = net.CIDRMask(bits, address.BitLen())
		}
	} else if len(rest) > 0 && len(rest[0]) == 1 {
		if written, err := netip.ParseAddr(rest[0][0].text); err == nil {
			mask, rest = written.AsSlice(), rest[1:]
		}
	}
	if len(mask)*8 != address.BitLen() {
		return nil, nil
	}
	return func(_ context.Context, o *origin) (bool, error) { return o.within(address, mask), nil }, rest
}

// origin is a client's address, and its name once a line has asked for that.
type origin struct {
	network Network
	address netip.Addr
	looked  bool
	name    string
}

// within takes any mask, as PostgreSQL does, also one with holes.
func (o *origin) within(network netip.Addr, mask []byte) bool {
	ours, theirs := o.address.AsSlice(), network.AsSlice()
	if len(ours) != len(theirs) {
		return false
	}
	for at := range ours {
		if (ours[at]^theirs[at])&mask[at] != 0 {
			return false
		}
	}
	return true
}

// local reports whether the address is one of the host's, or in the subnet of one.
func (o *origin) local(subnet bool) (bool, error) {
	all, err := o.network.InterfaceAddrs()
	return slices.ContainsFunc(all, func(a net.Addr) bool {
		own, err := netip.ParsePrefix(a.String())
		return err == nil && (own.Addr() == o.address || subnet && own.Contains(o.address))
	}), err
}

// named compares the address's first name with a name or a suffix, and believes it only if it leads back to the address.
// As in PostgreSQL, a lookup that fails matches nothing. One that was cut short says nothing.
func (o *origin) named(ctx context.Context, pattern string) (bool, error) {
	if !o.looked {
		if names, _ := o.network.LookupAddr(ctx, o.address.String()); len(names) > 0 {
			o.name = names[0]
		}
		o.looked = true
	}
	name, pattern := strings.ToLower(strings.TrimSuffix(o.name, ".")), strings.ToLower(pattern)
	if fits := name == pattern || strings.HasPrefix(pattern, ".") && strings.HasSuffix(name, pattern); name == "" || !fits {
		return false, ctx.Err()
	}
	addresses, _ := o.network.LookupNetIP(ctx, "ip", name)
	return slices.ContainsFunc(addresses, func(a netip.Addr) bool { return a.Unmap().WithZone("") == o.address }), ctx.Err()
}
