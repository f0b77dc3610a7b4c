package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/jackc/pgx/v5/pgproto3"
)

// ErrNoTLS says that a server could not be reached, or did not offer TLS.
var ErrNoTLS = errors.New("PostgreSQL offers no TLS")

// Handshake begins TLS as a client would, and returns the server's certificate in DER.
func (i Instance) Handshake(ctx context.Context, config *tls.Config) ([]byte, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", string(i.Address))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoTLS, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	request, _ := new(pgproto3.SSLRequest).Encode(nil)
	answer := make([]byte, 1)
	_, sent := conn.Write(request)
	if _, read := io.ReadFull(conn, answer); errors.Join(sent, read) != nil || answer[0] != 'S' {
		return nil, fmt.Errorf("%w at %s", ErrNoTLS, i.Address)
	}
	secured := tls.Client(conn, config)
	defer secured.Close()
	if err := secured.HandshakeContext(ctx); err != nil {
		return nil, err
	}
	return secured.ConnectionState().PeerCertificates[0].Raw, nil
}
