package dnsctl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"
)

// Lookup asks the authoritative server at serverAddr ("host:port") where name
// points. It returns the sorted IP addresses or else the CNAME's target, in
// lower case with no trailing dot. Any other answer, even an empty one, is an
// error.
func Lookup(ctx context.Context, serverAddr, name string) ([]string, error) {
	record, err := lookup(ctx, serverAddr, name, false)
	return record.Targets, err
}

// Resolve is [Lookup] through a recursive resolver. The record's TTL is how much
// longer the resolver will keep the answer.
func Resolve(ctx context.Context, resolverAddr, name string) (Record, error) {
	return lookup(ctx, resolverAddr, name, true)
}

func lookup(ctx context.Context, server, name string, recursive bool) (Record, error) {
	found := Record{Name: name}
	fail := func(err error) (Record, error) {
		return Record{}, fmt.Errorf("look up %s at %s: %w", name, server, cmp.Or(ctx.Err(), err))
	}
	for _, kind := range []uint16{dns.TypeA, dns.TypeAAAA} {
		answer, err := ask(ctx, server, dns.CanonicalName(name), kind, recursive)
		if err != nil {
			return fail(err)
		}
		for _, record := range answer {
			if !strings.EqualFold(record.Header().Name, dns.CanonicalName(name)) {
				continue
			}
			found.TTL = max(found.TTL, time.Duration(record.Header().Ttl)*time.Second)
			switch record := record.(type) {
			case *dns.CNAME:
				found.Targets = []string{strings.TrimSuffix(strings.ToLower(record.Target), ".")}
				return found, nil
			case *dns.A:
				found.Targets = append(found.Targets, record.A.String())
			case *dns.AAAA:
				found.Targets = append(found.Targets, record.AAAA.String())
			}
		}
	}
	if len(found.Targets) == 0 {
		return fail(errors.New("the name has no address"))
	}
	slices.Sort(found.Targets)
	return found, nil
}

func ask(ctx context.Context, server, name string, kind uint16, recursive bool) ([]dns.RR, error) {
	query := new(dns.Msg).SetQuestion(name, kind)
	query.RecursionDesired = recursive
	reply, err := exchange(ctx, "udp", server, query)
	if err == nil && reply.Truncated {
		reply, err = exchange(ctx, "tcp", server, query)
	}
	switch {
	case err != nil:
		return nil, err
	case reply.Rcode != dns.RcodeSuccess:
		return nil, fmt.Errorf("the server answered %s", dns.RcodeToString[reply.Rcode])
	case !reply.Authoritative && !recursive:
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
