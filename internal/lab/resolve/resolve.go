// Package resolve looks names up in a cluster's own DNS, with no cache.
package resolve

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/failoverd/failoverd/internal/lab/network"
)

const timeout = time.Second

// Resolver asks a cluster's servers.
type Resolver struct {
	Servers []netip.AddrPort
	Dial    network.DialFunc
}

// Lookup asks every server at once, so that a dead one costs nothing, and
// returns the first address that any gives.
func (r Resolver) Lookup(ctx context.Context, name string) (netip.Addr, error) {
	type answer struct {
		address netip.Addr
		err     error
	}
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	answers := make(chan answer, len(r.Servers))
	for _, server := range r.Servers {
		asking.Go(func() {
			address, err := r.ask(ctx, server, name)
			answers <- answer{address, err}
		})
	}
	var errs []error
	for range r.Servers {
		a := <-answers
		if a.err == nil {
			return a.address, nil
		}
		errs = append(errs, a.err)
	}
	return netip.Addr{}, fmt.Errorf("no server resolves %s: %w", name, errors.Join(errs...))
}

func (r Resolver) ask(ctx context.Context, server netip.AddrPort, name string) (netip.Addr, error) {
	conn, err := r.Dial(ctx, "udp", server.String())
	if err != nil {
		return netip.Addr{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	question := new(dns.Msg).SetQuestion(dns.Fqdn(name), dns.TypeA)
	reply, _, err := new(dns.Client).ExchangeWithConnContext(ctx, question, &dns.Conn{Conn: conn})
	if err != nil {
		return netip.Addr{}, err
	}
	for _, record := range reply.Answer {
		if a, ok := record.(*dns.A); ok {
			if address, ok := netip.AddrFromSlice(a.A); ok {
				return address.Unmap(), nil
			}
		}
	}
	return netip.Addr{}, fmt.Errorf("%s answered %s with no address", server, dns.RcodeToString[reply.Rcode])
}
