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
	"syscall"
	"time"
)

// Site numbers a place on the network, from 1 to sites.
type Site uint8

const (
	// sites is how many sites a network has.
	sites = 4
	// Clients is the site that is next door to every other, with no delay or loss.
	Clients Site = sites
	// hosts is how many addresses a site has.
	hosts = 6
)

// Network is a description that any process can act on.
type Network struct {
	// Base plus a site in the third byte and a host in the fourth is an address.
	Base netip.Addr `json:"base"`
	// Namespace begins the names of the namespaces. It is empty on loopback.
	Namespace string `json:"namespace,omitempty"`
	// RoundTrip is the time there and back between any two sites but [Clients].
	// It is set before [Network.Create], and needs namespaces and [Network.Relay].
	RoundTrip time.Duration `json:"round_trip_nanoseconds,omitempty"`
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

// Address returns the address of a host, from 1 to hosts, at a site.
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

// CheckPaths fails unless every site answers [Clients] at once, if only to refuse.
func (n Network) CheckPaths(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 250*time.Millisecond)
	defer cancel()
	for site := Site(1); site < Clients; site++ {
		conn, err := n.Dialer(Clients)(ctx, "tcp", netip.AddrPortFrom(n.Address(site, 1), 1).String())
		if err == nil {
			err = conn.Close()
		}
		if err != nil && !errors.Is(err, syscall.ECONNREFUSED) {
			return err
		}
	}
	return nil
}

// errLoopback is the answer to a partition or a loss on a network that can have neither.
var errLoopback = errors.New("dropping packets needs network namespaces; as root, start the lab with: drctl lab up --namespaces")
