package readiness

import (
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
)

func (s subject) checkTLS() summary.Finding {
	const fix = "give the node your certificate, key, authority and revocation lists, where its ssl_* settings name them"
	return s.compare(fix, "a client that checks the primary's certificate would accept each standby's",
		func(p, standby side, found *differences) {
			ours := s.readCertificates(p.Certificates)
			// Few clients check a certificate that its host has signed itself.
			checked := len(ours) > 0 && !ours[0].SelfSigned
			changes := s.TLSChanges(standby.name)
			for _, change := range changes {
				found.add(checked, "%s", change)
			}
			// Those name the causes, such as a missing file. The certificates themselves show the rest.
			if len(changes) == 0 {
				s.compareCertificates(p, standby, checked, found)
				s.compareClientAuthorities(p, standby, found)
			}
		})
}

func (s subject) compareCertificates(p, standby side, checked bool, found *differences) {
	ours, theirs := s.readCertificates(p.Certificates), s.readCertificates(standby.Certificates)
	if len(ours) == 0 || len(theirs) == 0 {
		return // The check of the settings says so if only one has TLS.
	}
	if leaf := theirs[0]; s.Now.After(leaf.NotAfter) {
		found.add(checked, "the certificate that %s shows to clients expired on %s",
			standby.name, leaf.NotAfter.UTC().Format(time.DateOnly))
	}
	if !shareAuthority(ours, theirs) {
		found.add(checked, "the certificate of %s is from %q, and that of %s from another authority, %q",
			p.name, ours[0].Issuer, standby.name, theirs[0].Issuer)
	}
	var records []string
	for _, record := range s.Spec.Records {
		name := strings.TrimSuffix(string(record.Name), ".")
		records = append(records, name)
		if model.CoversHost(ours[0].DNSNames, name) && !model.CoversHost(theirs[0].DNSNames, name) {
			found.add(true, "the certificate of %s is for %s, and that of %s is not", p.name, name, standby.name)
		}
	}
	own := s.Spec.Nodes()[p.name]
	for _, name := range onlyIn(onlyIn(ours[0].DNSNames, theirs[0].DNSNames),
		append(records, string(own.Postgres.Host()), string(own.Address.Host()))) {
		if !slices.Contains(strings.Split(name, "."), string(p.name)) && !model.CoversHost(theirs[0].DNSNames, name) {
			found.add(false, "the certificate of %s is for %s, and that of %s is not", p.name, name, standby.name)
		}
	}
}

func (s subject) compareClientAuthorities(p, standby side, found *differences) {
	trusted := s.readCertificates(standby.ClientAuthorities)
	for _, authority := range s.readCertificates(p.ClientAuthorities) {
		if !slices.ContainsFunc(trusted, func(c model.Certificate) bool { return c.Key == authority.Key }) {
			found.add(true, "%s accepts clients' certificates from %q, and %s does not", p.name, authority.Subject, standby.name)
		}
	}
}

// shareAuthority reports whether one authority has signed a certificate of each chain.
func shareAuthority(ours, theirs []model.Certificate) bool {
	return slices.ContainsFunc(ours, func(a model.Certificate) bool {
		return slices.ContainsFunc(theirs, func(b model.Certificate) bool { return a.Authority == b.Authority })
	})
}
