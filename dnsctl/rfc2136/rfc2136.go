// Package rfc2136 publishes records by dynamic updates that are signed with TSIG.
// An update's prerequisites make it a compare-and-swap.
package rfc2136

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/failoverd/failoverd/dnsctl"
	"github.com/failoverd/failoverd/dnsctl/owned"
)

const (
	callTimeout = 5 * time.Second
	// fudge is by how many seconds the clocks may differ.
	fudge = 300
)

// Options say where a zone is.
type Options struct {
	Zone, Cluster string
	// Server is the "host:port" of the zone's primary.
	Server string
	// Key is asked for each message, so that it can be changed at any time.
	Key func() (Key, error)
}

// New returns the provider of a zone.
func New(options Options) dnsctl.Remote {
	return owned.New(store(options), options.Zone, options.Cluster)
}

type store Options

func (store) Routes() bool                                    { return false }
func (store) Settled(context.Context, string) (bool, error)   { return true, nil }
func (s store) NameServers(context.Context) ([]string, error) { return []string{s.Server}, nil }

func (s store) Read(ctx context.Context, name string, types ...owned.Type) (sets []owned.Set, _ error) {
	// A query could be answered from a wildcard, and an update's prerequisite cannot.
	probe := new(dns.Msg).SetUpdate(dns.Fqdn(s.Zone))
	probe.NameUsed(headerOf(name, owned.A))
	if reply, err := s.exchange(ctx, probe, dns.RcodeNameError); err != nil || reply.Rcode == dns.RcodeNameError {
		return nil, err
	}
	for _, kind := range types {
		answer, err := s.query(ctx, name, dns.StringToType[string(kind)])
		if err != nil {
			return nil, err
		}
		// A CNAME stands alone, and the server would follow it.
		if sets = append(sets, owned.GroupRecords(answer, name, kind)...); kind == owned.CNAME && len(sets) > 0 {
			break
		}
	}
	return sets, nil
}

func (s store) query(ctx context.Context, name string, kind uint16) ([]dns.RR, error) {
	question := new(dns.Msg).SetQuestion(dns.Fqdn(name), kind)
	question.RecursionDesired = false
	reply, err := s.exchange(ctx, question, dns.RcodeNameError)
	if err != nil {
		return nil, err
	} else if !reply.Authoritative {
		return nil, fmt.Errorf("%s is not authoritative for the name", s.Server)
	}
	return reply.Answer, nil
}

func (s store) Swap(ctx context.Context, remove, add []owned.Set) (string, error) {
	update := new(dns.Msg).SetUpdate(dns.Fqdn(s.Zone))
	for _, set := range remove {
		records, err := recordsOf(set)
		if err != nil {
			return "", err
		}
		update.Used(records)
		update.RemoveRRset(headerOf(set.Name, set.Type))
	}
	for _, set := range add {
		records, err := recordsOf(set)
		if err == nil && set.Type == owned.CNAME {
			err = s.checkAlone(ctx, set.Name)
		}
		if err != nil {
			return "", err
		}
		// The server would silently drop a record that cannot stand beside a CNAME, or the reverse.
		rivals := []owned.Type{set.Type, owned.CNAME}
		if set.Type == owned.CNAME {
			rivals = owned.AddressTypes
		}
		for _, kind := range rivals {
			if !slices.ContainsFunc(remove, func(old owned.Set) bool { return old.Name == set.Name && old.Type == kind }) {
				update.RRsetNotUsed(headerOf(set.Name, kind))
			}
		}
		update.Insert(records)
	}
	if _, err := s.exchange(ctx, update, dns.RcodeSuccess); err != nil {
		return "", err
	}
	return "", owned.ReadBack(ctx, s, add)
}

// checkAlone refuses a CNAME at a name with other data. The update would remove its addresses and add nothing.
func (s store) checkAlone(ctx context.Context, name string) error {
	if sets, err := s.Read(ctx, name, owned.A, owned.AAAA); err != nil || len(sets) == 0 {
		return err
	}
	answer, err := s.query(ctx, name, dns.TypeANY)
	for _, record := range answer {
		// HINFO is how some servers decline the question.
		harmless := []uint16{dns.TypeA, dns.TypeAAAA, dns.TypeCNAME, dns.TypeRRSIG, dns.TypeNSEC, dns.TypeHINFO}
		if kind := record.Header().Rrtype; !slices.Contains(harmless, kind) {
			return fmt.Errorf("%s cannot be a CNAME beside its %s record", name, dns.TypeToString[kind])
		}
	}
	return err
}

func headerOf(name string, kind owned.Type) []dns.RR {
	return []dns.RR{&dns.ANY{Hdr: dns.RR_Header{Name: dns.Fqdn(name), Rrtype: dns.StringToType[string(kind)]}}}
}

func recordsOf(set owned.Set) (records []dns.RR, _ error) {
	for _, line := range owned.Lines(set) {
		record, err := dns.NewRR(line)
		if err != nil {
			return nil, fmt.Errorf("%q is no record: %w", line, err)
		}
		records = append(records, record)
	}
	return records, nil
}

// exchange sends a signed message over TCP. It returns only a signed reply, whose code is success or the tolerated one.
func (s store) exchange(ctx context.Context, message *dns.Msg, tolerated int) (*dns.Msg, error) {
	key, err := s.Key()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	client := dns.Client{Net: "tcp", Timeout: callTimeout, TsigSecret: map[string]string{dns.Fqdn(key.name): key.secret}}
	conn, err := client.DialContext(ctx, s.Server)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	// The library does not notice a cancellation.
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	reply, _, err := client.ExchangeWithConn(message.SetTsig(dns.Fqdn(key.name), dns.Fqdn(key.algorithm), fudge, time.Now().Unix()), conn)
	switch {
	case reply != nil && reply.IsTsig() != nil && reply.IsTsig().Error != 0:
		return nil, fmt.Errorf("%s answered %s to the key %s; check its name, algorithm and secret, and the clocks",
			s.Server, dns.RcodeToString[int(reply.IsTsig().Error)], key)
	case reply != nil && (reply.Rcode == dns.RcodeNotAuth || reply.Rcode == dns.RcodeNotZone):
		return nil, fmt.Errorf("%s answered %s; it must be the primary of %s", s.Server, dns.RcodeToString[reply.Rcode], s.Zone)
	case errors.Is(err, dns.ErrSig):
		return nil, fmt.Errorf("the reply of %s has a wrong signature", s.Server)
	case err != nil:
		return nil, fmt.Errorf("%s did not answer: %w", s.Server, cmp.Or(ctx.Err(), err))
	case reply.Rcode == dns.RcodeRefused:
		return nil, fmt.Errorf("%s answered REFUSED; let the key %s query and update the zone's records, with those below _failoverd.%s",
			s.Server, key.name, s.Zone)
	case reply.Rcode == dns.RcodeNXRrset || reply.Rcode == dns.RcodeYXRrset:
		return nil, fmt.Errorf("%s answered %s, since somebody else has just changed the records", s.Server, dns.RcodeToString[reply.Rcode])
	case reply.Rcode != dns.RcodeSuccess && reply.Rcode != tolerated:
		return nil, fmt.Errorf("%s answered %s", s.Server, dns.RcodeToString[reply.Rcode])
	case reply.IsTsig() == nil:
		return nil, fmt.Errorf("the reply of %s is not signed", s.Server)
	}
	return reply, nil
}
