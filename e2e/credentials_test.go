//go:build e2e

package e2e

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/summary"
	"github.com/failoverd/failoverd/internal/identity/nodedir"
	"github.com/failoverd/failoverd/internal/lab"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// certificate returns the one that a member has saved.
func (c cluster) certificate(m lab.Member) *x509.Certificate {
	c.t.Helper()
	dir := nodedir.Dir{Path: c.NodeDir(m.Name)}
	pair, err := tls.LoadX509KeyPair(dir.CertFile(), dir.KeyFile())
	must.Do(c.t, err)
	return pair.Leaf
}

func (c cluster) awaitExpiry(cert *x509.Certificate) {
	c.t.Helper()
	c.await("a certificate to expire", func(context.Context) error { return lab.Unless(time.Now().After(cert.NotAfter), "it is valid") })
}

func (c cluster) awaitRenewed(members ...lab.Member) {
	c.t.Helper()
	for _, m := range members {
		c.await(string(m.Name)+" to have a valid certificate", func(context.Context) error {
			return lab.Unless(time.Now().Before(c.certificate(m).NotAfter), "it has expired")
		})
	}
}

// clientOf calls one server with a person's directory, and keeps its connection open.
func (c cluster) clientOf(path string, server lab.Member) *api.Client {
	c.t.Helper()
	dir, err := nodedir.Open(path)
	must.Do(c.t, err)
	client := api.NewClientDialing(dir.Credentials, map[model.MemberName]model.Address{server.Name: dir.Servers[server.Name]}, c.Dialer(lab.Outside))
	c.t.Cleanup(client.Close)
	return client
}

func (c cluster) awaitRevoked(client *api.Client) {
	c.t.Helper()
	c.await("the credentials to be refused", func(ctx context.Context) error {
		_, err := client.Status(ctx)
		return lab.Unless(model.CodeOf(err) == model.CodeForbidden && strings.Contains(err.Error(), "revoked"), fmt.Sprint("the answer is ", err))
	})
}

// issueAndRevoke returns directories that are revoked, and one that is good.
func (c cluster) issueAndRevoke() (revoked []string, good string) {
	t := c.t
	first, second, operator := t.TempDir()+"/first", t.TempDir()+"/second", c.NodeDir("operator")
	c.drctl("credentials", "issue", "on-call", "--role", "operator", "--out", first, "--yes").expect(exitDone)
	c.drctl("credentials", "issue", "on-call", "--role", "viewer", "--out", second, "--yes").expect(exitFailed, "has credentials already")
	c.drctl("credentials", "renew", first, "--yes").expect(exitDone)
	c.drctl("credentials", "revoke", "viewer", "--yes", "--dir", first).expect(exitFailed, "the operator role may not")
	var open []*api.Client
	for _, server := range c.Of(lab.Server) {
		for _, path := range []string{first, operator} {
			client := c.clientOf(path, server)
			must.Do(t, client.Pause(t.Context(), api.PauseRequest{Paused: path == first}))
			open = append(open, client)
		}
	}
	c.drctl("events", "--json").expect(exitDone, `"by": "operator:on-call"`, "the operator credentials of on-call were issued")

	c.drctl("credentials", "revoke", "on-call", "--yes").expect(exitDone)
	c.drctl("credentials", "revoke", "operator", "--yes").expect(exitDone)
	for _, client := range open {
		equal(t, "a change just after the revocation", model.CodeOf(client.Pause(t.Context(), api.PauseRequest{Paused: true})), model.CodeForbidden)
	}
	c.drctl("credentials", "renew", first, "--yes").expect(exitFailed, "were revoked at")
	c.drctl("credentials", "issue", "on-call", "--role", "operator", "--out", second, "--yes").expect(exitDone)
	c.drctl("status", "--dir", first).expect(exitFailed, "revoked")
	c.drctl("status", "--dir", second).expect(exitDone)
	c.drctl("status", "--dir", c.NodeDir("viewer")).expect(exitDone)
	c.drctl("credentials", "list").expect(exitDone, "on-call", "revoked at")
	return []string{first, operator}, second
}

func TestCertificatesRenewAndCredentialsAreRevoked(t *testing.T) {
	long(t)
	t.Parallel()
	c := create(t, lab.Options{Tester: true})
	c.drctl("init", "-f", c.TopologyFile(), "--out", filepath.Dir(c.NodeDir("admin")), "--certificate-lifetime", "10s").expect(exitDone, "updated")
	must.Do(t, c.Boot(t.Context()))
	w := c.writeEverywhere()
	const started = "select pg_postmaster_start_time()::text"
	before, primarySince, epoch := c.certificate(lab.DB1), c.sql(lab.DB1, started), c.service().Epoch

	// Every certificate expires under a writer, and the standby logs in afresh after that.
	must.Do(t, os.Chmod(c.NodeDir(lab.Tester.Name), 0o500))
	revoked, good := c.issueAndRevoke()
	c.await("a member that cannot save its certificate to be announced", func(context.Context) error {
		said := c.drctl("status").stdout
		return lab.Unless(strings.Contains(said, "warning: tester has not renewed its certificate"), said)
	})
	c.awaitExpiry(c.certificate(lab.Tester))
	must.Do(t, os.Chmod(c.NodeDir(lab.Tester.Name), 0o700))
	c.awaitRenewed(lab.Tester)
	c.awaitExpiry(before)
	c.sql(lab.DB1, "select count(pg_terminate_backend(pid))::text from pg_stat_replication")
	w.awaitCommit(lab.DB1, time.Now().Add(time.Second))
	w.replicated = time.Now()
	w.awaitCopies(lab.DB2)
	c.await("the warning to end", func(ctx context.Context) error {
		status, err := c.client.Status(ctx)
		return errors.Join(err, lab.Unless(len(status.Warnings) == 0, fmt.Sprint(status.Warnings)))
	})
	equal(t, "failed writes", len(w.book.Entries().On(lab.DB1.Name).Failed()), 0)
	equal(t, "the primary's start", c.sql(lab.DB1, started), primarySince)
	equal(t, "the epoch", c.awaitState(model.Protected).Epoch, epoch)
	equal(t, "the host names", fmt.Sprint(c.certificate(lab.DB1).DNSNames), fmt.Sprint(before.DNSNames))

	topology, err := os.ReadFile(c.TopologyFile())
	must.Do(t, err)
	c.applyEdited(regexp.MustCompile(`(?m)^agents:.*\n( .*\n)*`).FindString(string(topology)), "")
	c.awaitLog(lab.Tester, "the topology has no agent tester")
	w.requireFailover(lab.DB1, lab.DB2, c.killRegion(lab.Home))
	c.awaitSuccess(1)

	// Every server is off until its certificate has expired. One that is alone still knows who is revoked.
	c.killHosts(lab.S2, lab.S3)
	for _, m := range []lab.Member{lab.S2, lab.S3, lab.DB2} {
		c.awaitExpiry(c.certificate(m))
	}
	must.Do(t, c.Start(lab.S3))
	alone := c.clientOf(good, lab.S3)
	c.await("s3 to answer", func(ctx context.Context) error {
		_, err := alone.Status(ctx)
		return err
	})
	for _, path := range revoked {
		c.awaitRevoked(c.clientOf(path, lab.S3))
	}

	// A server that is recovered meets its agents again, and renews them.
	c.onHost(lab.S2, "", false, "stop every other server first", "recover")
	c.killHosts(lab.S3)
	c.onHost(lab.S2, "s1, s3, db1, db2 are off", true, "Recovered", "recover")
	must.Do(t, c.Start(lab.S2))
	c.awaitRenewed(lab.S2, lab.DB2)
	c.awaitRevoked(c.clientOf(revoked[0], lab.S2))
	c.awaitService(lab.Service, "in a new epoch", func(s summary.ServiceStatus) bool { return s.Epoch > 1000 && s.Nodes[1].Phase == "primary" })
	w.awaitCommit(lab.DB2, time.Now())
}
