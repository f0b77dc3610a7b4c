package backend

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/proxy/wire"
)

func (n *Node) dial(ctx context.Context) (net.Conn, error) {
	began := time.Now()
	raw, err := dialer.DialContext(ctx, "tcp", string(n.postgres))
	if err == nil {
		n.Distance.Store(int64(time.Since(began)))
	}
	return raw, err
}

// encrypt shows no certificate of the proxy's, which must be worth nothing to PostgreSQL.
func (n *Node) encrypt(ctx context.Context, raw net.Conn) (*tls.Conn, error) {
	var answer [1]byte
	if _, err := raw.Write(wire.Encode(&pgproto3.SSLRequest{})); err != nil {
		return nil, err
	} else if _, err := io.ReadFull(raw, answer[:]); err != nil {
		return nil, err
	} else if n.Heard.Store(true); answer[0] != 'S' {
		return nil, fmt.Errorf("PostgreSQL on %s offers no TLS", n.Name)
	}
	settings := &tls.Config{
		// The certificate may be the owner's, for other names. The node's agent vouches for it.
		InsecureSkipVerify: true,
		VerifyConnection:   func(state tls.ConnectionState) error { return n.verify(ctx, state.PeerCertificates) },
	}
	if !n.anyCurve.Load() {
		// Before version 18 PostgreSQL takes only P-256 by default, and offering another first costs a round trip.
		settings.CurvePreferences = []tls.CurveID{tls.CurveP256, tls.CurveP384, tls.CurveP521}
	}
	conn := tls.Client(raw, settings)
	err := conn.Handshake()
	if refused, ok := err.(*net.OpError); ok && refused.Op == "remote error" { //nolint:errorlint // Only its own alert counts.
		n.anyCurve.Store(true)
	}
	return conn, err
}

func (n *Node) verify(ctx context.Context, chain []*x509.Certificate) error {
	shown := chain[0].Raw
	if known := n.certificate.Load(); known != nil && bytes.Equal(*known, shown) {
		return nil
	}
	if own, err := n.credentials.Verify(chain); err != nil || own.Identity != (model.Identity{Role: model.RoleAgent, Name: n.Name}) {
		served, err := AskOnce[[]byte](ctx, n, api.RouteNodeCertificate, api.Empty{})
		if err != nil {
			return fmt.Errorf("cannot check the certificate of PostgreSQL on %s: %w", n.Name, err)
		} else if !bytes.Equal(served, shown) {
			return fmt.Errorf("%s shows a certificate that is not that of PostgreSQL on %s", n.postgres, n.Name)
		}
	}
	n.certificate.Store(&shown)
	return nil
}

// connect calls use with an encrypted connection, or a plain one, which ends with ctx.
func (n *Node) connect(ctx context.Context, plain bool, use func(conn, raw net.Conn) error) error {
	raw, err := n.dial(ctx)
	if err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, func() { _ = raw.Close() })
	conn := raw
	if !plain {
		conn, err = n.encrypt(ctx, raw)
	}
	if err == nil {
		err = use(conn, raw)
	}
	if !stop() {
		return ctx.Err()
	} else if err != nil {
		_ = raw.Close()
	}
	return err
}

// Knock sets Heard if PostgreSQL starts a process for a new connection. It logs nothing there.
func (n *Node) Knock(ctx context.Context) {
	_ = n.connect(ctx, false, func(conn, _ net.Conn) error { return conn.Close() })
}

// Cancel returns once PostgreSQL has taken a request to cancel the connection's statement.
func (c *Conn) Cancel(ctx context.Context) error {
	return c.Node.connect(ctx, c.conn == c.raw, func(conn, _ net.Conn) error {
		defer conn.Close()
		_, err := conn.Write(wire.Encode(&pgproto3.CancelRequest{ProcessID: c.Key.ProcessID, SecretKey: c.Key.SecretKey}))
		_, _ = conn.Read(make([]byte, 1))
		return err
	})
}
