package readiness

import (
	"bytes"
	"crypto/x509"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

func (s subject) checkTLS() model.Finding {
	const fix = "give the node your certificate, key, authority and revocation lists, where its ssl_* settings name them"
	return s.compare(fix, "a client that checks the primary's certificate would accept each standby's", func(p, standby side, found *differences) {
		ours := parse(p.Certificates)
		// Few clients check a certificate that its host has signed itself.
		checked := len(ours) > 0 && !bytes.Equal(ours[0].RawIssuer, ours[0].RawSubject)
		changes := s.TLSChanges(standby.name)
		for _, change := range changes {
			found.add(checked, "%s", change)
		}
		// Those name the causes, such as a missing file. The certificates themselves show the rest.
		if len(changes) == 0 {
			s.compareCertificates(p, standby, checked, found)
			compareClientAuthorities(p, standby, found)
		}
	})
}

func (s subject) compareCertificates(p, standby side, checked bool, found *differences) {
	ours, theirs := parse(p.Certificates), parse(standby.Certificates)
	if len(ours) == 0 || len(theirs) == 0 {
		return // The check of the settings says so if only one has TLS.
	}
	if leaf := theirs[0]; s.Now.After(leaf.NotAfter) {
		found.add(checked, "the certificate that %s shows to clients expired on %s", standby.name, leaf.NotAfter.UTC().Format(time.DateOnly))
	}
	if !shareAuthority(ours, theirs) {
		found.add(checked, "the certificate of %s is from %q, and that of %s from another authority, %q",
			p.name, ours[0].Issuer, standby.name, theirs[0].Issuer)
	}
	var records []string
	for _, record := range s.Spec.Records {
		name := strings.TrimSuffix(string(record.Name), ".")
		if records = append(records, name); ours[0].VerifyHostname(name) == nil && theirs[0].VerifyHostname(name) != nil {
			found.add(true, "the certificate of %s is for %s, and that of %s is not", p.name, name, standby.name)
		}
	}
	own := s.Spec.Nodes()[p.name]
	for _, name := range onlyIn(onlyIn(ours[0].DNSNames, theirs[0].DNSNames), append(records, string(own.Postgres.Host()), string(own.Address.Host()))) {
		if !slices.Contains(strings.Split(name, "."), string(p.name)) && theirs[0].VerifyHostname(name) != nil {
			found.add(false, "the certificate of %s is for %s, and that of %s is not", p.name, name, standby.name)
		}
	}
}

func compareClientAuthorities(p, standby side, found *differences) {
	trusted := parse(standby.ClientAuthorities)
	for _, authority := range parse(p.ClientAuthorities) {
		same := func(c *x509.Certificate) bool {
			return bytes.Equal(c.RawSubjectPublicKeyInfo, authority.RawSubjectPublicKeyInfo)
		}
		if !slices.ContainsFunc(trusted, same) {
			found.add(true, "%s accepts clients' certificates from %q, and %s does not", p.name, authority.Subject, standby.name)
		}
	}
}

func parse(encoded [][]byte) []*x509.Certificate {
	certificates, _ := x509.ParseCertificates(bytes.Join(encoded, nil)) // The agent sends only those that parse.
	return certificates
}

// shareAuthority reports whether one authority has signed a certificate of each chain.
func shareAuthority(ours, theirs []*x509.Certificate) bool {
	return slices.ContainsFunc(ours, func(a *x509.Certificate) bool {
		return slices.ContainsFunc(theirs, func(b *x509.Certificate) bool {
			return bytes.Equal(a.RawIssuer, b.RawIssuer) && bytes.Equal(a.AuthorityKeyId, b.AuthorityKeyId)
		})
	})
}
