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
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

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
	must(t, err)
	creds, err := authority.Credentials(model.Identity{Role: model.RoleServer, Name: "s1"})
	must(t, err)
	mux, err := Listen("127.0.0.1:0", creds, slog.New(slog.DiscardHandler))
	must(t, err)
	mux.turns = make(chan struct{}, 1)
	ended := make(chan error, 1)
	go func() { ended <- mux.Serve(t.Context()) }()
	t.Cleanup(func() { must(t, <-ended) })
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
	must(t, err)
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

	must(t, dial(Lease, time.Minute))
	must(t, dial(Raft, time.Minute))
	if dial(HTTP, 100*time.Millisecond) == nil {
		t.Error("a handshake for the API went ahead of its turn")
	}
	<-mux.turns
	must(t, dial(HTTP, time.Minute))
}
