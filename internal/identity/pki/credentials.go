package pki

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

// renewalProtocol is offered beside HTTP by a member that asks for a renewal.
const renewalProtocol = "failoverd-renew/1"

// Credentials are one holder's certificate and key, and the authority that it
// trusts. The certificate can be replaced while they are in use.
type Credentials struct {
	cluster   clusterID
	identity  model.Identity
	cert      atomic.Pointer[tls.Certificate]
	authority *x509.Certificate
	roots     *x509.CertPool
	// secret is the private key, from which passwords follow.
	secret []byte
}

// Load checks that a key pair was issued by the authority whose certificate is
// given. It may have expired.
func Load(authorityCert []byte, pair KeyPair) (*Credentials, error) {
	block, _ := pem.Decode(authorityCert)
	if block == nil {
		return nil, errors.New("the authority's certificate is not in PEM form")
	}
	authority, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return nil, fmt.Errorf("cannot read the authority's certificate: %w", err)
	}
	cluster, ok := clusterOf(authority.Subject)
	if !ok {
		return nil, fmt.Errorf("%q is not the authority of a failoverd cluster", authority.Subject)
	}
	cert, err := tls.X509KeyPair(pair.Cert, pair.Key)
	if err != nil {
		return nil, fmt.Errorf("cannot read the certificate and its key: %w", err)
	}
	roots := x509.NewCertPool()
	roots.AddCert(authority)
	creds := &Credentials{cluster: cluster, authority: authority, roots: roots}
	if creds.secret, err = x509.MarshalPKCS8PrivateKey(cert.PrivateKey); err != nil {
		return nil, fmt.Errorf("cannot read the key: %w", err)
	}
	verified, err := creds.Inspect(pair.Cert)
	if err != nil {
		return nil, err
	}
	creds.identity = verified.Identity
	creds.cert.Store(&cert)
	return creds, nil
}

// Inspect reads a certificate of this cluster in PEM, which may have expired.
func (c *Credentials) Inspect(text []byte) (Certificate, error) {
	var chain []*x509.Certificate
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return Certificate{}, fmt.Errorf("cannot read the certificate: %w", err)
		}
		chain = append(chain, cert)
	}
	return c.Verify(chain)
}

// Verify checks that a certificate, followed by its issuer's if it has one, is
// of this cluster. It may have expired.
func (c *Credentials) Verify(chain []*x509.Certificate) (Certificate, error) {
	if len(chain) == 0 {
		return Certificate{}, errors.New("there is no certificate")
	}
	options := x509.VerifyOptions{Roots: c.roots, Intermediates: x509.NewCertPool(), CurrentTime: time.Now(),
		KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	for _, cert := range chain {
		if options.Intermediates.AddCert(cert); cert.NotAfter.Before(options.CurrentTime) {
			options.CurrentTime = cert.NotAfter
		}
	}
	chains, err := chain[0].Verify(options)
	if _, foreign := errors.AsType[x509.UnknownAuthorityError](err); foreign {
		return Certificate{}, explained{foreignCertificate(chain[0], "cluster "+c.cluster.String()), err}
	} else if err != nil {
		return Certificate{}, Explain(err)
	}
	return certificateOf(chains[0])
}

// Certificate returns the one in use.
func (c *Credentials) Certificate() Certificate { return Certificate{c.identity, c.cert.Load().Leaf} }

// AuthorityExpires returns when no certificate of the cluster is valid any more.
func (c *Credentials) AuthorityExpires() time.Time { return c.authority.NotAfter }

// CheckSuccessor says why other credentials cannot take the place of these.
func (c *Credentials) CheckSuccessor(next *Credentials) error {
	if next.identity != c.identity || next.cluster != c.cluster {
		return fmt.Errorf("the certificate is for %s of cluster %s, not for %s of cluster %s",
			next.identity, next.cluster, c.identity, c.cluster)
	}
	return next.Certificate().CheckCurrent(time.Now())
}

// SwitchTo uses another certificate of the same holder for every new connection,
// also under TLS settings that were made before. Open ones are left alone.
func (c *Credentials) SwitchTo(next *Credentials) error {
	err := c.CheckSuccessor(next)
	if err == nil {
		c.cert.Store(next.cert.Load())
	}
	return err
}

// Identity returns who the credentials were issued to.
func (c *Credentials) Identity() model.Identity { return c.identity }

// Cluster returns the name of the cluster that issued them.
func (c *Credentials) Cluster() string { return c.cluster.name }

// ServerTLS accepts any holder of a certificate of this cluster, and nobody else.
// A member that asks for a renewal may show one that has expired, and for that
// reason its connection has no [PeerIdentity].
func (c *Credentials) ServerTLS(protos ...string) *tls.Config {
	settings := &tls.Config{
		MinVersion:             tls.VersionTLS13,
		GetCertificate:         func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.cert.Load(), nil },
		ClientAuth:             tls.RequireAndVerifyClientCert,
		ClientCAs:              c.roots,
		NextProtos:             protos,
		SessionTicketsDisabled: true,
	}
	renewal := settings.Clone()
	renewal.ClientAuth, renewal.NextProtos = tls.RequireAnyClientCert, []string{"http/1.1"}
	renewal.VerifyConnection = func(state tls.ConnectionState) error {
		_, err := c.Verify(state.PeerCertificates)
		return err
	}
	settings.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if slices.Contains(hello.SupportedProtos, renewalProtocol) {
			return renewal, nil
		}
		return settings, nil
	}
	return settings
}

// RenewalTLS is [Credentials.ClientTLS] for asking a server for a renewal over HTTP.
func (c *Credentials) RenewalTLS(server model.Identity) *tls.Config {
	return c.ClientTLS(server, "http/1.1", renewalProtocol)
}

// ClientTLS accepts only the given member of this cluster.
func (c *Credentials) ClientTLS(peer model.Identity, protos ...string) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13,
		RootCAs:    c.roots,
		ServerName: serverName(c.cluster, peer),
		NextProtos: protos,
		// Shown even to a server that asks for another authority's, so that it can say whose it got.
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return c.cert.Load(), nil },
		// A certificate's other names come from the topology, so they prove nothing about identity.
		VerifyConnection: func(state tls.ConnectionState) error {
			got, err := PeerIdentity(state)
			if err == nil && got != peer {
				return errors.New(wrongIdentity(got.String(), peer))
			}
			return err
		},
	}
}

// Validity says when the present certificate expires, and for how long it is valid in all.
func (c *Credentials) Validity() (expires time.Time, lifetime time.Duration) {
	certificate := c.Certificate()
	return certificate.Expires(), certificate.Lifetime()
}

// Password is the holder's for a service's database. It follows from the key with
// which the credentials were loaded, so it is never sent to anybody.
func (c *Credentials) Password(service model.ServiceName) string {
	mac := hmac.New(sha256.New, c.secret)
	mac.Write([]byte("failoverd database password for " + service))
	return hex.EncodeToString(mac.Sum(nil))
}

// BoundTLS takes any certificate and shows none. It is only for a login with
// channel binding, by which each side proves that the other end of this very connection is its own.
func BoundTLS() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: true}
}
