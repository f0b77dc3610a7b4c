//go:build linux

package standin

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/pki"
)

// probeListener speaks as much of PostgreSQL's protocol as a probe does.
type probeListener struct {
	listener net.Listener
	settings *tls.Config
	writes   func() bool
}

func listenAsPostgres(address model.Address, creds *pki.Credentials, writes func() bool) (*probeListener, error) {
	listener, err := net.Listen("tcp", string(address))
	settings := creds.ServerTLS()
	// Before version 18 this is PostgreSQL's only curve, unless it is told of another.
	settings.CurvePreferences = []tls.CurveID{tls.CurveP256}
	// A probe sends the same either way, and the processor is shared with the servers.
	settings.ClientAuth = tls.RequireAnyClientCert
	return &probeListener{listener, settings, writes}, err
}

func (p *probeListener) serve(ctx context.Context) {
	var sessions sync.WaitGroup
	defer sessions.Wait()
	defer context.AfterFunc(ctx, func() { _ = p.listener.Close() })()
	for {
		conn, err := p.listener.Accept()
		if err != nil {
			return
		}
		sessions.Go(func() {
			defer conn.Close()
			_ = conn.SetDeadline(time.Now().Add(10 * time.Second))
			_ = p.session(conn) // The probe sees the failure.
		})
	}
}

func (p *probeListener) session(conn net.Conn) error {
	if _, err := pgproto3.NewBackend(conn, conn).ReceiveStartupMessage(); err != nil {
		return err
	}
	if _, err := conn.Write([]byte("S")); err != nil {
		return err
	}
	secured := tls.Server(conn, p.settings)
	backend := pgproto3.NewBackend(secured, secured)
	if _, err := backend.ReceiveStartupMessage(); err != nil {
		return err
	}
	backend.Send(new(pgproto3.AuthenticationOk))
	for {
		backend.Send(&pgproto3.ReadyForQuery{TxStatus: 'I'})
		if err := backend.Flush(); err != nil {
			return err
		}
		message, err := backend.Receive()
		if _, isQuery := message.(*pgproto3.Query); !isQuery {
			return err
		}
		// The probe's query gives one row in recovery, and none otherwise.
		backend.Send(new(pgproto3.RowDescription))
		if p.writes() {
			backend.Send(&pgproto3.CommandComplete{CommandTag: []byte("SELECT 0")})
		} else {
			backend.Send(new(pgproto3.DataRow))
			backend.Send(&pgproto3.CommandComplete{CommandTag: []byte("SELECT 1")})
		}
	}
}
