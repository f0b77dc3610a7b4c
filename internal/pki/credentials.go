package pki

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
)

// Credentials are one holder's certificate and key, and the authority that it trusts.
type Credentials struct {
	cluster  clusterID
	identity Identity
	cert     tls.Certificate
	roots    *x509.CertPool
}

// Load checks that a key pair is valid now and was issued by the authority
// whose certificate is given.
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
	_, err = cert.Leaf.Verify(x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	if _, foreign := errors.AsType[x509.UnknownAuthorityError](err); foreign {
		return nil, explained{foreignCertificate(cert.Leaf, "cluster "+cluster.String()), err}
	} else if err != nil {
		return nil, Explain(err)
	}
	identity, err := identityOf(cert.Leaf)
	if err != nil {
		return nil, err
	}
	return &Credentials{cluster: cluster, identity: identity, cert: cert, roots: roots}, nil
}

// Identity returns who the credentials were issued to.
func (c *Credentials) Identity() Identity { return c.identity }

// Cluster returns the name of the cluster that issued them.
func (c *Credentials) Cluster() string { return c.cluster.name }

// ServerTLS accepts any holder of a certificate of this cluster, and nobody else.
func (c *Credentials) ServerTLS(protos ...string) *tls.Config {
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{c.cert},
		ClientAuth:             tls.RequireAndVerifyClientCert,
		ClientCAs:              c.roots,
		NextProtos:             protos,
		SessionTicketsDisabled: true,
	}
}

// ClientTLS accepts only the given member of this cluster.
func (c *Credentials) ClientTLS(peer Identity, protos ...string) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13,
		RootCAs:    c.roots,
		ServerName: serverName(c.cluster, peer),
		NextProtos: protos,
		// Shown even to a server that asks for another authority's, so that it can say whose it got.
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &c.cert, nil },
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
