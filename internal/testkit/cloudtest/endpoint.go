package cloudtest

import (
	"fmt"
	"io"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/failoverd/failoverd/internal/testkit/pgtest"
)

// Endpoint is a managed database's address, with a real server behind it.
type Endpoint struct {
	// Closed refuses new connections and leaves the open ones, as an emptied security group does.
	Closed atomic.Bool
}

// Serve passes a listener's connections to a server until the test ends.
func Serve(t testing.TB, listener net.Listener, server *pgtest.Server) *Endpoint {
	endpoint, socket := new(Endpoint), filepath.Join(server.SocketDir, fmt.Sprint(".s.PGSQL.", pgtest.Port))
	var serving sync.WaitGroup
	pass := func(client net.Conn) {
		defer client.Close()
		backend, err := net.Dial("unix", socket)
		if err != nil {
			return
		}
		defer backend.Close()
		ended := make(chan struct{}, 2)
		serving.Go(func() { _, _ = io.Copy(backend, client); ended <- struct{}{} })
		serving.Go(func() { _, _ = io.Copy(client, backend); ended <- struct{}{} })
		select {
		case <-ended:
		case <-t.Context().Done():
		}
	}
	serving.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if endpoint.Closed.Load() {
				_ = client.Close()
			} else {
				serving.Go(func() { pass(client) })
			}
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		serving.Wait()
	})
	return endpoint
}
