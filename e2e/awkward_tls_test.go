//go:build e2e

package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// makeCertificates gives db1 the owner's own authority, with a certificate for all
// the nodes, and two for the role auditor of which one is revoked.
func (a awkward) makeCertificates() {
	a.t.Helper()
	dir, from, until := a.inData(lab.DB1, "tls"), time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	a.run(lab.DB1, "mkdir", "-m", "750", dir)
	write := func(file, kind string, der []byte, err error) {
		must.Do(a.t, err)
		a.append(file, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	var authority *x509.Certificate
	var authorityKey *ecdsa.PrivateKey
	issue := func(stem string, serial int64, name string, template x509.Certificate) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		must.Do(a.t, err)
		template.SerialNumber, template.Subject = big.NewInt(serial), pkix.Name{CommonName: name}
		template.NotBefore, template.NotAfter = from, until
		if template.IsCA {
			authority, authorityKey = &template, key
		}
		der, err := x509.CreateCertificate(rand.Reader, &template, authority, &key.PublicKey, authorityKey)
		write(stem+".crt", "CERTIFICATE", der, err)
		if !template.IsCA {
			der, err = x509.MarshalPKCS8PrivateKey(key)
			write(stem+".key", "PRIVATE KEY", der, err)
			must.Do(a.t, os.Chmod(stem+".key", 0o600))
		}
	}
	issue(filepath.Join(dir, "ca"), 1, "The owner's authority", x509.Certificate{
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign, SubjectKeyId: []byte{1},
	})
	var server x509.Certificate
	for _, node := range a.Of(lab.Agent) {
		server.IPAddresses = append(server.IPAddresses, a.IP(node).AsSlice())
	}
	// PostgreSQL refuses a key of its own user's that the group can read, also in a clone.
	issue(filepath.Join(dir, "server"), 2, "database", server)
	issue(a.path(lab.DB1, "auditor"), 3, "auditor", x509.Certificate{})
	issue(a.path(lab.DB1, "revoked"), 4, "auditor", x509.Certificate{})
	list, err := x509.CreateRevocationList(rand.Reader, &x509.RevocationList{
		Number: big.NewInt(1), ThisUpdate: from, NextUpdate: until,
		RevokedCertificateEntries: []x509.RevocationListEntry{{SerialNumber: big.NewInt(4), RevocationTime: from}},
	}, authority, authorityKey)
	write(filepath.Join(dir, "ca.crl"), "X509 CRL", list, err)
	a.append(a.path(lab.DB1, "ca.crt"), a.read(filepath.Join(dir, "ca.crt")))
}

// audit reads a node as a client that verifies the server and logs in with one of the two certificates.
func (a awkward) audit(node lab.Member, certificate string) (string, error) {
	return a.shell(node, "PGCLIENTENCODING=UTF8", "psql", "-XAtw", "-c", "select name, city from venues", fmt.Sprintf(
		"host=%s port=%d user=auditor dbname='%s' sslmode=verify-full sslrootcert='%s' sslcert='%[5]s.crt' sslkey='%[5]s.key'",
		a.IP(node), lab.PostgresPort, awkwardDatabase, a.path(lab.DB1, "ca.crt"), a.path(lab.DB1, certificate)))
}

func (a awkward) requireOwnersTLS(node lab.Member) {
	a.t.Helper()
	rows, err := a.audit(node, "auditor")
	must.Do(a.t, err)
	equal(a.t, "what the auditor reads on "+string(node.Name), rows, "Estação|São Paulo")
	if said, err := a.audit(node, "revoked"); err == nil || !strings.Contains(said, "revoked") {
		a.t.Errorf("a revoked certificate on %s got: %s", node.Name, said)
	}
}
