package probe

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http/httptest"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
)

// login lets one client in and answers its query, as far as it gets.
func login(conn net.Conn, settings *tls.Config) {
	defer conn.Close()
	_, _ = pgproto3.NewBackend(conn, conn).ReceiveStartupMessage()
	_, _ = conn.Write([]byte("S"))
	secured := tls.Server(conn, settings)
	backend := pgproto3.NewBackend(secured, secured)
	_, err := backend.ReceiveStartupMessage()
	backend.Send(new(pgproto3.AuthenticationOk))
	for ; err == nil; _, err = backend.Receive() {
		backend.Send(&pgproto3.ReadyForQuery{TxStatus: 'I'})
		_ = backend.Flush()
	}
}

func TestPostgresProbeOffersTheLastCurveUntilItIsRefused(t *testing.T) {
	// It lends its certificate.
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	probe := Postgres(PostgresTarget{
		Host: "127.0.0.1", Port: netip.MustParseAddrPort(listener.Addr().String()).Port(), User: "probe",
		TLS: &tls.Config{InsecureSkipVerify: true},
	})
	for i, want := range []struct {
		curve         tls.CurveID
		alone, passes bool
	}{{tls.CurveP256, false, true}, {tls.CurveP256, true, true}, {tls.X25519, true, false}, {tls.X25519, false, true}} {
		result := make(chan error, 1)
		go func() { result <- probe.Check(t.Context()) }()
		conn, err := listener.Accept()
		if err != nil {
			t.Fatal(err)
		}
		var offered []tls.CurveID
		login(conn, &tls.Config{
			Certificates: lender.TLS.Certificates, CurvePreferences: []tls.CurveID{want.curve},
			GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
				offered = slices.Clone(hello.SupportedCurves)
				return nil, nil
			},
		})
		if err := <-result; (err == nil) != want.passes || (len(offered) == 1) != want.alone {
			t.Errorf("call %d offered %v and gave %v", i+1, offered, err)
		}
	}
}

func TestPostgresProbeKeepsItsSessionOnlyForTheTimeGiven(t *testing.T) {
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	sessions := make(chan net.Conn, 10)
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			sessions <- conn
			serving.Go(func() { login(conn, &tls.Config{Certificates: lender.TLS.Certificates}) })
		}
	})
	reuse := time.Hour
	probe := Postgres(PostgresTarget{
		Host: "127.0.0.1", Port: netip.MustParseAddrPort(listener.Addr().String()).Port(), User: "probe",
		TLS: &tls.Config{InsecureSkipVerify: true}, Reuse: func() time.Duration { return reuse },
	})
	check := func(when string, logins int) {
		t.Helper()
		if err := probe.Check(t.Context()); err != nil || len(sessions) != logins {
			t.Fatalf("%s: %d logins, want %d; error %v", when, len(sessions), logins, err)
		}
	}
	check("at first", 1)
	check("with a session", 1)
	_ = (<-sessions).Close()
	check("after a restart", 1)
	reuse = 0
	check("when the time is up", 2)
	check("with no reuse", 3)
	reuse = time.Hour
	check("with reuse again", 4)
	if err := errors.Join(probe.(io.Closer).Close(), listener.Close()); err != nil {
		t.Fatal(err)
	}
	// This ends only if the probe has left no session open.
	serving.Wait()
	if err := probe.Check(t.Context()); err == nil {
		t.Error("a server that is gone passed")
	}
}
