package pki

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

var (
	s1     = model.Identity{Role: model.RoleServer, Name: "s1"}
	db1    = model.Identity{Role: model.RoleAgent, Name: "db1"}
	viewer = model.Identity{Role: model.RoleViewer, Name: "viewer"}
)

type outcome struct {
	caller               model.Identity
	clientErr, serverErr error
}

func connect(t *testing.T, client, server *tls.Config) outcome {
	t.Helper()
	listener := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	served := make(chan outcome)
	go func() {
		conn := tls.Server(must.Get(listener.Accept()), server)
		var o outcome
		if o.serverErr = conn.Handshake(); o.serverErr == nil {
			o.caller, o.serverErr = PeerIdentity(conn.ConnectionState())
			_ = conn.CloseWrite()
		}
		// Closing with data unread would reset the connection and could lose the alert.
		_, _ = io.Copy(io.Discard, conn.NetConn())
		_ = conn.Close()
		served <- o
	}()
	conn, err := tls.Dial("tcp", listener.Addr().String(), client)
	if err == nil {
		_, err = io.ReadAll(conn)
		_ = conn.Close()
	}
	o := <-served
	o.clientErr = err
	return o
}

func wantExplanation(t *testing.T, err error, want string) {
	t.Helper()
	if got := Explain(err); got == nil || got.Error() != want {
		t.Errorf("got:  %v\nwant: %s", got, want)
	}
}

func TestServerLearnsWhoCalls(t *testing.T) {
	ca := must.Get(NewAuthority("shop"))
	for _, caller := range []model.Identity{db1, viewer, {Role: model.RoleServer, Name: "ends-in-"}} {
		got := connect(t, must.Get(ca.Credentials(caller)).ClientTLS(s1), must.Get(ca.Credentials(s1)).ServerTLS())
		if got != (outcome{caller: caller}) {
			t.Errorf("%s: got %+v", caller, got)
		}
	}
}

func TestClientAcceptsOnlyTheMemberItAskedFor(t *testing.T) {
	ca := must.Get(NewAuthority("shop"))
	client := must.Get(ca.Credentials(viewer)).ClientTLS(s1)
	for _, hosts := range [][]model.Host{nil, {model.Host(serverName(ca.cluster, s1))}} {
		got := connect(t, client, must.Get(ca.Credentials(db1, hosts...)).ServerTLS())
		wantExplanation(t, got.clientErr,
			`expected "server:s1" but reached "agent:db1"; check the address, and which directory that process was started with`)
	}
}

func TestPersonCannotServe(t *testing.T) {
	creds := must.Get(must.Get(NewAuthority("shop")).Credentials(viewer, "127.0.0.1"))
	if got := connect(t, creds.ClientTLS(viewer), creds.ServerTLS()); got.clientErr == nil {
		t.Error("a viewer's certificate was accepted from a server")
	}
}

func TestServerRequiresACertificate(t *testing.T) {
	creds := must.Get(must.Get(NewAuthority("shop")).Credentials(s1))
	client := creds.ClientTLS(s1)
	client.GetClientCertificate = nil
	if got := connect(t, client, creds.ServerTLS()); got.serverErr == nil {
		t.Error("a caller with no certificate was accepted")
	}
}

func TestAnotherClusterIsNamedEvenIfItsNameIsTheSame(t *testing.T) {
	const format = "the certificate of %q is from another cluster, %s, not from %s; use directories made by the same drctl init"
	for _, name := range []string{"bank", "shop"} {
		ours, theirs := must.Get(NewAuthority("shop")), must.Get(NewAuthority(name))
		server, client := must.Get(theirs.Credentials(s1)), must.Get(ours.Credentials(db1))
		got := connect(t, client.ClientTLS(s1), server.ServerTLS())
		wantExplanation(t, got.clientErr, fmt.Sprintf(format, s1, theirs.cluster, "cluster "+ours.cluster.String()))

		client.cluster, client.roots = server.cluster, server.roots
		got = connect(t, client.ClientTLS(s1), server.ServerTLS())
		wantExplanation(t, got.serverErr, fmt.Sprintf(format, db1, ours.cluster, "this cluster"))
		wantExplanation(t, got.clientErr, "the peer refused our certificate: it belongs to another cluster")
	}
}

func TestExpiryIsExplained(t *testing.T) {
	creds := must.Get(must.Get(NewAuthority("shop")).Credentials(s1))
	client := creds.ClientTLS(s1)
	client.Time = func() time.Time { return time.Now().Add(MemberLifetime + time.Hour) }
	err := Explain(connect(t, client, creds.ServerTLS()).clientErr)
	if err == nil || !strings.HasPrefix(err.Error(), `the certificate of "server:s1" expired at `) {
		t.Errorf("got %v", err)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); !ok {
		t.Error("the explanation hides its cause")
	}
}

func TestExplainLeavesOtherErrorsAlone(t *testing.T) {
	wantExplanation(t, io.EOF, "EOF")
	if err := Explain(nil); err != nil {
		t.Errorf("got %v", err)
	}
}

func TestReissueOnlyWhenTheHostsChange(t *testing.T) {
	ca := must.Get(NewAuthority("shop"))
	pair := must.Get(ca.Issue(db1, "10.0.0.1", "db.example.com", "fd00::1"))
	creds := must.Get(Load(ca.KeyPair().Cert, pair))
	if must.Get(ca.Reissue(creds, "fd00::1", "db.example.com", "10.0.0.1", "10.0.0.1")) != nil {
		t.Error("the same hosts got a new certificate")
	}
	pair.Cert = must.Get(ca.Reissue(creds, "10.0.0.2"))
	leaf := must.Get(Load(ca.KeyPair().Cert, pair)).cert.Load().Leaf
	if leaf.Subject.CommonName != "agent:db1" || leaf.VerifyHostname("10.0.0.2") != nil || leaf.VerifyHostname("10.0.0.1") == nil {
		t.Errorf("got %s for %v", leaf.Subject, leaf.IPAddresses)
	}
}
