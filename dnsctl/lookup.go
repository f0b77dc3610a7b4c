package dnsctl

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

// Lookup asks the authoritative server at serverAddr ("host:port") where name
// points. It returns the sorted IP addresses or else the CNAME's target, in
// lower case with no trailing dot. Any other answer, even an empty one, is an
// error.
func Lookup(ctx context.Context, serverAddr, name string) ([]string, error) {
	targets, err := lookup(ctx, serverAddr, dns.CanonicalName(name))
	if err != nil {
		if ctx.Err() != nil {
			err = ctx.Err()
		}
		return nil, fmt.Errorf("look up %s at %s: %w", name, serverAddr, err)
	}
	return targets, nil
}

func lookup(ctx context.Context, server, name string) ([]string, error) {
	var addresses []string
	for _, kind := range []uint16{dns.TypeA, dns.TypeAAAA} {
		answer, err := ask(ctx, server, name, kind)
		if err != nil {
			return nil, err
		}
		for _, record := range answer {
			if !strings.EqualFold(record.Header().Name, name) {
				continue
			}
			switch record := record.(type) {
			case *dns.CNAME:
				return []string{strings.TrimSuffix(strings.ToLower(record.Target), ".")}, nil
			case *dns.A:
				addresses = append(addresses, record.A.String())
			case *dns.AAAA:
				addresses = append(addresses, record.AAAA.String())
			}
		}
	}
	if len(addresses) == 0 {
		return nil, errors.New("the name has no address")
	}
	slices.Sort(addresses)
	return addresses, nil
}

func ask(ctx context.Context, server, name string, kind uint16) ([]dns.RR, error) {
	query := new(dns.Msg).SetQuestion(name, kind)
	query.RecursionDesired = false
	reply, err := exchange(ctx, "udp", server, query)
	if err == nil && reply.Truncated {
		reply, err = exchange(ctx, "tcp", server, query)
	}
	switch {
	case err != nil:
		return nil, err
	case reply.Rcode != dns.RcodeSuccess:
		return nil, fmt.Errorf("the server answered %s", dns.RcodeToString[reply.Rcode])
	case !reply.Authoritative:
		return nil, errors.New("the server is not authoritative for the name")
	}
	return reply.Answer, nil
}

// exchange gives up after the library's two seconds, or sooner with ctx.
func exchange(ctx context.Context, network, server string, query *dns.Msg) (*dns.Msg, error) {
	client := dns.Client{Net: network}
	conn, err := client.DialContext(ctx, server)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	// The library does not notice a cancellation.
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	reply, _, err := client.ExchangeWithConn(query, conn)
	return reply, err
}
