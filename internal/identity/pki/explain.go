package pki

import (
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

// explained puts plain words in place of an error's own.
type explained struct {
	text  string
	cause error
}

func (e explained) Error() string { return e.text }
func (e explained) Unwrap() error { return e.cause }

// Explain says in plain words that a certificate is from another cluster, is
// somebody else's or is out of date. It returns any other error as it is.
func Explain(err error) error {
	if _, done := errors.AsType[explained](err); done || err == nil {
		return err
	}
	if text := explanation(err); text != "" {
		return explained{text, err}
	}
	return err
}

func explanation(err error) string {
	if mismatch, ok := errors.AsType[x509.HostnameError](err); ok {
		ours, wanted, ok := parseServerName(mismatch.Host)
		if !ok {
			return ""
		}
		if theirs, _ := clusterOf(mismatch.Certificate.Issuer); theirs != ours {
			return foreignCertificate(mismatch.Certificate, "cluster "+ours.String())
		}
		return wrongIdentity(mismatch.Certificate.Subject.CommonName, wanted)
	}
	if unknown, ok := errors.AsType[x509.UnknownAuthorityError](err); ok && unknown.Cert != nil {
		return foreignCertificate(unknown.Cert, "this cluster")
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return outOfDate(invalid.Cert)
	}
	// The type of a peer's alert is not exported.
	switch text := err.Error(); {
	case strings.Contains(text, "remote error: tls: unknown certificate authority"):
		return "the peer refused our certificate: it belongs to another cluster"
	case strings.Contains(text, "remote error: tls: expired certificate"):
		return "the peer refused our certificate as out of date; check both hosts' clocks"
	}
	return ""
}

func foreignCertificate(cert *x509.Certificate, ours string) string {
	theirs, ok := clusterOf(cert.Issuer)
	if !ok {
		return fmt.Sprintf("the certificate of %q was issued by %q, not by %s", cert.Subject.CommonName, cert.Issuer, ours)
	}
	return fmt.Sprintf("the certificate of %q is from another cluster, %s, not from %s; use directories made by the same drctl init",
		cert.Subject.CommonName, theirs, ours)
}

func wrongIdentity(got string, wanted model.Identity) string {
	return fmt.Sprintf("expected %q but reached %q; check the address, and which directory that process was started with", wanted, got)
}

func outOfDate(cert *x509.Certificate) string {
	if time.Now().Before(cert.NotBefore) {
		return fmt.Sprintf("the certificate of %q is not valid until %s; check this host's clock",
			cert.Subject.CommonName, cert.NotBefore.UTC().Format(time.RFC3339))
	}
	return fmt.Sprintf("the certificate of %q expired at %s; check this host's clock, or issue a new one",
		cert.Subject.CommonName, cert.NotAfter.UTC().Format(time.RFC3339))
}
