package adopt

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/identity/pki"
)

// checkTLS refuses a server over whose TLS the probes could not log in.
func (s *survey) checkTLS(ctx context.Context) {
	if _, err := s.Served(s.Settings); err != nil {
		s.refuse("%v", err)
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", string(s.Address))
	if err != nil {
		return // It may not listen there yet.
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	request, _ := new(pgproto3.SSLRequest).Encode(nil)
	answer := make([]byte, 1)
	_, sent := conn.Write(request)
	if _, read := io.ReadFull(conn, answer); errors.Join(sent, read) != nil || answer[0] != 'S' || !postgres.IsOn(s.own["ssl"]) {
		return
	}
	secured := tls.Client(conn, pki.BoundTLS())
	defer secured.Close()
	if err := secured.HandshakeContext(ctx); err != nil {
		s.refuse("failoverd cannot agree on TLS with it: %v; allow TLS 1.3, or TLS 1.2 with an ECDHE cipher, on a usual curve", err)
	}
}
