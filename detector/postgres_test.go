package detector

import (
	"crypto/tls"
	"net"
	"net/http/httptest"
	"net/netip"
	"slices"
	"testing"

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
