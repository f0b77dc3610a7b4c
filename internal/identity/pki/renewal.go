package pki

import (
	"cmp"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

const (
	day = 24 * time.Hour

	// MemberLifetime is how long a member's certificate lasts, unless it is shortened.
	MemberLifetime = 90 * day
	// MinLifetime leaves a member a few tries at each renewal.
	MinLifetime = 10 * time.Second

	personLifetime = 365 * day
	// unrenewedLifetime is for the members of an authority that can have no issuers.
	unrenewedLifetime = 3650 * day
)

// Certificate is one that the cluster is known to have issued.
type Certificate struct {
	Identity model.Identity
	leaf     *x509.Certificate
}

// certificateOf reads a verified chain, which ends with the authority.
func certificateOf(chain []*x509.Certificate) (Certificate, error) {
	identity, err := identityOf(chain[0])
	if err != nil {
		return Certificate{}, err
	}
	if len(chain) > 2 && !identity.Role.IsMember() {
		return Certificate{}, fmt.Errorf("the certificate of %q was signed by a server, and only the authority may sign a person's",
			identity)
	}
	return Certificate{identity, chain[0]}, nil
}

// Key returns the name of the certificate's key.
func (c Certificate) Key() model.KeyID {
	sum := sha256.Sum256(c.leaf.RawSubjectPublicKeyInfo)
	return model.KeyID(hex.EncodeToString(sum[:]))
}

// Equal reports whether two certificates are the same one.
func (c Certificate) Equal(other Certificate) bool { return c.leaf.Equal(other.leaf) }

// Expires returns the certificate's last valid moment.
func (c Certificate) Expires() time.Time { return c.leaf.NotAfter }

// Lifetime returns the time from the certificate's signing to its end.
func (c Certificate) Lifetime() time.Duration {
	return c.leaf.NotAfter.Sub(c.leaf.NotBefore) - backdate
}

// Due reports whether it is time for a renewal. A member's is due after a third
// of its lifetime, so that it can go without the servers for the other two.
func (c Certificate) Due(now time.Time) bool {
	if !c.Identity.Role.IsMember() {
		return c.Expires().Sub(now) < model.PersonNotice
	}
	return c.Expires().Sub(now) < c.Lifetime()/3*2
}

// Overdue reports whether a member should have renewed long ago.
func (c Certificate) Overdue(now time.Time) bool { return c.Expires().Sub(now) < c.Lifetime()/3 }

// CheckCurrent returns an error if the certificate has expired.
func (c Certificate) CheckCurrent(now time.Time) error {
	if now.After(c.Expires()) {
		return errors.New(outOfDate(c.leaf))
	}
	return nil
}

// WithLifetime returns the authority, issuing members' certificates for so long.
func (a *Authority) WithLifetime(lifetime time.Duration) *Authority {
	changed := *a
	changed.lifetime = lifetime.Truncate(time.Second)
	return &changed
}

func (a *Authority) lifetimeOf(role model.Role) time.Duration {
	switch {
	case !role.IsMember():
		return personLifetime
	case a.AllowsIssuers():
		return cmp.Or(a.lifetime, MemberLifetime)
	default:
		return cmp.Or(a.lifetime, unrenewedLifetime)
	}
}

// Renew returns a certificate that differs from the given one only in its dates.
func (a *Authority) Renew(old Certificate) ([]byte, error) {
	template := a.WithLifetime(old.Lifetime()).template(old.Identity, nil)
	template.DNSNames, template.IPAddresses = old.leaf.DNSNames, old.leaf.IPAddresses
	return a.sign(template, old.leaf.PublicKey)
}

// AllowsIssuers reports whether the authority's certificate allows issuers under it.
func (a *Authority) AllowsIssuers() bool { return !a.signer.Leaf.MaxPathLenZero }

func isIssuer(cert *x509.Certificate) bool { return len(cert.Subject.OrganizationalUnit) > 0 }

// NewIssuer makes a server's issuer, which lasts as long as the authority.
func (a *Authority) NewIssuer(server model.MemberName) (KeyPair, error) {
	key, keyPEM, err := newKey()
	if err != nil {
		return KeyPair{}, err
	}
	subject := a.cluster.subject()
	subject.OrganizationalUnit = []string{"issuer " + string(server)}
	cert, err := a.sign(&x509.Certificate{
		Subject: subject, NotBefore: a.signer.Leaf.NotBefore, NotAfter: a.signer.Leaf.NotAfter,
		KeyUsage: x509.KeyUsageCertSign, BasicConstraintsValid: true, IsCA: true, MaxPathLenZero: true,
	}, &key.PublicKey)
	return KeyPair{Cert: cert, Key: keyPEM}, err
}

// HasIssuer reports whether a pair is an issuer of the authority that lasts as long as it does.
func (a *Authority) HasIssuer(pair KeyPair) bool {
	issuer, err := LoadAuthority(pair)
	return err == nil && issuer.signer.Leaf.CheckSignatureFrom(a.signer.Leaf) == nil &&
		issuer.signer.Leaf.NotAfter.Equal(a.signer.Leaf.NotAfter)
}

// Prolonged returns the authority as it is, or near its end with a later one.
// Its name and key stay, so either certificate vouches for all that it signed.
func (a *Authority) Prolonged(now time.Time) (*Authority, error) {
	template := *a.signer.Leaf
	if template.NotAfter.Sub(now) >= model.AuthorityNotice {
		return a, nil
	}
	template.SerialNumber, template.NotAfter = nil, now.AddDate(authorityYears, 0, 0)
	cert, err := a.sign(&template, template.PublicKey)
	if err != nil {
		return nil, err
	}
	return LoadAuthority(KeyPair{Cert: cert, Key: a.pair.Key})
}
