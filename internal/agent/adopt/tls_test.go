package adopt

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/detector/probe"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/identity/pki"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// ownersAuthority writes its files into a site.
type ownersAuthority struct {
	*site
	cert *x509.Certificate
	key  crypto.Signer
}

func encoded(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func (s *site) newKey() crypto.Signer {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must.Do(s.t, err)
	return key
}

func (s *site) newAuthority(key crypto.Signer) ownersAuthority {
	a := ownersAuthority{site: s, key: key}
	a.cert = a.sign("owner/ca.crt", key, &x509.Certificate{
		Subject: pkix.Name{CommonName: "owner"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	})
	return a
}

func (a ownersAuthority) sign(file string, key crypto.Signer, template *x509.Certificate) *x509.Certificate {
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	if a.cert == nil {
		a.cert = template
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, key.Public(), a.key)
	must.Do(a.t, err)
	a.put(file, encoded("CERTIFICATE", der))
	cert, err := x509.ParseCertificate(der)
	must.Do(a.t, err)
	return cert
}

// issue writes NAME.crt and NAME.key, and returns the keywords by which a client shows them.
func (a ownersAuthority) issue(name, subject, passphrase string) (*x509.Certificate, string) {
	key := a.newKey()
	cert := a.sign(name+".crt", key, &x509.Certificate{Subject: pkix.Name{CommonName: subject}, IPAddresses: []net.IP{{127, 0, 0, 1}}})
	der, err := x509.MarshalECPrivateKey(key.(*ecdsa.PrivateKey))
	block := &pem.Block{Type: "EC PRIVATE KEY", Bytes: der}
	if passphrase != "" {
		//nolint:staticcheck // Owners have such keys.
		block, err = x509.EncryptPEMBlock(rand.Reader, block.Type, der, []byte(passphrase), x509.PEMCipherAES256)
	}
	must.Do(a.t, err)
	return cert, fmt.Sprintf(" sslcert=%s sslkey=%s", a.path(name+".crt"), a.put(name+".key", string(pem.EncodeToMemory(block))))
}

func (a ownersAuthority) revoke(file string, cert *x509.Certificate) {
	der, err := x509.CreateRevocationList(rand.Reader, &x509.RevocationList{
		Number: big.NewInt(1), ThisUpdate: cert.NotBefore, NextUpdate: cert.NotAfter,
		RevokedCertificateEntries: []x509.RevocationListEntry{{SerialNumber: cert.SerialNumber, RevocationTime: cert.NotBefore}},
	}, a.cert, a.key)
	must.Do(a.t, err)
	a.put(file, encoded("X509 CRL", der))
}

func (s *site) probe(password string) error {
	return probe.Postgres(probe.PostgresTarget{
		Host: "127.0.0.1", Port: s.Address.Port(), Database: model.UsualDatabase, User: postgres.LoginRole(s1),
		Password: password, TLS: pki.BoundTLS(),
	}).Check(s.t.Context())
}

func (s *site) awaitEncryptedStandby() {
	s.t.Helper()
	must.Eventually(s.t, "the standby streams over TLS", func() bool {
		return s.sql("select ssl from pg_stat_replication join pg_stat_ssl using (pid) where state = 'streaming'") == "t"
	})
}

// clientsView is what a client can tell of the server's settings.
const clientsView = `select name, setting from pg_settings where name ~ '^ssl|^unix_socket_(group|permissions)|^log_|timeout$'
	or name in ('cluster_name', 'max_slot_wal_keep_size', 'wal_retrieve_retry_interval') order by 1`

func TestOwnersTLSIsLeftAlone(t *testing.T) {
	s := ownedSite(t, "ssl = tru", "ssl_cert_file = '../owner/server.crt'", "ssl_key_file = '../owner/server.key'",
		"ssl_ca_file = '../owner/ca.crt'",
		"ssl_passphrase_command = 'echo sesame'", "ssl_max_protocol_version = TLSv1.2", "log_statement = all")
	s.put("data/postgresql.auto.conf", "ssl_crl_file = '../owner/revoked'")
	owner := s.newAuthority(s.newKey())
	owner.issue("owner/server", "db", "sesame")
	_, app := owner.issue("owner/app", "app", "")
	_, lookalike := owner.issue("owner/lookalike", "agent:db2", "")
	stolen, revoked := owner.issue("owner/stolen", "app", "")
	owner.revoke("owner/revoked", stolen)
	s.allow("hostssl all app all cert", "hostssl all guest all trust clientcert=verify-ca")
	s.start()
	s.sql(twoLogins)
	verifying, ours := " sslmode=verify-full sslrootcert="+s.path("owner/ca.crt"), " sslcert="+s.path("node.crt")+" sslkey="+s.path("node.key")
	logins := map[string]bool{
		"user=app" + verifying + app: true, "user=app" + verifying + revoked: false, "user=app" + verifying: false,
		"user=guest" + app: true, "user=guest" + ours: false,
		"user=failoverd_replicator" + lookalike: false, "user=failoverd_replicator_db2" + lookalike: false,
	}
	s.expect("before the adoption", logins)
	before := s.sql(clientsView)

	displaced := s.adopt()
	standby := s.clone()
	s.awaitEncryptedStandby()
	s.admit(db2, s1)
	s.expect("after the adoption", logins)
	if after := s.sql(clientsView); after != before {
		t.Errorf("the settings were\n%s\nand are\n%s", before, after)
	}
	must.Do(t, s.probe(password(s1)))
	if s.probe(password(db2)) == nil || s.admits("sslmode=disable user=failoverd_probe_s1 password="+password(s1)) {
		t.Error("a probe gets in with another's password, or without TLS")
	}
	if log, _ := os.ReadFile(s.AgentLog); strings.Contains(string(log), "SCRAM-SHA-256$") {
		t.Error("a verifier is in the log")
	}

	// The clone has none of the owner's files, and then all of them.
	served, err := standby.Served(standby.Settings)
	if must.Do(t, err); served.Issuer != "failoverd" || served.ClientCA || !slices.Contains(served.Lacking, standby.path("owner/server.crt")) {
		t.Errorf("the clone serves %+v", served)
	}
	must.Eventually(t, "the clone can be probed", func() bool { return standby.probe(password(s1)) == nil })
	must.Do(t, os.CopyFS(standby.path("owner"), os.DirFS(s.path("owner"))), os.Chmod(standby.path("owner/server.key"), 0o600))
	standby.stop()
	_, err = standby.Configure(standby.Settings)
	must.Do(t, err)
	standby.start()
	standby.expect("on a clone that was given the files", logins)

	// A file that is being replaced changes nothing.
	must.Do(t, os.Rename(s.path("owner/server.crt"), s.path("away")))
	s.Settings.Running = true
	s.reconfigure()
	s.expect("with the certificate away", logins)
	must.Do(t, os.Rename(s.path("away"), s.path("owner/server.crt")))

	s.sql("alter role failoverd_probe_s1 nologin password 'other' valid until '2000-01-01' connection limit 0")
	s.admit(s1)
	must.Do(t, s.probe(password(s1)))
	if limit := s.sql("select rolconnlimit from pg_roles where rolname = 'failoverd_probe_s1'"); limit != "8" {
		t.Errorf("a server may open %s connections", limit)
	}
	must.Eventually(t, "a removed node is cut off", func() bool { return s.sql("select count(*) from pg_stat_replication") == "0" })

	s.stop()
	release := Release{Displaced: displaced}
	must.Do(t, s.Uninstall(t.Context(), release))
	_, err = s.Restore(release)
	must.Do(t, err)
	s.start()
	s.expect("after a release", logins)
	if roles := s.sql("select rolname from pg_roles where rolname ~ 'failoverd'"); roles != "" || s.sql(clientsView) != before {
		t.Errorf("a release leaves the roles %q and the settings\n%s", roles, s.sql(clientsView))
	}
}

func TestClientsOfAServerWithoutTLSMeetTheSameRules(t *testing.T) {
	s := ownedSite(t, "ssl = on", "ssl_ca_file = 'gone'", "ssl_ciphers = 'RSA'", "ssl_max_protocol_version = TLSv1.2")
	s.put("data/postgresql.auto.conf", "ssl = off")
	s.allow("hostssl all guest all trust", "hostssl all app all reject", "hostnossl all guest all reject", `"hostnossl" all app all trust`,
		"host all guest all trust")
	s.start()
	s.sql(twoLogins)
	s.expect("before the adoption", onlyApp)
	s.adopt()
	standby := s.clone()
	s.awaitEncryptedStandby()
	for _, node := range []*site{s, standby} {
		for _, mode := range []string{"disable", "prefer", "require"} {
			node.expect("on "+string(node.Settings.Node), map[string]bool{"user=app sslmode=" + mode: true, "user=guest sslmode=" + mode: false})
		}
	}
}

func TestTLSOverWhichNoLoginCouldBeBoundIsAnObstacle(t *testing.T) {
	s := ownedSite(t, "ssl = on")
	_, edwards, err := ed25519.GenerateKey(nil)
	must.Do(t, err)
	s.newAuthority(edwards).issue("data/server", "db", "")
	s.start()
	if got := s.Survey(t.Context()).Obstacles; len(got) != 1 || !strings.Contains(got[0], "no channel binding") {
		t.Errorf("with Ed25519 the obstacles are %q", got)
	}
	s.stop()
	s.newAuthority(s.newKey()).issue("data/server", "db", "")
	s.put("data/postgresql.auto.conf", "ssl_ecdh_curve = secp256k1")
	s.start()
	if got := s.Survey(t.Context()).Obstacles; len(got) != 1 || !strings.Contains(got[0], "cannot agree on TLS") {
		t.Errorf("with an unusual curve the obstacles are %q", got)
	}
}
