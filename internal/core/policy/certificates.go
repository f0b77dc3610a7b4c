package policy

import (
	"fmt"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
)

// TLSChanges says how clients that verify the server, or log in by certificate, would fare after a move to a node.
func (v View) TLSChanges(to model.MemberName) (changes []string) {
	from, next := v.Reports[v.Holder].Served, v.Reports[to].Served
	if from.Issuer == "" || v.Reports[to].Phase != model.PhaseStandby {
		return nil
	}
	switch {
	case len(next.Lacking) > 0 && next.Issuer != from.Issuer:
		changes = append(changes, fmt.Sprintf("%s lacks %s, so clients that verify the server would meet another certificate there",
			to, strings.Join(next.Lacking, " and ")))
	case next.Issuer == "":
		changes = append(changes, fmt.Sprintf("%s has no TLS of yours, so clients that verify the server would fail there", to))
	case next.Issuer != from.Issuer:
		changes = append(changes, fmt.Sprintf("clients that verify the server would meet a certificate from %q on %s, and not from %q",
			next.Issuer, to, from.Issuer))
	default:
		for _, host := range v.uncovered(to, from, next) {
			changes = append(changes, fmt.Sprintf("the certificate of %s is not good for %s, so clients with verify-full would fail", to, host))
		}
	}
	if from.ClientCA && !next.ClientCA {
		changes = append(changes, fmt.Sprintf("%s has no authority for clients' certificates, so those that log in with one would fail", to))
	}
	return changes
}

// uncovered returns the names by which clients can verify the primary, and could not verify a node in its place.
func (v View) uncovered(to model.MemberName, from, next model.ServedTLS) (hosts []string) {
	for _, record := range v.Spec.Records {
		if name := strings.TrimSuffix(string(record.Name), "."); record.Primary && model.CoversHost(from.Hosts, name) &&
			!model.CoversHost(next.Hosts, name) {
			hosts = append(hosts, name)
		}
	}
	host := func(node model.MemberName) string { return string(v.Spec.Nodes()[node].Postgres.Host()) }
	if model.CoversHost(from.Hosts, host(v.Holder)) && !model.CoversHost(next.Hosts, host(to)) {
		hosts = append(hosts, host(to))
	}
	return hosts
}
