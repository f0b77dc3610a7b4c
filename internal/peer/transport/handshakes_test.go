package transport

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/identity/pki"
	"github.com/failoverd/failoverd/internal/testkit/must"
)

// stalled stops at the server's first reply, until the test ends.
type stalled struct {
	net.Conn
	ctx     context.Context
	replied chan<- struct{}
}

func (s stalled) Read(p []byte) (int, error) {
	_, _ = s.Conn.Read(p)
	close(s.replied)
	<-s.ctx.Done()
	return 0, s.ctx.Err()
}

func TestOnlyTheAPIsHandshakesWaitForATurn(t *testing.T) {
	authority, err := pki.NewAuthority("test")
	must.Do(t, err)
	creds, err := authority.Credentials(model.Identity{Role: model.RoleServer, Name: "s1"})
	must.Do(t, err)
	mux, err := Listen("127.0.0.1:0", creds, slog.New(slog.DiscardHandler))
	must.Do(t, err)
	mux.turns = make(chan struct{}, 1)
	ended := make(chan error, 1)
	go func() { ended <- mux.Serve(t.Context()) }()
	t.Cleanup(func() { must.Do(t, <-ended) })
	address := mux.listener.Addr().String()
	dial := func(protocol Protocol, patience time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		conn, err := Dial(ctx, creds, creds.Identity(), model.Address(address), protocol)
		if err == nil {
			_ = conn.Close()
		}
		return err
	}

	slow, err := net.Dial("tcp", address)
	must.Do(t, err)
	defer slow.Close()
	replied := make(chan struct{})
	go func() {
		_ = tls.Client(stalled{slow, t.Context(), replied}, creds.ClientTLS(creds.Identity())).Handshake()
	}()
	<-replied
	select {
	case mux.turns <- struct{}{}:
	case <-time.After(handshakeTimeout - time.Second):
		t.Fatal("a peer that is silent keeps its turn")
	}

	must.Do(t, dial(Lease, time.Minute))
	must.Do(t, dial(Raft, time.Minute))
	if dial(HTTP, 100*time.Millisecond) == nil {
		t.Error("a handshake for the API went ahead of its turn")
	}
	<-mux.turns
	must.Do(t, dial(HTTP, time.Minute))
}
