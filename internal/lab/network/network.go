// Package network gives a lab's sites their addresses: a block of loopback
// addresses, or network namespaces that can be cut off from each other.
package network

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"net/netip"
	"strings"
)

// Site numbers a place on the network, from 1 to [Sites].
type Site uint8

const (
	// Sites is how many sites a network has.
	Sites = 4
	// Hosts is how many addresses a site has.
	Hosts = 6
)

// Network is a description that any process can act on.
type Network struct {
	// Base plus a site in the third byte and a host in the fourth is an address.
	Base netip.Addr `json:"base"`
	// Namespace begins the names of the namespaces. It is empty on loopback.
	Namespace string `json:"namespace,omitempty"`
}

// Loopback picks a block of loopback addresses in which port is free.
func Loopback(port uint16) (Network, error) {
	var err error
	for range 20 {
		n := Network{Base: netip.AddrFrom4([4]byte{127, byte(16 + mathrand.N(230)), byte(10 * mathrand.N(25)), 0})}
		var listener net.Listener
		if listener, err = net.Listen("tcp", netip.AddrPortFrom(n.Address(1, 1), port).String()); err == nil {
			return n, listener.Close()
		}
	}
	return Network{}, fmt.Errorf("found no free block of loopback addresses: %w", err)
}

// Namespaces describes a network of namespaces with no link to the host.
// [Network.Create] makes it.
func Namespaces() Network {
	return Network{
		Base:      netip.AddrFrom4([4]byte{10, 77, 0, 0}),
		Namespace: "failoverd-" + strings.ToLower(rand.Text()[:8]),
	}
}

// Isolated reports whether the sites are namespaces.
func (n Network) Isolated() bool { return n.Namespace != "" }

// Address returns the address of a host, from 1 to [Hosts], at a site.
func (n Network) Address(site Site, host uint8) netip.Addr {
	address := n.Base.As4()
	address[2] += byte(site)
	address[3] = host
	return netip.AddrFrom4(address)
}

// Sources covers every address that a connection can come from.
func (n Network) Sources() netip.Prefix { return netip.PrefixFrom(n.Base, 8).Masked() }

// At calls do at a site: the sockets that it opens and the processes that it
// starts belong there. Other goroutines that it starts do not.
func (n Network) At(site Site, do func() error) error {
	if !n.Isolated() {
		return do()
	}
	return enter(namespacePath(n.Name(site)), do)
}

// DialFunc opens a connection.
type DialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// Dialer opens connections from a site, to IP addresses.
func (n Network) Dialer(site Site) DialFunc {
	return func(ctx context.Context, network, address string) (conn net.Conn, err error) {
		err = n.At(site, func() error {
			conn, err = new(net.Dialer).DialContext(ctx, network, address)
			return err
		})
		return conn, err
	}
}

// ErrLoopback is the answer to a partition of a network that cannot have one.
var ErrLoopback = errors.New("a partition needs network namespaces; as root, start the lab with: drctl lab up --namespaces")
