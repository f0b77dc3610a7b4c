package pki

import (
	"bytes"
	"crypto/x509"
	"fmt"

	"github.com/failoverd/failoverd/internal/core/model"
)

// Describe reads certificates in DER. It returns none if any is damaged.
func Describe(encoded [][]byte) (described []model.Certificate) {
	certificates, _ := x509.ParseCertificates(bytes.Join(encoded, nil))
	for _, c := range certificates {
		described = append(described, model.Certificate{
			Subject: c.Subject.String(), Issuer: c.Issuer.String(), SelfSigned: bytes.Equal(c.RawIssuer, c.RawSubject),
			Key: string(c.RawSubjectPublicKeyInfo), Authority: fmt.Sprintf("%x %x", c.RawIssuer, c.AuthorityKeyId),
			NotAfter: c.NotAfter, DNSNames: c.DNSNames,
		})
	}
	return described
}
