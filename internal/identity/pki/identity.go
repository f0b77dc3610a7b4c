// Package pki issues a cluster's certificates and says who holds one.
//
// Every cluster has one authority of its own. A certificate's common name is
// its holder's [Identity], and nothing else in it grants anything. Each server
// has an issuer under the authority, with which it renews members' certificates.
package pki

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
)

// PeerIdentity returns who is at the other end of a verified connection.
func PeerIdentity(state tls.ConnectionState) (model.Identity, error) {
	cert, err := PeerCertificate(state)
	return cert.Identity, err
}

// PeerCertificate returns the certificate at the other end of a verified connection.
func PeerCertificate(state tls.ConnectionState) (Certificate, error) {
	if len(state.VerifiedChains) == 0 {
		return Certificate{}, errors.New("the peer showed no certificate of this cluster")
	}
	return certificateOf(state.VerifiedChains[0])
}

func identityOf(cert *x509.Certificate) (model.Identity, error) {
	role, name, _ := strings.Cut(cert.Subject.CommonName, ":")
	if name == "" || !slices.Contains(model.Roles, model.Role(role)) {
		return model.Identity{}, fmt.Errorf("the certificate of %q names no role and member", cert.Subject.CommonName)
	}
	return model.Identity{Role: model.Role(role), Name: model.MemberName(name)}, nil
}

// clusterID tells an authority from all others, even from one of a cluster
// with the same name.
type clusterID struct{ name, random string }

func (c clusterID) String() string { return fmt.Sprintf("%q (id %s)", c.name, c.random) }

func (c clusterID) subject() pkix.Name {
	return pkix.Name{Organization: []string{"failoverd"}, CommonName: c.name + " " + c.random}
}

func clusterOf(authority pkix.Name) (clusterID, bool) {
	name, random, ok := strings.Cut(authority.CommonName, " ")
	return clusterID{name, random}, ok && slices.Equal(authority.Organization, []string{"failoverd"})
}

// The top-level domain is reserved, so no real host has one of these names.
const serverNameSuffix = ".failoverd.invalid"

// serverName is the DNS name by which a client asks for one member of one
// cluster, whatever its address.
func serverName(cluster clusterID, member model.Identity) string {
	return strings.Join([]string{string(member.Name), string(member.Role), cluster.random, cluster.name}, ".") + serverNameSuffix
}

func parseServerName(host string) (clusterID, model.Identity, bool) {
	host, ok := strings.CutSuffix(host, serverNameSuffix)
	labels := strings.Split(host, ".")
	if !ok || len(labels) != 4 {
		return clusterID{}, model.Identity{}, false
	}
	member := model.Identity{Role: model.Role(labels[1]), Name: model.MemberName(labels[0])}
	return clusterID{name: labels[3], random: labels[2]}, member, true
}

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
