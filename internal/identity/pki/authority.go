package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

const (
	authorityYears = 20
	// backdate lets a host whose clock is behind use a new certificate.
	backdate = 24 * time.Hour
)

// KeyPair is a certificate and its private key, both in PEM.
type KeyPair struct{ Cert, Key []byte }

// Authority issues the certificates of one cluster. It is the root, or a
// server's issuer, whose signature counts only on a member's certificate.
type Authority struct {
	cluster clusterID
	pair    KeyPair
	signer  tls.Certificate
	// lifetime is that of members' certificates, or zero for the default.
	lifetime time.Duration
}

// NewAuthority makes the authority of a new cluster.
func NewAuthority(cluster string) (*Authority, error) {
	id := clusterID{name: cluster, random: strings.ToLower(rand.Text()[:12])}
	template := &x509.Certificate{
		Subject:               id.subject(),
		NotBefore:             time.Now().Add(-backdate),
		NotAfter:              time.Now().AddDate(authorityYears, 0, 0),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
		MaxPathLen:            1,
	}
	key, keyPEM, err := newKey()
	if err != nil {
		return nil, err
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, fmt.Errorf("sign the authority's certificate: %w", err)
	}
	return LoadAuthority(KeyPair{Cert: encodeCert(der), Key: keyPEM})
}

// LoadAuthority reads what [Authority.KeyPair] returned.
func LoadAuthority(pair KeyPair) (*Authority, error) {
	signer, err := tls.X509KeyPair(pair.Cert, pair.Key)
	if err != nil {
		return nil, fmt.Errorf("cannot read the authority's certificate and key: %w", err)
	}
	cluster, ok := clusterOf(signer.Leaf.Subject)
	if !ok || !signer.Leaf.IsCA {
		return nil, fmt.Errorf("%q is not the authority of a failoverd cluster", signer.Leaf.Subject)
	}
	return &Authority{cluster: cluster, pair: pair, signer: signer}, nil
}

// Cluster returns the name of the authority's cluster.
func (a *Authority) Cluster() string { return a.cluster.name }

// KeyPair returns the authority's own certificate and key.
func (a *Authority) KeyPair() KeyPair { return a.pair }

// Issue makes a key and a certificate. A member's certificate is also good for
// serving at the given hosts.
func (a *Authority) Issue(identity model.Identity, hosts ...model.Host) (KeyPair, error) {
	key, keyPEM, err := newKey()
	if err != nil {
		return KeyPair{}, err
	}
	cert, err := a.sign(a.template(identity, hosts), &key.PublicKey)
	return KeyPair{Cert: cert, Key: keyPEM}, err
}

// Credentials issues a certificate that is kept only in memory.
func (a *Authority) Credentials(identity model.Identity, hosts ...model.Host) (*Credentials, error) {
	pair, err := a.Issue(identity, hosts...)
	if err != nil {
		return nil, err
	}
	return Load(a.pair.Cert, pair)
}

// Reissue returns a certificate for the same key and identity that names
// exactly the given hosts, or nil if the present one will do. A member's that is
// merely old will do, since the member renews it.
func (a *Authority) Reissue(creds *Credentials, hosts ...model.Host) ([]byte, error) {
	have, want := creds.Certificate(), a.template(creds.identity, hosts)
	keep := slices.Equal(have.leaf.DNSNames, want.DNSNames) && slices.EqualFunc(have.leaf.IPAddresses, want.IPAddresses, net.IP.Equal)
	if creds.identity.Role.IsMember() && a.lifetime != 0 && a.lifetime != have.Lifetime() {
		keep = false
	}
	if keep && (!have.Due(time.Now()) || (creds.identity.Role.IsMember() && a.AllowsIssuers())) {
		return nil, nil
	}
	return a.sign(want, have.leaf.PublicKey)
}

func (a *Authority) template(identity model.Identity, hosts []model.Host) *x509.Certificate {
	now := time.Now()
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: identity.String()},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(a.lifetimeOf(identity.Role)),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		BasicConstraintsValid: true,
	}
	if !identity.Role.IsMember() {
		return template
	}
	template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	template.DNSNames = []string{serverName(a.cluster, identity)}
	for _, host := range slices.Compact(slices.Sorted(slices.Values(hosts))) {
		if ip := net.ParseIP(string(host)); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		}
		// Addresses too: before version 15, libpq looks for them only among the DNS names.
		if !strings.Contains(string(host), ":") {
			template.DNSNames = append(template.DNSNames, string(host))
		}
	}
	return template
}

func (a *Authority) sign(template *x509.Certificate, key crypto.PublicKey) ([]byte, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, a.signer.Leaf, key, a.signer.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("sign the certificate of %s: %w", template.Subject.CommonName, err)
	}
	if isIssuer(a.signer.Leaf) {
		return append(encodeCert(der), encodeCert(a.signer.Leaf.Raw)...), nil
	}
	return encodeCert(der), nil
}

func newKey() (*ecdsa.PrivateKey, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, fmt.Errorf("make a key: %w", err)
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, nil, fmt.Errorf("encode a key: %w", err)
	}
	return key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), nil
}

func encodeCert(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}
