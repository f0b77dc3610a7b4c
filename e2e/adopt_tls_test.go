//go:build e2e

package e2e

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/pki"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/lab/ledger"
	"github.com/failoverd/failoverd/internal/lab/tickets"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// issueCertificate has an authority of the owner's sign one certificate for all the nodes' hosts, under a name that a member has too.
func (i installation) issueCertificate() {
	i.t.Helper()
	authority, err := pki.NewAuthority("owner")
	must.Do(i.t, err)
	var hosts []model.Host
	for _, node := range i.Of(lab.Agent) {
		hosts = append(hosts, model.Host(i.IP(node).String()))
	}
	pair, err := authority.Issue(model.Identity{Role: model.RoleAgent, Name: lab.DB1.Name}, hosts...)
	must.Do(i.t, err)
	i.put(i.path(lab.DB1, "root.crt"), string(authority.KeyPair().Cert))
	i.put(i.path(lab.DB1, "own.pem"), string(pair.Cert), string(pair.Key))
}

// verifyingWriter writes to a node only if that shows the owner's certificate for its address.
func (i installation) verifyingWriter(node lab.Member) *ledger.Writer {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(i.read(i.path(lab.DB1, "root.crt"))))
	writer := i.PinnedWriter(node)
	dial := writer.Dial
	writer.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		request, _ := new(pgproto3.SSLRequest).Encode(nil)
		_, sent := conn.Write(request)
		_, answered := io.ReadFull(conn, make([]byte, 1))
		secured := tls.Client(conn, &tls.Config{RootCAs: roots, ServerName: i.IP(node).String()})
		if err := errors.Join(sent, answered, secured.HandshakeContext(ctx)); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
		return secured, nil
	}
	return writer
}

// requireVerifiable logs in with libpq, which trusts the owner's authority alone.
func (i installation) requireVerifiable(node lab.Member) {
	i.t.Helper()
	i.run(node, "psql", "-XAtw", "-c", "select", fmt.Sprintf("host=%s port=%d user=%s dbname=%s sslmode=verify-full sslrootcert=%s",
		i.IP(node), lab.PostgresPort, tickets.Role, tickets.Database, i.path(lab.DB1, "root.crt")))
}

func TestRunningDatabaseTakesACertificateOfTheOwners(t *testing.T) {
	long(t)
	c := start(t, lab.Options{})
	i := installation{cluster: c}
	i.issueCertificate()
	plain := c.write(c.PinnedWriter(lab.DB1))
	plain.awaitCommit(lab.DB1, time.Time{})

	c.applyEdited("parameters: {", fmt.Sprintf("parameters: {ssl_cert_file: %q, ssl_key_file: %[1]q, ", i.path(lab.DB1, "own.pem")))
	w := c.write(i.verifyingWriter(lab.DB1), i.verifyingWriter(lab.DB2))
	w.awaitCommit(lab.DB1, time.Time{})
	c.await("the standby to log in as a role of its own", func(context.Context) error {
		roles := c.sql(lab.DB1, "select string_agg(usename || ' ' || sync_state, ',') from pg_stat_replication")
		return lab.Unless(roles == "failoverd_replicator_db2 sync", roles)
	})
	plain.awaitOutcome(time.Now().Add(c.Lease.Std()))
	plain.stop()
	c.awaitLossless(lab.DB2)
	c.awaitState(model.Protected)
	equal(t, "runs", len(c.runs()), 0)

	// The old primary is rewound through the new logins too.
	equal(t, "commits lost", len(w.requireFailover(lab.DB1, lab.DB2, c.killHosts(lab.DB1)).Lost), 0)
	must.Do(t, c.Start(lab.DB1))
	c.awaitStreaming(lab.DB1)
	equal(t, "directories kept", c.keptDirs(lab.DB1), 0)
	i.requireVerifiable(lab.DB1)
	i.requireVerifiable(lab.DB2)
}
